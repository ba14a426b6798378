"""The operator and the hook against the gateway, without a scheduler."""

import json
import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import yaml

from rig.cluster import SLOTS, job
from rig.process import free_port, until
from sparkgate import Client, Refused, Unavailable
from sparkgate.airflow import SparkGateHook, SparkGateSensor, SparkJobCancelled, SparkJobFailed
from sparkgate.airflow.versions import AirflowException

pytestmark = pytest.mark.usefixtures("connect")


def test_the_dialect_and_the_arguments_reach_the_cluster_as_spelt(execute, cluster):
    manifest = """
    spark:
      apiGroup: sparkoperator.k8s.io
      version: v1beta2
      kind: SparkApplication
      spec:
        type: Python
        sparkVersion: 3.10
        arguments: [010, no]
        driver:
          annotations: {sandbox.sparkgate.dev/runs-for: 1ms}
          container_resources: {cpu: {request: 2}}
    kubernetes:
      env_vars: {MODE: fast}
    """
    arguments = {"image": "spark:x", "code_path": "local:///x.py", "labels": {"team": "data"}}
    name = execute(application_file=manifest, add_task_context=True, **arguments)
    spec = cluster.application(name)["spec"]
    assert (spec["sparkVersion"], spec["arguments"], spec["driver"]["cores"]) == ("3.10", ["010", "no"], 2)
    assert (spec["image"], spec["mainApplicationFile"]) == ("spark:x", "local:///x.py")
    assert [variable["value"] for variable in spec["executor"]["env"]] == ["fast", name]
    assert cluster.drivers(name)[0]["metadata"]["labels"].items() >= {"team": "data", "dag_id": "etl"}.items()


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_broken_log_stream_does_not_change_the_verdict(execute, monkeypatch, cluster, name, exit_code):
    def broken(*arguments, **options):
        raise Refused(410, "LOGS_GONE", "no log")

    monkeypatch.setattr(Client, "logs", broken)
    if exit_code:
        with pytest.raises(AirflowException, match=r"ended FAILED \(DRIVER_FAILED\)"):
            execute(template_spec=job("1ms", exit_code))
    else:
        assert execute(template_spec=job("1ms")).startswith(name)


def test_a_job_that_cannot_start_fails_with_the_schedulers_words(execute, client, cluster):
    manifest = job()
    manifest["spec"]["driver"]["annotations"]["sandbox.sparkgate.dev/unschedulable"] = "0/3 nodes are available"
    name = execute(template_spec=manifest, startup_timeout_seconds=3600, wait_for_completion=False)
    until("the scheduler's words", lambda: "0/3 nodes" in client.get("default", name).status)
    cluster.pass_start_deadline(name)
    with pytest.raises(AirflowException, match=r"START_TIMEOUT.*within 3600 s.*0/3 nodes are available"):
        execute(template_spec=manifest, startup_timeout_seconds=3600)


def test_a_refused_manifest_fails_with_the_field(execute):
    manifest = job()
    manifest["spec"]["driver"]["cores"] = "many"
    with pytest.raises(Refused, match=r"spec\.driver\.cores"):
        execute(template_spec=manifest)


def test_a_connection_may_spell_its_url_in_parts(connect, gateway):
    connect(host="127.0.0.1", schema="http", port=gateway.port)
    assert SparkGateHook().test_connection() == (True, "The gateway answers")


def test_a_connection_with_a_missing_token_file_fails_its_test(connect, gateway, tmp_path):
    connect(host=gateway.url, extra={"token_file": str(tmp_path / "missing")})
    works, why = SparkGateHook().test_connection()
    assert not works
    assert "missing" in why


@pytest.fixture
def warnings(monkeypatch):
    said = []
    log = SimpleNamespace(warning=lambda text, *values: said.append(text % values))
    monkeypatch.setattr(SparkGateHook, "log", log)
    return said


@pytest.mark.parametrize(
    ("uri", "url"),
    [
        ("http://gate:8080", "http://gate:8080"),
        ("http://:token@gate:8080/spark", "http://gate:8080/spark"),
        ("https://gate", "https://gate"),
        ("http://gate:443", "https://gate:443"),
        ("sparkgate://gate:8443", "https://gate:8443"),
        ("sparkgate://gate:8080/http", "http://gate:8080"),
    ],
)
def test_a_connection_may_be_a_uri(monkeypatch, uri, url):
    monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", uri)
    assert SparkGateHook().url == url


def test_every_wait_for_the_gateway_is_logged(connect, warnings):
    connect(host=f"http://127.0.0.1:{free_port()}", extra={"retry_seconds": 1})
    with pytest.raises(Unavailable), SparkGateHook().get_conn() as client:
        client.get("default", "any")
    assert warnings
    assert all(warning.startswith("Waiting: no answer from http://127.0.0.1") for warning in warnings)


def test_tls_to_a_plain_gateway_fails_without_a_wait(connect, execute, gateway, warnings):
    connect(host=gateway.url.replace("http:", "https:"), extra={"retry_seconds": 5})
    with pytest.raises(Unavailable, match="try http://"):
        execute(template_spec=job())
    assert warnings == []


def test_kubernetes_conn_id_chooses_the_gateway_of_that_id(connect, execute, monkeypatch, gateway, warnings):
    connect(host=f"http://127.0.0.1:{free_port()}", extra={"retry_seconds": 0})
    monkeypatch.setenv("AIRFLOW_CONN_CLUSTER_B", json.dumps({"conn_type": "sparkgate", "host": gateway.url}))
    name = execute(template_spec=job("1ms"), kubernetes_conn_id="cluster_b")
    assert SparkGateSensor(task_id="wait", application_name=name, kubernetes_conn_id="cluster_b").poke({})
    assert warnings == []


@pytest.mark.parametrize(("conn_id", "count"), [("cluster_b", 1), ("missing", 1), ("kubernetes_default", 0)])
def test_any_other_kubernetes_conn_id_is_told_its_gateway(execute, monkeypatch, gateway, warnings, conn_id, count):
    monkeypatch.setenv("AIRFLOW_CONN_CLUSTER_B", "kubernetes://")
    execute(template_spec=job("1ms"), kubernetes_conn_id=conn_id)
    assert [gateway.url in warning and conn_id in warning for warning in warnings] == [True] * count


def test_a_job_has_its_tasks_labels_and_the_connections_time_to_live(connect, execute, client, cluster, gateway):
    connect(host=gateway.url, extra={"ttl_seconds": "900"})
    name = execute(template_spec=job("1ms") | {"metadata": {"labels": {"task_id": "own"}}})
    labels = client.get("default", name).document["labels"]
    assert (labels["dag_id"], labels["task_id"], labels["run_id"][:16]) == ("etl", "own", "manual__20260000")
    assert cluster.drivers(name)[0]["metadata"]["labels"].items() >= labels.items()
    slot = cluster.api.get(f"{SLOTS}/{name}").json()
    assert slot["spec"]["runs"][0]["request"]["ttlSeconds"] == 900


def test_a_refusal_has_the_line_of_the_authors_text(execute):
    text = "# one\n# two\n" + yaml.safe_dump(job()).replace("instances: 1", "instances: many")
    line = text.splitlines().index("    instances: many") + 1
    with pytest.raises(Refused, match=rf"instances \(line {line}\)"):
        execute(application_file=text)


def test_a_failure_carries_its_run(execute):
    with pytest.raises(SparkJobFailed) as failure:
        execute(template_spec=job("1ms", exit_code=7), fail_on_cancel=True)
    assert (type(failure.value), failure.value.run.driver.exit_code) == (SparkJobFailed, 7)
    assert pickle.loads(pickle.dumps(failure.value)).run == failure.value.run


@pytest.mark.parametrize("message", [None, "its Airflow task was stopped"])
def test_fail_on_cancel_heeds_a_cancel_between_tries_unless_it_is_the_tasks_own(execute, client, message):
    name = execute(template_spec=job(), wait_for_completion=False)
    client.cancel("default", name, run_id=client.get("default", name).run_id, message=message)
    with nullcontext() if message else pytest.raises(SparkJobCancelled):
        execute(try_number=2, template_spec=job("1ms"), fail_on_cancel=True)
    assert len(list(client.runs("default", name))) == (2 if message else 1)
