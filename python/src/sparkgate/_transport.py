"""What both clients share: credentials, reading failures, and when to try again."""

from __future__ import annotations

import random
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from sparkgate._calls import Call
from sparkgate.errors import Overloaded, Refused, SparkGateError, Unavailable

# The gateway sends a keep-alive every 15 s, so a stream that is silent for this long is dead.
STREAM_SILENCE = 45.0
REPEATABLE = (httpx.TransportError, Unavailable)
_NO_TLS = "; it does not speak TLS, so try http://"
# What the libraries say of faults that waiting cannot mend, and the advice for each.
_LASTING = {
    "CERTIFICATE_VERIFY_FAILED": "",
    "WRONG_VERSION_NUMBER": _NO_TLS,
    "RECORD_LAYER_FAILURE": _NO_TLS,
    "illegal request line": "; it does not speak plain HTTP, so try https://",
}


class Endpoint:
    """A gateway, and how to call it.

    `token_file` is read for each request, so a rotated token is picked up. The certificates in `ca_file`, or
    in the PEM text `ca_data`, replace the default ones. A call or a broken stream is tried again until it has
    failed for `retry_seconds` on end. One request may take `timeout` seconds. `on_wait` is given a sentence
    before each pause.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        token_file: str | Path | None = None,
        ca_file: str | Path | None = None,
        ca_data: str | None = None,
        retry_seconds: float = 60,
        timeout: float = 20,
        on_wait: Callable[[str], None] = lambda why: None,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"the gateway's URL must start with http:// or https://, not {url!r}")
        if token and token_file:
            raise ValueError("give a token or a token file, not both")
        self.url = url.rstrip("/")
        self._token = token
        self._token_file = token_file
        self._retry_seconds = retry_seconds
        self._timeout = timeout
        self._on_wait = on_wait
        self._open(ssl.create_default_context(cafile=ca_file, cadata=ca_data) if ca_file or ca_data else True)

    def _open(self, verify: ssl.SSLContext | bool) -> None:
        raise NotImplementedError

    def _request(self, call: Call, silence: float | None = None) -> dict[str, Any]:
        token = (Path(self._token_file).read_text() if self._token_file else self._token or "").strip()
        # The HTTP library's own complaint would quote the token.
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token is not one line of printable ASCII")
        return {
            "method": call.method,
            "url": f"{self.url}/{call.path}",
            "params": {name: value for name, value in call.params.items() if value is not None},
            "headers": {**call.headers, **({"Authorization": f"Bearer {token}"} if token else {})},
            "content": call.body,
            "timeout": httpx.Timeout(self._timeout, read=silence or self._timeout),
        }

    def _backoff(self) -> Backoff:
        return Backoff(self.url, self._retry_seconds, self._on_wait)


class Backoff:
    def __init__(self, url: str, limit: float, on_wait: Callable[[str], None]) -> None:
        self._on_wait = on_wait
        self._url = url
        self._limit = limit
        self.reset()

    def reset(self) -> None:
        self._failing_since: float | None = None
        self._pause = 0.2

    def after(self, error: Exception) -> float:
        """How long to pause before the next try. Raises `Unavailable` if there is to be none."""
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        left = self._failing_since + self._limit - now
        kind, words = (Overloaded, "no room at") if isinstance(error, Overloaded) else (Unavailable, "no answer from")
        fault = f"{words} {self._url}: {str(error) or type(error).__name__}"
        # A gateway's own answer may quote such words, about its cluster.
        advice = [_LASTING[sign] for sign in _LASTING if sign in fault and isinstance(error, httpx.TransportError)]
        if left <= 0 or advice:
            raise kind(fault + "".join(advice)) from error
        self._on_wait(f"{fault}; trying for another {left:.0f} s")
        self._pause = min(self._pause * 2, 5)
        pause = self._pause * random.uniform(0.5, 1)
        # The gateway's Retry-After is always one second.
        return min(left, max(pause, 1) if isinstance(error, Unavailable) else pause)


def failure(problem: dict[str, Any]) -> SparkGateError:
    if problem["retryable"]:
        kind = Overloaded if problem["reason"] == "OVERLOADED" else Unavailable
        return kind(f"{problem['reason']}: {problem['detail']}")
    return Refused(problem["status"], problem["reason"], problem["detail"], problem.get("runId"), problem.get("field"))


def rejection(response: httpx.Response) -> SparkGateError:
    """Reads an error, which may come from a proxy in front of the gateway."""
    try:
        return failure(response.json())
    except (ValueError, KeyError, TypeError):
        status, detail = response.status_code, " ".join(response.text.split())[:200]
    if status in (408, 429) or status >= 500:
        return Unavailable(f"HTTP {status}: {detail}")
    return Refused(status, f"HTTP_{status}", detail)


def document(response: httpx.Response) -> Any:
    if not response.is_success:
        raise rejection(response)
    try:
        return response.json()
    except ValueError:
        raise Refused(response.status_code, "NOT_A_GATEWAY", f"{response.url} did not answer with JSON") from None
