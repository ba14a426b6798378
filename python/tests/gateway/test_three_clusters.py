"""A task and both clients against a sandbox of their own, with the targets `east` and `west`."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from rig.clients import CLIENTS
from rig.cluster import BIN, answers, job
from rig.platform import KUBEFLOW
from rig.process import Process, free_port, until
from rig.task import Log
from sparkgate import Client, ClusterOperator, State
from sparkgate.airflow import SparkGateHook, SparkGateSensor

pytestmark = pytest.mark.long


@pytest.fixture
def gateway(tmp_path: Path) -> Iterator[SimpleNamespace]:
    """Takes the place of the shared gateway, also in the other fixtures."""
    address = f"127.0.0.1:{free_port()}"
    command = [BIN / "sparkgate-sandbox", "up", "--clusters", "3", "--listen", address, "--stop-after", "20m"]
    sandbox = Process(command, tmp_path / "sandbox.log")
    try:
        sandbox.until("the gateway", lambda: answers(f"http://{address}/readyz"))
        yield SimpleNamespace(url=f"http://{address}")
    finally:
        sandbox.stop()


def test_a_mapped_id_lands_in_its_cluster_and_a_cordon_holds_runs_back(
    gateway: SimpleNamespace,
    client: Client,
    connect: Callable[..., None],
    execute: Callable[..., str],
    monkeypatch: pytest.MonkeyPatch,
    name: str,
    log: Log,
) -> None:
    def until_listed(cluster: str, **fields: Any) -> None:
        wanted = {"name": cluster, **fields}.items()
        until(f"{cluster} to have {fields}", lambda: any(vars(it).items() >= wanted for it in client.clusters()))

    for target in ("east", "west"):
        until_listed(target, labels={"region": target}, reachable=True, message=None, cordoned=None)

    monkeypatch.setattr(SparkGateHook, "log", log)
    connect(host=gateway.url, extra={"clusters": {"k8s_east": "east"}})
    mapped = execute(template_spec=job("1ms"), kubernetes_conn_id="k8s_east")
    run = client.get("default", mapped)
    assert (run.succeeded, run.cluster, [it.cluster for it in run.attempts]) == (True, "east", ["east"])
    assert (log.count(f"{mapped} is in the cluster east"), log.count("simulated")) == (1, 1)
    assert SparkGateSensor(task_id="wait", application_name=mapped, kubernetes_conn_id="k8s_east").poke({})
    assert log.warnings == []

    for kind, call in CLIENTS.items():
        ask, own = partial(call, url=gateway.url), f"{name}-{kind}"
        home, *targets = ask("clusters")
        assert (home.name, {it.name for it in targets}) == ("home", {"east", "west"})
        assert all(ClusterOperator(KUBEFLOW["apiVersion"], KUBEFLOW["kind"]) in it.operators for it in targets)

        assert ask("cordon_cluster", "west", reason="an upgrade").cordoned == "an upgrade"
        until_listed("west", cordoned="an upgrade")
        run = ask("submit", "default", own, job("1ms"), key="first", cluster_selector="region=west").run
        assert (run.state, run.cluster) == (State.PENDING, None)
        until("the run to wait", lambda own=own: client.get("default", own).reason == "WAITING_FOR_CLUSTER")
        assert ask("uncordon_cluster", "west").cordoned is None
        run = ask("wait", "default", own, run_id=run.run_id)
        assert (run.succeeded, run.cluster) == (True, "west")

        spec = {"schedule": "0 0 1 1 *", "suspend": True, "template": job()["spec"]}
        manifest = KUBEFLOW | {"kind": "ScheduledSparkApplication", "spec": spec}
        schedule = ask("apply_schedule", "default", f"{own}-yearly", manifest, key="first", cluster="east").schedule
        assert (schedule.cluster, schedule.stale) == ("east", False)

        run = ask("replace", "default", own, job(), key="second", cluster="east").run
        until("the run to start", lambda own=own: client.get("default", own).state is State.RUNNING)
        run = ask("cancel", "default", own, run_id=run.run_id, abandon=True).run
        assert (run.state, run.reason) == (State.CANCELLED, "ABANDONED")
