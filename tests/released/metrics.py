"""Has a gateway show every metric, and compares them with the release's."""

import json
import re
from collections.abc import Iterator

from cluster import job, kubectl
from gateway import Gateway
from harness.process import until
from release import Object, recorded


def show_all(gateway: Gateway) -> dict[str, Object]:
    """Each metric's type and label names. One that has labels appears only once it has a value."""
    for _ in "first", "replayed":
        gateway.launch("submit", "counted", "ends", job())
    gateway.reaches("counted", "ends", "SUCCEEDED")
    gateway.launch("submit", "counted", "waits", job(unschedulable="no node has room"))
    gateway.reaches("counted", "waits", "STARTING")
    # The API server refuses all that is new in a namespace that is being deleted.
    ending = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ending", "finalizers": ["test.dev/hold"]}}
    kubectl("create -f -", stdin=json.dumps(ending))
    kubectl("delete namespace ending --wait=false")
    path = f"{gateway.url}/v1/namespaces/ending/applications/refused/submit"
    until("a refusal", lambda: gateway.send("POST", path, manifest=job(), dryRun="true").is_error)
    return parse(gateway.metrics())


def parse(text: str) -> dict[str, Object]:
    metrics = {}
    for name, kind in re.findall(r"(?m)^# TYPE (\w+) (\w+)$", text):
        suffix = {"counter": "_total", "histogram": "_count"}.get(kind, "")
        if samples := re.findall(rf"(?m)^{name}{suffix}(\{{.*\}})? ", text):
            in_each = set.intersection(*({*re.findall(r'[{,](\w+)="', sample)} for sample in samples))
            metrics[name] = {"type": kind, "labels": sorted(in_each)}
    return metrics


def breaks(today: dict[str, Object]) -> Iterator[str]:
    for name, was in recorded("metrics.yaml").items():
        now = today.get(name)
        if not now or now["type"] != was["type"] or not {*was["labels"]} <= {*now["labels"]}:
            yield f"{name}: was {was}, and is {now or 'gone'}"
