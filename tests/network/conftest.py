"""Servers and names of the tests' own. No lookup and no packet leaves this machine."""

import socket
import socketserver
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from forkyard.network.proxied import PORT


@pytest.fixture(autouse=True)
def names(store, monkeypatch):
    """The resolver. `names[host]` is an address, and `names.asked` lists the lookups."""

    class Names(dict):
        def lookup(self, host, port, *_, **__):
            host = host.decode() if isinstance(host, bytes) else host
            if host != "127.0.0.1":
                self.asked.append(host)
            if host not in self:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (self[host], port or 0))]

    known = Names({"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1"})
    known.asked = []
    monkeypatch.setattr(socket, "getaddrinfo", known.lookup)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return known


class Web(BaseHTTPRequestHandler):
    """Notes each request, and answers with its body. As a proxy, its tunnels echo."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, dict(self.headers), self.client_address))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"served"
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        self.server.seen.append((self.path, dict(self.headers), self.client_address))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.wfile.write(self.rfile.read())
        self.close_connection = True

    def log_message(self, *_):
        pass


class Echo(socketserver.StreamRequestHandler):
    """Answers only once the client has stopped sending."""

    def handle(self):
        with suppress(ConnectionError):
            self.wfile.write(self.rfile.read())


@pytest.fixture
def servers():
    """Starts a server of a kind, on the host's loopback or on a given socket."""

    def start(kind, listener=None):
        handler = {"web": Web, "echo": Echo}[kind]
        server = stack.enter_context(ThreadingHTTPServer(("", 0), handler, False))
        server.socket.close()
        server.socket = listener or socket.create_server(("127.0.0.1", 0))
        server.seen, server.port = [], server.socket.getsockname()[1]
        server.address = f"127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def web(servers):
    return servers("web")


class Inside:
    """Sockets in a sandbox's network namespace, as a program there would have them."""

    def socket(self, box, family=socket.AF_INET):
        made = socket.socket(fileno=box._box.connection.socket(family))
        made.settimeout(30)
        return made

    def listen(self, box, port, address="0.0.0.0"):
        listener = self.socket(box, socket.AF_INET6 if ":" in address else socket.AF_INET)
        listener.bind((address, port))
        listener.listen(256)
        return listener

    def proxy(self, box):
        client = self.socket(box)
        client.connect(("127.0.0.1", PORT))
        return client

    def ask(self, box, line, then=b""):
        """All that the proxy answers to one request."""
        with self.proxy(box) as client:
            client.sendall(f"{line} HTTP/1.1\r\nHost: x\r\n\r\n".encode() + then)
            client.shutdown(socket.SHUT_WR)
            with client.makefile("rb") as answer:
                return answer.read()


@pytest.fixture
def inside():
    return Inside()
