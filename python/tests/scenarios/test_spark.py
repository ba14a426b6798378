"""The example DAGs, with real Spark."""

import re

from rig.process import until


def drivers_of(cluster, task):
    return cluster.drivers(task.xcom("pod_name").removesuffix("-driver"))


def last_phases(cluster, task):
    """A pod's phase follows its container's exit, which is enough for a verdict."""

    def ended():
        phases = [pod["status"]["phase"] for pod in drivers_of(cluster, task)]
        return {*phases} <= {"Succeeded", "Failed"} and phases

    return until("the driver's pod to end", ended)


def test_a_pyspark_jobs_result_is_in_the_task_log(airflow, cluster):
    before = len(cluster.drivers("spark-pi"))
    run = airflow.trigger("spark_pi")
    for task in (run.task("blocking"), run.task("deferred")):
        assert task.end() == "success", task.log()
        # A task's state can be stored before its last lines are written.
        task.until_logged(f"{task.xcom('pod_name').removesuffix('-driver')} succeeded")
        assert len(re.findall(r"\[driver\] Pi is roughly 3\.\d", task.log())) == 1
        assert re.search(r"PENDING \(ACCEPTED\).*STARTING.*RUNNING.*SUCCEEDED", task.log(), re.DOTALL)
        assert last_phases(cluster, task) == ["Succeeded"]
        assert task.xcom("pod_namespace") == "default"
    run.task("deferred").until_logged("is SUCCEEDED", source=".trigger")
    assert len(cluster.drivers("spark-pi")) == before + 2


def test_a_failing_job_fails_the_task_with_the_cause(airflow, cluster):
    before = len(cluster.drivers("spark-pi"))
    run = airflow.trigger("spark_pi", partitions="many")
    for task in (run.task("blocking"), run.task("deferred")):
        assert task.end() == "failed"
        task.until_logged("ended FAILED")
        assert re.search(r"ended FAILED \(DRIVER_FAILED\): .*\b1\b", task.log())
        assert "Cause: ValueError: invalid literal for int()" in task.log()
        assert "[driver] ValueError: invalid literal for int()" in task.log()
        assert last_phases(cluster, task) == ["Failed"]
    assert len(cluster.drivers("spark-pi")) == before + 2


def test_a_sensor_waits_for_the_job_that_another_task_submitted(airflow, cluster):
    before = len(cluster.drivers("spark-pi"))
    run = airflow.trigger("submit_then_wait")
    assert run.end() == "success", run.task("wait").log()
    assert "Pi is roughly" not in run.task("submit").log()
    run.task("wait").until_logged("[driver] Pi is roughly 3.")
    assert len(cluster.drivers("spark-pi")) == before + 1


def test_airflow_knows_the_connection_type(airflow):
    assert "sparkgate.airflow.hook.SparkGateHook" in airflow.cli("providers", "hooks", "--output", "json")


def test_airflow_listens_on_loopback_only(airflow):
    assert set().union(*(process.listens_on() for process in airflow.processes.values())) == {"127.0.0.1"}
