"""A heartbeat ends the job of a task that is gone, and no other."""

import signal

import pytest

from rig.cluster import PODS, job
from rig.process import holds, until
from sparkgate import State


def is_live(run):
    return not run.final and run.state is not State.STOPPING


def test_the_job_of_a_last_try_whose_worker_gets_sigkill_is_cancelled(start, cluster, client, name):
    """It also runs with SPARKGATE_NODE=real."""
    task = start("beating_blocking")
    task.until_logged("simulated")
    task.signal_worker(signal.SIGKILL)
    run = until("the verdict", lambda: (run := client.get("default", name)).final and run, seconds=90)
    assert (run.state, run.reason, run.job) == (State.CANCELLED, "CALLER_GONE", "beating_blocking.job")
    assert cluster.api.get(f"{PODS}/{name}-driver").status_code == 404
    assert (task.end(), task.row()["try_number"], len(cluster.drivers(name))) == ("failed", 1, 1)


def test_a_healthy_task_outlives_three_times_its_heartbeat(start, driver, cluster, client, name, mode):
    task = start(f"beating_{mode}")
    seconds = client.get("default", name).heartbeat_seconds
    assert seconds == 20
    holds("the job to live", lambda: is_live(client.get("default", name)), 3 * seconds)
    cluster.finish(driver(1))
    assert task.end() == "success"
    assert len(cluster.drivers(name)) == 1


def test_a_job_is_kept_for_a_retry_that_comes_later_than_twice_heartbeat_seconds(start, driver, cluster, name):
    task = start("beating_retried")
    task.signal_worker(signal.SIGKILL)
    task.until_following(try_number=2)
    cluster.finish(driver(1))
    assert task.end(try_number=2) == "success"
    assert "heartbeat_seconds is raised from 10" in task.log(1)
    assert len(cluster.drivers(name)) == 1


@pytest.mark.parametrize(("kind", "seconds"), [("poke", 10), ("reschedule", 30), ("deferred", 20)])
def test_a_sensor_keeps_a_heartbeat_shorter_than_its_poke_interval(
    airflow, driver, cluster, client, name, kind, seconds
):
    run = client.submit("default", name, job(), key="first", heartbeat_seconds=seconds).run
    task = airflow.trigger(f"slow_sensor_{kind}", name=name).task()

    def has_begun():
        client.heartbeat("default", name, run_id=run.run_id)
        return f"{name} is " in task.log()

    try:
        until("the sensor", has_begun)
        holds("the job to live", lambda: is_live(client.get("default", name)), 3 * seconds)
    finally:
        cluster.finish(driver(1))
    assert task.end() == "success"
    assert ("pokes every 10 s" in task.log()) == (kind == "reschedule")
