"""Web servers in the suite's own process."""

import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# To a browser this is another site than the gateway's 127.0.0.1, while another port is only another origin.
OTHER_HOST = "localhost"


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class QuietHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass


class PlainPage(QuietHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Elsewhere</title><h1>Elsewhere</h1>")


@cache
def elsewhere(host: str = OTHER_HOST) -> str:
    """The origin of a site that has one plain page at every path."""
    return f"http://{host}:{Server(PlainPage).server_port}"
