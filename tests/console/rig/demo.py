"""The sandbox's demo: the one cluster, and its gateway without authentication."""

import json
import urllib.error
import urllib.request
from functools import cache
from pathlib import Path
from typing import Any

from harness.process import Process, run
from harness.sandbox import BIN

# After this, the servers of a suite that was killed stop by themselves.
LIFETIME_SECONDS = 2700
# The tests' own runs are here, so that they do not change the night in the other namespaces.
NAMESPACE = "trials"


@cache
def process() -> Process:
    flags = ["--listen", "127.0.0.1:0", "--faults", "--stop-after", f"{LIFETIME_SECONDS}s"]
    return Process(BIN / "sparkgate-sandbox", "demo", *flags)


@cache
def printed(pattern: str) -> str:
    # The first start downloads the control plane.
    return process().says(pattern, seconds=600)


def console() -> str:
    return printed(r"The console is at (\S+)\n")


def url() -> str:
    return printed(r"The gateway is at (\S+),")


def kubeconfig() -> Path:
    return Path(printed(r"--kubeconfig (\S+) get"))


def log_archive() -> Path:
    return kubeconfig().parent / "logs"


def kubectl(*arguments: str, stdin: str = "") -> str:
    program = printed(r"(\S+) --kubeconfig \S+ get")
    return run(program, "--kubeconfig", kubeconfig(), *arguments, stdin=stdin)


def send(method: str, address: str, body: str | None = None, headers: dict[str, str] | None = None) -> bytes:
    request = urllib.request.Request(address, body and body.encode(), headers or {}, method=method)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        raise AssertionError(f"{method} {address} gave {error.code}: {error.read().decode()}") from None


def set_faults(*rules: dict[str, Any]) -> None:
    """Comes between the demo's gateway and the API server. With no rules, the faults end."""
    send("PUT", printed(r"(http://\S+/faults)\n"), json.dumps(rules), {"Content-Type": "application/json"})
