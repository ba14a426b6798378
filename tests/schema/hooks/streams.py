"""Cuts streams short, and reads their events."""

import io
import re
import time

import urllib3

STREAM_SECONDS = 0.15


def events(content):
    for block in content.decode().split("\n\n"):
        event = dict(re.findall(r"^(event|id|data): ?(.*)$", block, re.MULTILINE))
        if "data" in event:
            yield event


def bound_stream(response, **_):
    """Keeps what a stream sends in its first moments. A stream that breaks off is still an error."""
    sse = response.headers.get("Content-Type", "").startswith("text/event-stream")
    if not (sse or (response.ok and "follow=" in response.url)):
        return
    raw, content, deadline = response.raw, b"", time.monotonic() + STREAM_SECONDS
    try:
        while not raw.closed and (left := deadline - time.monotonic()) > 0:
            if raw.connection and raw.connection.sock:
                raw.connection.sock.settimeout(left)
            content += raw.read1(65536)
    except urllib3.exceptions.ReadTimeoutError:
        pass
    response.close()
    if sse:
        content = b"".join(content.rpartition(b"\n\n")[:2])
    response.raw = urllib3.HTTPResponse(io.BytesIO(content), raw.headers, version=raw.version, preload_content=False)
