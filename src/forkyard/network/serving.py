"""One thread that serves every proxy and forwarded port of this process, while there are any."""

import asyncio
import concurrent.futures
import contextlib
import os
import resource
import selectors
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import partial

from forkyard.sandbox.inheritance import withheld

Handler = Callable[[socket.socket], Coroutine[None, None, None]]

MAX_CONNECTIONS = 128
"""For each listener. Further ones wait in the kernel's queue."""

_PAUSE = 0.05


@contextlib.contextmanager
def serving(listener: socket.socket, handler: Handler) -> Iterator[None]:
    """Hand each connection to `handler` while the block runs. Then close them, and the listener."""
    listener.setblocking(False)
    stop, stopped = concurrent.futures.Future[None](), threading.Event()
    worker = _Worker.hire(withheld(listener))
    work = worker.serve(listener, handler, stop, stopped)
    asyncio.run_coroutine_threadsafe(work, worker.loop)
    owner = os.getpid()
    try:
        yield
    finally:
        # A forked child gets here when it drops an inherited sandbox. It has no thread to wait for.
        if os.getpid() == owner:
            worker.dismiss(stop, stopped)


class _Worker:
    _current: "_Worker | None" = None
    _lock = threading.RLock()

    def __init__(self) -> None:
        self.loop = asyncio.SelectorEventLoop(withheld(selectors.EpollSelector()))
        self.thread = threading.Thread(target=self._run, name="forkyard-network", daemon=True)
        self._users = 0
        self._listeners: set[socket.socket] = set()
        self._connections = 0
        self.thread.start()

    @classmethod
    def hire(cls, listener: socket.socket) -> "_Worker":
        with cls._lock:
            cls._current = worker = cls._current or cls()
            worker._users += 1
            worker._listeners.add(listener)
            return worker

    def dismiss(self, stop: "concurrent.futures.Future[None]", stopped: threading.Event) -> None:
        with self._lock:
            self._users -= 1
            if last := self._users == 0:
                _Worker._current = None
        stop.set_result(None)
        # A sandbox that is collected as garbage closes in whatever thread, and so in this one too.
        if threading.current_thread() is not self.thread:
            stopped.wait()
            if last:
                self.thread.join()

    @classmethod
    def forget(cls) -> None:
        cls._current, cls._lock = None, threading.RLock()

    def _run(self) -> None:
        with contextlib.closing(self.loop):
            self.loop.run_forever()

    async def serve(
        self,
        listener: socket.socket,
        handler: Handler,
        stop: "concurrent.futures.Future[None]",
        stopped: threading.Event,
    ) -> None:
        tasks: set[asyncio.Task[None]] = set()
        try:
            tasks.add(self.loop.create_task(self._accept(listener, handler, tasks)))
            await asyncio.wrap_future(stop)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        finally:
            listener.close()
            self._listeners.remove(listener)
            stopped.set()
            if not (self._users or self._listeners):
                self.loop.stop()

    async def _accept(
        self, listener: socket.socket, handler: Handler, tasks: set[asyncio.Task[None]]
    ) -> None:
        while True:
            await _readable(listener)
            if len(tasks) > MAX_CONNECTIONS or self._crowded():
                await asyncio.sleep(_PAUSE)
                continue
            try:
                client = withheld(listener.accept()[0])
            except OSError:
                await asyncio.sleep(_PAUSE)  # Out of descriptors, or the client has left.
                continue
            client.setblocking(False)
            self._connections += 1
            tasks.add(task := self.loop.create_task(handler(client)))
            task.add_done_callback(partial(self._release, client, tasks))

    def _crowded(self) -> bool:
        """A connection takes two descriptors, and sandboxes may take half of those there are."""
        return 4 * self._connections >= resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def _release(
        self, client: socket.socket, tasks: set[asyncio.Task[None]], task: asyncio.Task[None]
    ) -> None:
        # A task that is cancelled before its first step runs none of its own clean-up.
        client.close()
        tasks.remove(task)
        self._connections -= 1


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(listener)


os.register_at_fork(after_in_child=_Worker.forget)
