"""A server that gives the answers of a script, for what a healthy gateway never does."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RUN = {"runId": "r", "namespace": "etl", "name": "daily", "idempotencyKey": "k", "state": "RUNNING", "sequence": 3}
RUN |= {"final": False, "retryable": False, "stale": False, "history": []}
BUSY = {"status": 503, "reason": "CLUSTER_UNAVAILABLE", "detail": "try later", "retryable": True}


def event(name, data):
    return f"event: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n"


@contextmanager
def scripted():
    """Set `answers` to statuses and bodies, and `otherwise` to what follows them. A status of None never answers."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append(self)
            status, body = server.answers.pop(0) if server.answers else server.otherwise
            if status is None:
                over.wait()
                return
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_PUT = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            over.set()
            server.shutdown()
