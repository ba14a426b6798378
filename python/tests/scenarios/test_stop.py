"""What stops a job, and what must not."""

from rig.cluster import is_running, job
from rig.process import until


def assert_cancelled(client, cluster, name, why):
    until("the verdict", lambda: client.get("default", name).final, seconds=60)
    run = client.get("default", name)
    assert run.state == "CANCELLED"
    assert run.message.startswith(why)
    until("the driver to stop", lambda: not any(map(is_running, cluster.drivers(name))))
    assert len(cluster.drivers(name)) == 1


def test_marking_a_task_failed_cancels_its_job_though_retries_are_left(start, cluster, client, name, mode):
    start(f"fixed_retried_{mode}").mark_failed()
    assert_cancelled(client, cluster, name, "its Airflow task was stopped")


def test_marking_a_sensor_failed_cancels_the_job_if_asked(start, cluster, client, name, mode):
    client.submit("default", name, job(), key="first")
    start(f"sensor_{mode}").mark_failed()
    assert_cancelled(client, cluster, name, "its Airflow task was stopped")


def test_a_sensor_fails_with_its_own_run_and_ignores_the_successor(start, client, name, mode):
    client.submit("default", name, job(), key="first")
    task = start(f"sensor_{mode}")
    client.replace("default", name, job("1ms"), key="second")
    assert task.end() == "failed"
    assert "ended REPLACED" in task.log()


def test_an_execution_timeout_cancels_the_job(start, cluster, client, name, mode):
    assert start(f"timed_{mode}").end() == "failed"
    assert_cancelled(client, cluster, name, "its Airflow task")


def test_restarting_the_triggerer_leaves_the_job_alone(airflow, start, driver, cluster, name):
    task = start("fixed_deferred")
    airflow.processes["triggerer"].stop()
    airflow.start("triggerer", "--skip-serve-logs")
    until("the new triggerer to take over", lambda: task.log(source=".trigger").count("is RUNNING") == 2)
    cluster.finish(driver(1))
    assert task.end() == "success"
    assert len(cluster.drivers(name)) == 1


def test_restarting_the_gateway_leaves_the_job_alone(gateway, start, driver, cluster, name, mode):
    task = start(f"fixed_{mode}")
    gateway.stop()
    gateway.start()
    cluster.finish(driver(1))
    assert task.end() == "success"
    assert task.log().count("simulated") == 1
    assert len(cluster.drivers(name)) == 1


def test_a_cancel_by_on_call_fails_the_task_for_good_if_asked(start, cluster, client, name):
    task = start("cancellable")
    client.cancel("default", name, run_id=client.get("default", name).run_id)
    assert (task.end(), task.row()["try_number"]) == ("failed", 1)
    task.until_logged("The callback saw the run as CANCELLED")
    assert len(cluster.drivers(name)) == 1
