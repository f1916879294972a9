"""Runs a blocking call for asyncio, so that cancelling its task leaves nothing behind."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from forkyard.api.failures import explained
from forkyard.sandbox import waiting

T = TypeVar("T")

_PATIENCE = 0.05


async def in_thread(call: Callable[[], T], *, undo: Callable[[T], object] | None = None) -> T:
    """The call's result. It gets a thread of its own: in a pool, long commands would queue.

    Cancelled, this cuts the call's waits short and lets it clean up before passing that on. If it
    has a result all the same, `undo` gets it.
    """
    with explained():
        cancellation = waiting.Cancellation()
    with contextlib.closing(cancellation):
        outcome = _start(call, cancellation)
        try:
            await asyncio.wait([outcome])  # Unlike awaiting it, this leaves it be when cancelled.
        except asyncio.CancelledError:
            cancellation.cancel()
            await _despite_cancellation(outcome)
            if outcome.exception() is None and undo:
                await _despite_cancellation(_start(lambda: undo(outcome.result()), None))
            raise
        return outcome.result()


async def to_the_end(call: Callable[[], None]) -> None:
    """Like `in_thread`, for a call that a cancellation must wait for."""
    outcome = _start(call, None)
    try:
        await asyncio.wait([outcome])
    finally:
        await _despite_cancellation(outcome)
    outcome.result()


def on_loop(listener: Callable[[bytes], object] | None) -> Callable[[bytes], None] | None:
    """A function for another thread, that has the running loop call `listener` and waits for it.

    The wait keeps a flood of output from piling up in the loop, and passes exceptions back.
    """
    if listener is None:
        return None
    loop = asyncio.get_running_loop()

    async def deliver(data: bytes) -> None:
        if asyncio.iscoroutine(returned := listener(data)):
            await returned

    def call(data: bytes) -> None:
        delivery = asyncio.run_coroutine_threadsafe(deliver(data), loop)
        try:
            while not concurrent.futures.wait([delivery], _PATIENCE).done:
                waiting.sleep(0)  # Raises if the command was cancelled.
        finally:
            delivery.cancel()
        delivery.result()

    return call


def _start(call: Callable[[], T], cancellation: waiting.Cancellation | None) -> "asyncio.Future[T]":
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[T] = loop.create_future()

    def work() -> None:
        waiting.current.set(cancellation)
        try:
            report = partial(outcome.set_result, call())
        except BaseException as error:  # noqa: BLE001 (the future carries it)
            report = partial(outcome.set_exception, error)
        with contextlib.suppress(RuntimeError):  # The loop was closed meanwhile.
            loop.call_soon_threadsafe(report)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return outcome


async def _despite_cancellation(future: "asyncio.Future[T]") -> None:
    while not future.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([future])
