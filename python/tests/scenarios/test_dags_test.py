"""`airflow dags test`, which runs tasks and their triggers in one process. The example DAGs run real Spark."""

import json

import pytest

from rig.airflow import AIRFLOW_3, Airflow

# Airflow 2 prints each line of a task's log twice.
COPIES = 1 if AIRFLOW_3 else 2


@pytest.fixture(scope="module")
def installed_airflow(tmp_path_factory, gateway):
    """With a database of its own, or the other tests' scheduler and triggerer would take up its tasks."""
    return Airflow(tmp_path_factory.mktemp("installed-airflow"), gateway)


@pytest.mark.parametrize(("dag_id", "jobs"), [("spark_pi", 2), ("submit_then_wait", 1)])
def test_an_example_dag_succeeds(installed_airflow, cluster, dag_id, jobs):
    before = len(cluster.drivers("spark-pi"))
    output = installed_airflow.cli("dags", "test", dag_id)
    assert output.count("[driver] Pi is roughly 3.") == jobs * COPIES, output[-5000:]
    assert len(cluster.drivers("spark-pi")) == before + jobs
    states = installed_airflow.query("select state from task_instance where dag_id = ?", dag_id)
    assert [row["state"] for row in states] == ["success"] * 2


def test_each_test_of_one_date_runs_the_job_with_its_models_rendered_and_its_lineage(installed_airflow, cluster, name):
    command = ["dags", "test", "modelled", "2026-01-31", "--conf", json.dumps({"name": name})]

    def spec_after(**env):
        assert installed_airflow.cli(*command, **env).count("simulated") == COPIES
        return cluster.application(cluster.drivers(name)[-1]["metadata"]["name"].removesuffix("-driver"))["spec"]

    spec = spec_after()
    assert (spec["driver"]["env"], spec.get("sparkConf")) == ([{"name": "DAY", "value": "2026-01-31"}], None)
    conf = spec_after(AIRFLOW__OPENLINEAGE__SPARK_INJECT_PARENT_JOB_INFO="true")["sparkConf"]
    assert conf["spark.openlineage.parentJobName"] == "modelled.job"
    assert len(conf["spark.openlineage.parentRunId"]) == 36
    assert len(cluster.drivers(name)) == 2
