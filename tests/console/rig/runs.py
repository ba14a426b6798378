"""Runs, as the API shows them: those of the demo's night, and the tests' own, which go on until a test ends them."""

import json
import uuid
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from harness.process import until
from rig import demo

STEERING = "sandbox.sparkgate.dev/"
PATIENCE_SECONDS = 60


def call(method: str, route: str, body: str | None = None, key: str = "", **query: str) -> dict[str, Any]:
    headers = {"Idempotency-Key": key, "Content-Type": "application/yaml"} if key else {}
    return json.loads(demo.send(method, f"{demo.url()}/v1/{route}?{urlencode(query)}", body, headers))


@dataclass(frozen=True)
class Run:
    namespace: str
    name: str
    id: str

    @property
    def application(self) -> str:
        return f"namespaces/{self.namespace}/applications/{self.name}"

    @property
    def page(self) -> str:
        return f"ui/{self.application}/runs/{self.id}"

    def get(self) -> dict[str, Any]:
        return call("GET", f"{self.application}/runs/{self.id}")

    def reaches(self, state: str) -> "Run":
        until(f"{self.name} to be {state}", lambda: self.get()["state"] == state, PATIENCE_SECONDS)
        return self

    def cancel(self, message: str) -> None:
        call("POST", f"{self.application}/cancel", runId=self.id, message=message)

    def successors(self) -> list["Run"]:
        return [run for run in find(namespace=self.namespace, name=self.name) if run != self]

    def find_a_node(self) -> None:
        self.annotate_driver("unschedulable-")

    def let_end(self) -> None:
        self.annotate_driver("runs-for=0s")

    def annotate_driver(self, change: str) -> None:
        demo.kubectl(
            "annotate", "--overwrite", "--namespace", self.namespace, "pod", f"{self.name}-driver", STEERING + change
        )


def find(**filters: str) -> list[Run]:
    """Newest first."""

    def whole() -> dict[str, Any] | None:
        page = call("GET", "runs", pageSize="500", **filters)
        return None if page["incomplete"] else page

    runs = until("the history to catch up", whole, PATIENCE_SECONDS)["runs"]
    return [Run(run["namespace"], run["name"], run["runId"]) for run in runs]


def latest(name: str, **filters: str) -> Run:
    return find(name=name, **filters)[0]


def manifest(annotations: dict[str, str] | None = None, arguments: tuple[str, ...] = (), **behaviour: str) -> str:
    behaviour = {"submit_takes": "10ms", "stop_takes": "10ms", "runs_for": "1h"} | behaviour
    steering = {STEERING + name.replace("_", "-"): value for name, value in behaviour.items()}
    spec = {
        "type": "Python",
        "mode": "cluster",
        "sparkVersion": "4.0.1",
        "image": "spark:4.0.1",
        "mainApplicationFile": "local:///opt/job.py",
        "arguments": arguments,
        "driver": {"annotations": steering | (annotations or {})},
        "executor": {"instances": 1},
    }
    return json.dumps(
        {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "spec": spec}, indent=2
    )


def submit(name: str, text: str = "", key: str = "", **options: str) -> Run:
    route = f"namespaces/{demo.NAMESPACE}/applications/{name}/submit"
    answer = call("POST", route, text or manifest(), key or uuid.uuid4().hex, **options)
    return Run(demo.NAMESPACE, name, answer["run"]["runId"])


def running(name: str) -> Run:
    return submit(name).reaches("RUNNING")


def succeeded(name: str) -> Run:
    return submit(name, manifest(runs_for="0s")).reaches("SUCCEEDED")
