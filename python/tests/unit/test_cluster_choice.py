"""How a task chooses its cluster, and what its log says of that."""

import inspect
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from rig.cluster import job
from rig.scripted import RUN, event
from rig.task import Log, context
from sparkgate import Refused, Run
from sparkgate.airflow import SparkGateHook, SparkGateOperator, SparkGateSensor, options
from sparkgate.airflow.report import StateLog

Connect = Callable[..., None]

MAP = {"k8s_east": "east", "k8s_west": "west"}


@pytest.fixture
def connect(monkeypatch: pytest.MonkeyPatch, server: Any, log: Log) -> Connect:
    """Sets a connection's map. The hook logs to `log` too."""
    monkeypatch.setattr(SparkGateHook, "log", log)
    monkeypatch.setenv("AIRFLOW_CONN_K8S_EAST", "kubernetes://")

    def connect(clusters: object, conn_id: str = "sparkgate_default") -> None:
        connection = {"conn_type": "sparkgate", "host": server.url, "extra": {"clusters": clusters}}
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(connection))

    connect(MAP)
    return connect


def task(**arguments: Any) -> SparkGateOperator:
    return SparkGateOperator(task_id="job", template_spec=job(), wait_for_completion=False, **arguments)


def sent(task: SparkGateOperator) -> dict[str, Any]:
    hook = SparkGateHook.for_task(task.sparkgate_conn_id, task.kubernetes_conn_id)
    return {name: value for name, value in options.of_run(task, hook, 0).items() if value is not None}


def problem(status: int, reason: str) -> tuple[int, str]:
    return status, json.dumps({"status": status, "reason": reason, "detail": "no", "retryable": False})


def execute(server: Any, *answers: tuple[int, str], **arguments: Any) -> None:
    """Runs a task against a gateway that has no runs, and then gives these answers."""
    server.answers = [(200, event("synced", {})), problem(404, "NOT_FOUND"), *answers]
    inspect.unwrap(SparkGateOperator.execute)(task(**arguments), context("job"))


def clusters_asked_for(server: Any) -> list[str | None]:
    return [dict(parse_qsl(urlsplit(it.path).query)).get("cluster") for it in server.requests if it.command == "POST"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, {}),
        ({"kubernetes_conn_id": "kubernetes_default"}, {}),
        ({"kubernetes_conn_id": "k8s_east"}, {"cluster": "east"}),
        ({"kubernetes_conn_id": "k8s_east", "cluster": "home"}, {"cluster": "home"}),
        ({"kubernetes_conn_id": "k8s_east", "cluster_selector": "gpu"}, {"cluster_selector": "gpu"}),
        ({"kubernetes_conn_id": "k8s_east", "cluster": "", "cluster_selector": ""}, {"cluster": "east"}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("connect")
def test_an_argument_wins_over_the_map(log: Log, arguments: dict[str, str], expected: dict[str, str]) -> None:
    assert (sent(task(**arguments)), log.warnings) == (expected, [])


@pytest.mark.usefixtures("connect")
def test_templates_are_rendered_and_only_one_argument_may_be_left() -> None:
    def rendered(**values: str) -> SparkGateOperator:
        templated = task(cluster="{{ name }}", cluster_selector="{{ labels }}")
        templated.render_template_fields(values)
        return templated

    assert sent(rendered(name="west", labels="")) == {"cluster": "west"}
    assert sent(rendered(name="", labels="gpu")) == {"cluster_selector": "gpu"}
    with pytest.raises(ValueError, match="cluster or cluster_selector, not both"):
        sent(rendered(name="west", labels="gpu"))


def test_a_task_without_an_id_has_the_cluster_of_kubernetes_default(connect: Connect) -> None:
    connect({"kubernetes_default": "west"})
    assert sent(task()) == sent(task(kubernetes_conn_id="kubernetes_default")) == {"cluster": "west"}


@pytest.mark.usefixtures("connect")
def test_an_unmapped_id_chooses_nothing_and_is_told_of_the_map(log: Log) -> None:
    assert sent(task(kubernetes_conn_id="k8s_north")) == {}
    assert ["k8s_north" in it and "extra `clusters`" in it for it in log.warnings] == [True]


def test_the_map_is_that_of_the_connection_in_use(connect: Connect) -> None:
    connect({"k8s_east": "far"}, "other")
    assert sent(task(sparkgate_conn_id="other", kubernetes_conn_id="k8s_east")) == {"cluster": "far"}
    # An id with a sparkgate connection of its own leads to another gateway, which has other clusters.
    connect(None, "k8s_west")
    assert sent(task(kubernetes_conn_id="k8s_west")) == {}


def test_a_uri_gives_the_map_as_text(monkeypatch: pytest.MonkeyPatch, server: Any) -> None:
    monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", f"{server.url}?clusters={quote(json.dumps(MAP))}")
    assert sent(task(kubernetes_conn_id="k8s_west")) == {"cluster": "west"}


@pytest.mark.parametrize(
    "clusters", ["k8s_east=east", '"east"', ["east"], 0, {"a": None}, {"a": " "}, {"a": {}}], ids=str
)
def test_a_malformed_map_fails_before_anything_is_sent(connect: Connect, server: Any, clusters: object) -> None:
    connect(clusters)
    words = "the extra `clusters` of the connection sparkgate_default must map each kubernetes_conn_id"
    with pytest.raises(ValueError, match=words):
        execute(server)
    works, why = SparkGateHook().test_connection()
    assert (works, why.startswith(words), server.requests) == (False, True, [])


@pytest.mark.usefixtures("connect")
def test_a_task_submits_to_its_mapped_cluster_and_logs_that(server: Any, log: Log) -> None:
    result = {"run": RUN | {"cluster": "east"}, "replayed": False, "kept": False, "warnings": []}
    execute(server, (202, json.dumps(result)), kubernetes_conn_id="k8s_east")
    assert (clusters_asked_for(server), log.count("daily is in the cluster east"), log.warnings) == (["east"], 1, [])


@pytest.mark.usefixtures("connect")
def test_the_authors_text_is_checked_in_the_cluster_that_refused_the_manifest(server: Any) -> None:
    with pytest.raises(Refused, match="INVALID_MANIFEST"):
        execute(server, *[problem(400, "INVALID_MANIFEST")] * 2, cluster="west")
    assert clusters_asked_for(server) == ["west", "west"]


@pytest.mark.parametrize(("conn_id", "warnings"), [("k8s_east", 0), ("k8s_north", 1)])
@pytest.mark.usefixtures("connect")
def test_a_sensor_warns_only_of_an_unmapped_id(server: Any, log: Log, conn_id: str, warnings: int) -> None:
    server.otherwise = (200, json.dumps(RUN | {"cluster": "east"}))
    assert not SparkGateSensor(task_id="wait", application_name="daily", kubernetes_conn_id=conn_id).poke({})
    assert (len(log.warnings), log.count("daily is in the cluster east")) == (warnings, 1)


def test_the_cluster_is_logged_once_the_run_has_one_and_when_it_moves() -> None:
    states = StateLog(log := Log())
    for cluster in (None, "east", "east", None, "west"):
        states.show(Run.parse(RUN | {"cluster": cluster}))
    assert log.lines == ["daily is RUNNING", "daily is in the cluster east", "daily is in the cluster west"]
