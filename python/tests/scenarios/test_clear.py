"""Clearing a task runs its job again."""

import signal

import pytest

from rig.cluster import job
from rig.process import until


def test_clearing_a_finished_task_runs_it_again(start, driver, cluster, name, mode):
    task = start(f"retried_{mode}")
    cluster.finish(driver(1))
    assert task.end() == "success"
    task.clear()
    cluster.finish(driver(2))
    assert task.end(try_number=2) == "success"
    assert len(cluster.drivers(name)) == 2


@pytest.mark.parametrize("variant", ["fixed", "fixed_retried"])
def test_clearing_a_running_task_under_a_fixed_name_runs_it_again(start, driver, cluster, client, name, variant, mode):
    task = start(f"{variant}_{mode}")
    old = client.get("default", name)
    task.clear()
    task.until_following(try_number=2)
    # The old try's kill, as it would arrive late.
    client.cancel("default", name, key=old.key, fence=1)
    cluster.finish(driver(2))
    assert task.end(try_number=2) == "success"
    assert [run.state for run in client.runs("default", name)] == ["SUCCEEDED", "CANCELLED"]
    assert [pod["metadata"]["name"] for pod in cluster.drivers(name)] == [f"{name}-driver"] * 2
    assert cluster.most_at_once(name) == 1


def test_a_trigger_that_wakes_after_the_next_try_has_started_stops_nothing(airflow, start, driver, cluster, name):
    task = start("fixed_deferred")
    triggerer = airflow.processes["triggerer"]
    triggerer.signal_family(signal.SIGSTOP)
    try:
        task.clear()
        second = driver(2)
    finally:
        triggerer.signal_family(signal.SIGCONT)
    task.until_following(try_number=2)
    cluster.finish(second)
    assert task.end(try_number=2) == "success"
    assert len(cluster.drivers(name)) == 2
    assert cluster.most_at_once(name) == 1


def test_clearing_a_sibling_does_not_change_a_running_tasks_keys(start, driver, cluster, client, name):
    task = start("siblings_deferred")
    until("the sibling's driver", lambda: cluster.running(f"other-{name}"))
    task.run.task("sibling").clear()
    until("the sibling's second driver", lambda: len(cluster.drivers(f"other-{name}")) == 2)
    cluster.finish(driver(1), exit_code=1)
    cluster.finish(driver(2))
    assert task.end(try_number=2) == "success"
    second, first = (run.key for run in client.runs("default", name))
    assert second == first.removesuffix("/0") + "/1"


def test_a_dag_run_that_is_deleted_and_made_again_runs_its_job_again(airflow, start, driver, cluster, name):
    first = start("retried_blocking", run_id=name)
    cluster.finish(driver(1))
    assert first.run.end() == "success"
    airflow.call("DELETE", first.run.path)
    second = airflow.trigger("retried_blocking", name, name=name, manifest=job("1s"))
    assert second.end() == "success"
    assert len(cluster.drivers(name)) == 2


def test_a_task_waits_for_another_holder_of_its_fixed_name(airflow, driver, cluster, client, name, mode):
    client.submit("default", name, job(), key="someone else's")
    task = airflow.trigger(f"fixed_{mode}", name=name, manifest=job("1s")).task()
    task.until_logged("is in use by run")
    until("the task to wait", lambda: task.row()["state"] == {"blocking": "running", "deferred": "deferred"}[mode])
    cluster.finish(driver(1))
    assert task.end() == "success"
    assert [run.state for run in client.runs("default", name)] == ["SUCCEEDED", "SUCCEEDED"]
    assert (len(cluster.drivers(name)), cluster.most_at_once(name)) == (2, 1)
