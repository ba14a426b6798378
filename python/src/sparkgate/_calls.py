"""Each call as an HTTP request. Every one is safe to repeat."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

Manifest = str | bytes | Mapping[str, Any]
Params = Mapping[str, str | int | bool | None]


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    params: Params
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


def _application(namespace: str, name: str) -> str:
    # The URL parser would resolve these away, and the call would reach another route.
    if {namespace, name} & {"", ".", ".."}:
        raise ValueError(f"{namespace!r} and {name!r} are not a namespace and a name")
    return f"v1/namespaces/{quote(namespace, safe='')}/applications/{quote(name, safe='')}"


def _launch(verb: str, namespace: str, name: str, manifest: Manifest, key: str, params: Params) -> Call:
    if not (key.isascii() and key.isprintable()):
        raise ValueError(f"the key {key!r} is not printable ASCII")
    text = json.dumps(dict(manifest)) if isinstance(manifest, Mapping) else manifest
    body = text.encode() if isinstance(text, str) else text
    return Call("POST", f"{_application(namespace, name)}/{verb}", params, {"Idempotency-Key": key.strip()}, body)


def submit(
    namespace: str,
    name: str,
    manifest: Manifest,
    key: str,
    fence: int | None,
    if_changed: str | None,
    start_timeout_seconds: int | None,
    strict: bool | None,
) -> Call:
    params = {"ifChanged": if_changed, "fence": fence, "startTimeoutSeconds": start_timeout_seconds, "strict": strict}
    return _launch("submit", namespace, name, manifest, key, params)


def replace(
    namespace: str,
    name: str,
    manifest: Manifest,
    key: str,
    expected_run_id: str | None,
    start_timeout_seconds: int | None,
    strict: bool | None,
) -> Call:
    params = {"expectedRunId": expected_run_id, "startTimeoutSeconds": start_timeout_seconds, "strict": strict}
    return _launch("replace", namespace, name, manifest, key, params)


def cancel(
    namespace: str,
    name: str,
    run_id: str | None,
    key: str | None,
    message: str | None,
    force: bool | None,
    fence: int | None,
    delay_seconds: int | None,
) -> Call:
    params = {
        "runId": run_id,
        "idempotencyKey": key,
        "message": message,
        "force": force,
        "fence": fence,
        "delaySeconds": delay_seconds,
    }
    return Call("POST", f"{_application(namespace, name)}/cancel", params)


def get(namespace: str, name: str, run_id: str | None, key: str | None) -> Call:
    # Most likely an unset variable, so it must not come to mean the latest run.
    if run_id in ("", ".", ".."):
        raise ValueError(f"{run_id!r} is not a run id")
    run = "" if run_id is None else f"/runs/{quote(run_id, safe='')}"
    return Call("GET", _application(namespace, name) + run, {"idempotencyKey": key})


def runs(namespace: str, name: str, page_token: str | None) -> Call:
    return Call("GET", f"{_application(namespace, name)}/runs", {"pageToken": page_token})


def stream(what: str, namespace: str, name: str, after: int | None = None, **params: str | int | None) -> Call:
    headers = {"Accept": "text/event-stream"} | ({} if after is None else {"Last-Event-ID": str(after)})
    return Call("GET", f"{_application(namespace, name)}/{what}", params, headers)
