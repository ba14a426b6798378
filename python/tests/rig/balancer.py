"""Stands in for a Service: each new connection goes to a replica that is ready."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from rig.cluster import answers


@contextmanager
def balancer(replicas):
    class Relay(BaseRequestHandler):
        def handle(self):
            ready = next((replica for replica in replicas if answers(f"{replica.url}/readyz")), None)
            if ready is None:
                return
            with suppress(OSError), socket.create_connection(("127.0.0.1", ready.port)) as upstream:
                other = {self.request: upstream, upstream: self.request}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.url = True, f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
