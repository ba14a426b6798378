"""Watches on the API server, which know nothing of the gateway but its label."""

import json
from collections import defaultdict
from collections.abc import Iterator

from cluster import kubectl
from harness.process import Process, until
from harness.sandbox import tool
from release import Object


def version(item: Object) -> tuple[str, str]:
    return item["metadata"]["uid"], item["metadata"]["resourceVersion"]


class Witness:
    """Sees every version of a collection's objects. It never lists again, since a gap would void what it has seen."""

    def __init__(self, path: str, selector: str = "") -> None:
        self.path = f"{path}?labelSelector={selector}"
        listed = self._list()
        self.first = [{"type": "ADDED", "object": item} for item in listed["items"]]
        query = f"watch=true&timeoutSeconds=1200&resourceVersion={listed['metadata']['resourceVersion']}"
        self.process = Process(tool("kubectl"), "get", "--raw", f"{self.path}&{query}")

    def events(self) -> list[Object]:
        """They reach at least to each object as it is now."""
        present = {version(item) for item in self._list()["items"]}

        def caught_up() -> tuple[list[Object]] | None:
            assert self.process.child.poll() is None, f"the watch on {self.path} ended: {self.process.err.read_text()}"
            events = self.first + [json.loads(line) for line in self.process.out.read_bytes().split(b"\n")[:-1]]
            return (events,) if present <= {version(event["object"]) for event in events} else None

        return until(f"the watch on {self.path} to catch up", caught_up)[0]

    def versions(self, name: str) -> list[Object]:
        return [event["object"] for event in self.events() if event["object"]["metadata"]["name"] == name]

    def _list(self) -> Object:
        return json.loads(kubectl("get --raw", self.path))


def run_of(pod: Object) -> tuple[str, str]:
    labels = pod["metadata"]["labels"]
    return labels["sparkoperator.k8s.io/app-name"], labels["sparkgate.dev/run-id"]


def overlaps(pod_events: list[Object]) -> Iterator[str]:
    """Each time that two runs of one name had pods at once."""
    present: dict[str, tuple[str, str]] = {}
    for event in pod_events:
        uid, (name, run) = event["object"]["metadata"]["uid"], run_of(event["object"])
        yield from (f"{name}: {run} beside {it[1]}" for it in present.values() if it[0] == name and it[1] != run)
        present[uid] = name, run
        if event["type"] == "DELETED":
            del present[uid]


def drivers(pod_events: list[Object]) -> dict[str, int]:
    """How many driver pods each run has ever had."""
    uids = defaultdict(set)
    for pod in (event["object"] for event in pod_events):
        if pod["metadata"]["labels"]["spark-role"] == "driver":
            uids[run_of(pod)[1]].add(pod["metadata"]["uid"])
    return {run: len(its) for run, its in uids.items()}
