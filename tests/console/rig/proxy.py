"""A reverse proxy, which plays an ingress, a load balancer, an authenticating proxy, or a bad network."""

import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from rig.site import QuietHandler, Server

# It connects from here, so that a gateway can tell it from the browser.
SOURCE = "127.0.0.3"
HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding"}


class Proxy(Server):
    def __init__(self, upstream: str = "", prefix: str = "", strips: bool = False, user: str = "") -> None:
        self.upstream, self.prefix, self.strips, self.user = upstream, prefix, strips, user
        # The routes that go to another upstream.
        self.detours: dict[str, str] = {}
        # The path and upstream of each request that was passed on.
        self.passed: list[tuple[str, str]] = []
        # It passes a POST on, and hangs up in place of the answer.
        self.loses_answers = False
        # While this is clear, the answer to a POST waits.
        self.answers = threading.Event()
        self.answers.set()
        self.is_cut = False
        self.browsers: set[socket.socket] = set()
        super().__init__(Forwarder)
        self.url = self.origin + prefix

    def cut(self) -> None:
        """Ends the open connections, and hangs up on new ones until `mend`."""
        self.is_cut = True
        for connection in self.browsers.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def mend(self) -> None:
        self.is_cut = False


class Forwarder(QuietHandler):
    server: Proxy

    def handle(self) -> None:
        self.server.browsers.add(self.connection)
        with suppress(OSError, HTTPException):
            if not self.server.is_cut:
                super().handle()
        self.server.browsers.discard(self.connection)

    def forward(self) -> None:
        proxy, path = self.server, urlsplit(self.path).path
        if not f"{path}/".startswith(f"{proxy.prefix}/"):
            return self.send_error(404, "Outside the prefix")
        upstream = proxy.detours.get(path.removeprefix(proxy.prefix), proxy.upstream)
        proxy.passed.append((path, upstream))
        target = self.path.removeprefix(proxy.prefix) if proxy.strips else self.path
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in HOP_BY_HOP}
        if proxy.user:
            headers["x-forwarded-user"] = proxy.user
        body = self.rfile.read(int(headers.get("content-length", 0)))
        with closing(HTTPConnection(urlsplit(upstream).netloc, timeout=120, source_address=(SOURCE, 0))) as gateway:
            gateway.request(self.command, target or "/", body or None, headers)
            answer = gateway.getresponse()
            if self.command == "POST" and (proxy.loses_answers or not proxy.answers.wait(120)):
                return
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in HOP_BY_HOP:
                    self.send_header(name, value)
            self.end_headers()
            while piece := answer.read1():
                self.wfile.write(piece)

    do_GET = do_POST = forward
