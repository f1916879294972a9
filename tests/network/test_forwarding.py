import asyncio
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import forkyard


def exchange(port, data):
    with socket.create_connection(("127.0.0.1", port), 30) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as answer:
            return answer.read()


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_bytes_pass_both_ways_after_a_half_close(address, box, servers, inside):
    if ":" in address and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("no IPv6")
    port, data = box.forward(8000), os.urandom(5_000_000)
    assert exchange(port, b"") == b""
    servers("echo", inside.listen(box, 8000, address))
    assert exchange(port, data) == data
    with ThreadPoolExecutor(20) as pool:
        words = [b"%d" % number for number in range(200)]
        assert list(pool.map(lambda word: exchange(port, word), words)) == words


def test_it_listens_on_loopback_only(box):
    ending = f":{box.forward(8000):04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [r[1] for r in rows if r[1].endswith(ending) and r[3] == "0A"] == [f"0100007F{ending}"]


@pytest.mark.parametrize("end", ["close", "reset"])
def test_it_ends_with_the_sandbox(end, box, inside):
    port = box.forward(8000)
    with (
        inside.listen(box, 8000) as listener,
        socket.create_connection(("127.0.0.1", port), 30) as client,
        listener.accept()[0],
    ):
        getattr(box, end)()
        assert client.recv(1) == b""
    with forkyard.Sandbox() as other:
        assert other.forward(80, host_port=port) == port


def test_bad_ports(box):
    for port in (0, 65536, "80", True, None):
        with pytest.raises(forkyard.InputError, match="not a port"):
            box.forward(port)
    with pytest.raises(forkyard.InputError, match="in use"):
        box.forward(81, host_port=box.forward(80))
    box.close()
    with pytest.raises(forkyard.ForkyardError, match="ended"):
        box.forward(80)


def test_on_the_hosts_network_a_port_is_itself():
    with forkyard.Sandbox(network="host") as box:
        assert box.forward(8000) == 8000


def test_async(servers, inside):
    async def main():
        async with forkyard.AsyncSandbox(network=["a.test"]) as box:
            servers("echo", inside.listen(box._box, 8000))
            assert exchange(await box.forward(8000), b"hello") == b"hello"
            inside.ask(box._box, "CONNECT b.test:443")
            assert [request.host for request in box.network_log] == ["b.test"]

    asyncio.run(main())
