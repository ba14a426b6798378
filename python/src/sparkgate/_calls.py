"""Each call as an HTTP request. Every one is safe to repeat."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any
from urllib.parse import quote

Manifest = str | bytes | Mapping[str, Any]
Params = Mapping[str, str | float | bool | None]
Moment = datetime | timedelta

_EVENTS = {"Accept": "text/event-stream"}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    params: Params
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


def _path(namespace: str, collection: str, name: str) -> str:
    # The URL parser would resolve these away, and the call would reach another route.
    if {namespace, name} & {"", ".", ".."}:
        raise ValueError(f"{namespace!r} and {name!r} are not a namespace and a name")
    return f"v1/namespaces/{quote(namespace, safe='')}/{collection}/{quote(name, safe='')}"


def _application(namespace: str, name: str) -> str:
    return _path(namespace, "applications", name)


def _run(namespace: str, name: str, run_id: str) -> str:
    # Most likely an unset variable, so it must not come to mean the latest run.
    if run_id in ("", ".", ".."):
        raise ValueError(f"{run_id!r} is not a run id")
    return f"{_application(namespace, name)}/runs/{quote(run_id, safe='')}"


def _keyed(key: str | None) -> dict[str, str]:
    if key is None:
        return {}
    if not (key.isascii() and key.isprintable()):
        raise ValueError(f"the key {key!r} is not printable ASCII")
    return {"Idempotency-Key": key.strip()}


def _body(manifest: Manifest) -> bytes:
    text = json.dumps(dict(manifest)) if isinstance(manifest, Mapping) else manifest
    return text.encode() if isinstance(text, str) else text


def _launch(verb: str, namespace: str, name: str, manifest: Manifest, key: str | None, params: Params) -> Call:
    return Call("POST", f"{_application(namespace, name)}/{verb}", params, _keyed(key), _body(manifest))


def options(
    retries: int | None,
    retry_delay_seconds: int | None,
    oom_memory_factor: float | None,
    timeout_seconds: int | None,
    heartbeat_seconds: int | None,
    job: str | None,
    profile: str | None,
    queue: str | None,
    priority: int | None,
    cluster: str | None,
    cluster_selector: str | None,
) -> Params:
    """The options that Submit and Replace share, and that a gateway of release 0.1.0 refuses."""
    return {
        "retries": retries,
        "retryDelaySeconds": retry_delay_seconds,
        "oomMemoryFactor": oom_memory_factor,
        "timeoutSeconds": timeout_seconds,
        "heartbeatSeconds": heartbeat_seconds,
        "job": job,
        "profile": profile,
        "queue": queue,
        "priority": priority,
        "cluster": cluster,
        "clusterSelector": cluster_selector,
    }


def submit(
    namespace: str,
    name: str,
    manifest: Manifest,
    key: str,
    fence: int | None,
    if_changed: str | None,
    start_timeout_seconds: int | None,
    strict: bool | None,
    options: Params,
) -> Call:
    params = {"ifChanged": if_changed, "fence": fence, "startTimeoutSeconds": start_timeout_seconds, "strict": strict}
    return _launch("submit", namespace, name, manifest, key, {**params, **options})


def replace(
    namespace: str,
    name: str,
    manifest: Manifest,
    key: str,
    expected_run_id: str | None,
    start_timeout_seconds: int | None,
    strict: bool | None,
    if_unchanged: str | None,
    options: Params,
) -> Call:
    params = {"expectedRunId": expected_run_id, "startTimeoutSeconds": start_timeout_seconds, "strict": strict}
    return _launch("replace", namespace, name, manifest, key, {**params, "ifUnchanged": if_unchanged, **options})


def rerun(
    namespace: str, name: str, run_id: str, key: str, as_replace: bool, heartbeat_seconds: int | None, if_live: bool
) -> Call:
    params = {"replace": as_replace, "heartbeatSeconds": heartbeat_seconds, "ifLive": if_live or None}
    return Call("POST", f"{_run(namespace, name, run_id)}/rerun", params, _keyed(key))


def heartbeat(namespace: str, name: str, run_id: str) -> Call:
    return Call("POST", f"{_run(namespace, name, run_id)}/heartbeat", {})


def manifest(namespace: str, name: str, run_id: str) -> Call:
    return Call("GET", f"{_run(namespace, name, run_id)}/manifest", {})


def ui(namespace: str, name: str, run_id: str) -> Call:
    # Without this header, the answer is a redirect.
    return Call("GET", f"{_run(namespace, name, run_id)}/ui", {}, {"Accept": "application/json"})


def dry_run(
    namespace: str, name: str, manifest: Manifest, as_replace: bool, strict: bool | None, options: Params
) -> Call:
    verb = "replace" if as_replace else "submit"
    return _launch(verb, namespace, name, manifest, None, {"dryRun": True, "strict": strict, **options})


def cancel(
    namespace: str,
    name: str,
    run_id: str | None,
    key: str | None,
    message: str | None,
    force: bool | None,
    fence: int | None,
    delay_seconds: int | None,
    abandon: bool,
) -> Call:
    params = {
        "runId": run_id,
        "idempotencyKey": key,
        "message": message,
        "force": force,
        "fence": fence,
        "delaySeconds": delay_seconds,
        # An older gateway refuses the parameter even if it is false.
        "abandon": abandon or None,
    }
    return Call("POST", f"{_application(namespace, name)}/cancel", params)


def get(namespace: str, name: str, run_id: str | None, key: str | None) -> Call:
    path = _application(namespace, name) if run_id is None else _run(namespace, name, run_id)
    return Call("GET", path, {"idempotencyKey": key})


def runs(namespace: str, name: str) -> Call:
    return Call("GET", f"{_application(namespace, name)}/runs", {})


def listing(collection: str, namespace: str | None, label_selector: str | None, **params: str | None) -> Call:
    everywhere = {"namespace": namespace, "labelSelector": label_selector, "pageSize": 1000}
    return Call("GET", f"v1/{collection}", {**everywhere, **params})


def _time(argument: str, moment: Moment | None) -> str | None:
    if moment is None:
        return None
    if isinstance(moment, timedelta):
        if moment < timedelta(0):
            raise ValueError(f"{argument} counts back from now, so its timedelta cannot be negative")
        moment = datetime.now(timezone.utc) - moment
    if not isinstance(moment, datetime):
        raise TypeError(f"{argument} must be a datetime or a timedelta, not {moment!r}")
    if moment.utcoffset() is None:
        raise ValueError(f"{argument} has no time zone; give it one, such as tzinfo=timezone.utc, or pass a timedelta")
    return moment.astimezone(timezone.utc).isoformat()


def search(
    collection: str,
    namespace: str | None,
    name: str | None,
    job: str | None,
    state: str | None,
    reason: str | None,
    label_selector: str | None,
    submitted_by: str | None,
    cluster: str | None,
    since: Moment | None,
    until: Moment | None,
) -> Call:
    """History or ListJobs. A timedelta becomes a time here, so that all pages have the same one."""
    filters = {"name": name, "job": job, "state": state, "reason": reason, "submittedBy": submitted_by}
    times = {"since": _time("since", since), "until": _time("until", until)}
    return listing(collection, namespace, label_selector, cluster=cluster, **filters, **times)


def next_page(call: Call, page: Mapping[str, Any]) -> Call | None:
    token = page.get("nextPageToken")
    return Call(call.method, call.path, {**call.params, "pageToken": token}) if token else None


def stream(what: str, namespace: str, name: str, after: int | None = None, **params: str | int | None) -> Call:
    headers = _EVENTS | ({} if after is None else {"Last-Event-ID": str(after)})
    return Call("GET", f"{_application(namespace, name)}/{what}", params, headers)


def watch_all(namespace: str | None, label_selector: str | None, key_prefix: str | None) -> Call:
    params = {"namespace": namespace, "labelSelector": label_selector, "keyPrefix": key_prefix}
    return Call("GET", "v1/watch", params, _EVENTS)


def apply_schedule(namespace: str, name: str, manifest: Manifest, key: str | None, **params: str | bool | None) -> Call:
    return Call("PUT", _path(namespace, "schedules", name), params, _keyed(key), _body(manifest))


def get_schedule(namespace: str, name: str) -> Call:
    return Call("GET", _path(namespace, "schedules", name), {})


def delete_schedule(namespace: str, name: str, key: str | None) -> Call:
    # Without a key, a repeated call could delete a schedule that someone has applied in between.
    return Call("DELETE", _path(namespace, "schedules", name), {}, _keyed(key or str(uuid.uuid4())))


def queues(namespace: str | None) -> Call:
    return Call("GET", "v1/queues", {"namespace": namespace})


def set_queue(verb: str, namespace: str, name: str) -> Call:
    """PauseQueue or ResumeQueue."""
    return Call("POST", f"{_path(namespace, 'queues', name)}/{verb}", {})


def clusters() -> Call:
    return Call("GET", "v1/clusters", {})


def _cluster(name: str) -> str:
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not a cluster's name")
    return f"v1/clusters/{quote(name, safe='')}"


def cordon(name: str, reason: str | None, drain: bool) -> Call:
    return Call("POST", f"{_cluster(name)}/cordon", {"reason": reason, "drain": drain or None})


def uncordon(name: str) -> Call:
    return Call("POST", f"{_cluster(name)}/uncordon", {})
