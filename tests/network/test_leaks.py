import contextlib
import gc
import multiprocessing
import os
import socket
import threading

import pytest
from commandline import eventually

import forkyard


def serving():
    return [thread for thread in threading.enumerate() if thread.name == "forkyard-network"]


def held(store):
    """What this process's descriptors lead to."""
    found = set()
    for fd in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found.add(os.readlink(f"/proc/self/fd/{fd}"))
    return {what for what in found if not what.startswith(str(store.index.path))}


def use_everything(web, inside):
    """Returns a member with a connection open through its proxy and another into its port."""
    box = forkyard.Sandbox(network=forkyard.Network(allow=[web.address]))
    assert inside.ask(box, f"GET http://{web.address}/").endswith(b"served")
    with inside.listen(box, 80) as listener:
        visitor = socket.create_connection(("127.0.0.1", box.forward(80)), 30)
        return box, [visitor, listener.accept()[0], inside.proxy(box)]


@pytest.mark.parametrize("closed", [True, False])
def test_nothing_stays_when_closed_or_collected(closed, box, store, web, inside):
    gc.collect()
    before = held(store)
    member, sockets = use_everything(web, inside)
    if closed:
        member.close()
    del member
    gc.collect()
    eventually(lambda: not serving())
    assert sockets[0].recv(1) == b""
    for each in sockets:
        each.close()
    eventually(lambda: held(store) <= before)


def test_idle_sandboxes_share_one_thread():
    before = set(threading.enumerate())
    boxes = [forkyard.Sandbox(network=["a.test"]) for _ in range(20)]
    for box in boxes:
        box.forward(80)
    assert list(set(threading.enumerate()) - before) == serving()
    for box in boxes:
        box.close()
    assert serving() == []


def test_a_forked_child_has_its_own_and_holds_none_of_its_parents(web, inside):
    context = multiprocessing.get_context("fork")
    worked, leave = context.Event(), context.Event()

    def child():
        with pytest.raises(forkyard.ForkyardError, match="belongs to the process"):
            forkyard.Sandbox(network=lan)
        lan.close()
        box.close()
        use_everything(web, inside)[0].close()
        worked.set()
        leave.wait(60)

    with forkyard.Network(allow=[web.address]) as lan, forkyard.Sandbox(network=lan) as box:
        port = box.forward(80)
        process = context.Process(target=child, daemon=True)
        process.start()
        assert worked.wait(20)
        with box.fork() as other:
            assert inside.ask(other, f"GET http://{web.address}/").endswith(b"served")
    socket.create_server(("127.0.0.1", port)).close()
    leave.set()
    process.join()
    assert process.exitcode == 0
