"""The operator and the hook against the gateway, without a scheduler."""

import json
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from rig.cluster import job
from sparkgate import Client, Refused
from sparkgate.airflow import SparkGateHook, SparkGateOperator
from sparkgate.airflow.versions import AirflowException


@pytest.fixture(autouse=True)
def connect(monkeypatch, gateway):
    def connect(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", json.dumps({"conn_type": "sparkgate", **fields}))

    connect(host=gateway.url)
    return connect


@pytest.fixture
def execute(name):
    def execute(**arguments):
        ti = SimpleNamespace(dag_id="etl", task_id=name, run_id="manual__2026+00:00", map_index=-1)
        ti.try_number, ti.max_tries, ti.xcom_push = 1, 0, lambda key, value: None
        context = {"ti": ti, "dag_run": SimpleNamespace(start_date=datetime.now(timezone.utc))}
        return SparkGateOperator(task_id=name, **arguments).execute(context)["metadata"]["name"]

    return execute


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


def test_a_job_that_cannot_start_fails_with_the_schedulers_words(execute):
    manifest = job()
    manifest["spec"]["driver"]["annotations"]["sandbox.sparkgate.dev/unschedulable"] = "0/3 nodes are available"
    with pytest.raises(AirflowException, match=r"START_TIMEOUT.*0/3 nodes are available"):
        execute(template_spec=manifest, startup_timeout_seconds=5)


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
