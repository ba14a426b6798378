"""Profiles and queues, as a platform team applies them. Each call returns once the gateway has seen the object."""

from rig.cluster import MERGE, job
from rig.process import until

OBJECTS = "/apis/sparkgate.dev/v1/namespaces/default"
KUBEFLOW = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}
RUNTIME = {"image": "spark:4.0.1", "sparkVersion": "4.0.1"}


def partial_job(runs_for="1h"):
    """The manifest of a simulated job that leaves RUNTIME to a profile."""
    manifest = job(runs_for)
    return manifest | {"spec": {field: value for field, value in manifest["spec"].items() if field not in RUNTIME}}


def _create(cluster, kind, name, spec):
    body = {"apiVersion": "sparkgate.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    cluster.api.post(f"{OBJECTS}/{kind.lower()}s", json=body).raise_for_status()

    def status():
        return cluster.api.get(f"{OBJECTS}/{kind.lower()}s/{name}").raise_for_status().json().get("status")

    return until(f"the {kind}'s status", status)


def add_profile(cluster, name, defaults=None, overrides=None, **spec):
    """`defaults` and `overrides` are fields of an application's spec. The defaults have RUNTIME too."""
    manifest = KUBEFLOW | {"defaults": {"spec": RUNTIME | (defaults or {})}, "overrides": {"spec": overrides or {}}}
    status = _create(cluster, "SparkProfile", name, {"manifests": [manifest], **spec})
    assert status["valid"], status


def add_queue(cluster, name, **spec):
    _create(cluster, "SparkQueue", name, spec)


def edit_queue(cluster, name, **spec):
    cluster.api.patch(f"{OBJECTS}/sparkqueues/{name}", json={"spec": spec}, headers=MERGE).raise_for_status()


def until_place(client, name, position):
    def placed():
        return (run := client.get("default", name)).queue.position == position and run

    return until(f"{name} to have place {position}", placed)
