"""A worker dies in mid-job."""

import signal
import time

import pytest

from rig.process import until


def test_the_retry_attaches_to_the_same_driver(start, driver, cluster, name):
    task = start("retried_blocking")
    task.signal_worker(signal.SIGKILL)
    task.until_following(try_number=2)
    cluster.finish(driver(1))
    assert task.end(try_number=2) == "success"
    assert "Found run" in task.log(2)
    assert len(cluster.drivers(name)) == 1


@pytest.fixture
def ends_unwatched(start, driver, cluster, client):
    """Kills the worker, and holds the retry back until the job has ended."""

    def ends_unwatched(exit_code):
        task = start("retried_blocking")
        task.run.pause(True)
        try:
            task.signal_worker(signal.SIGKILL)
            pod = driver(1)
            cluster.finish(pod, exit_code)
            client.wait("default", pod["metadata"]["name"].removesuffix("-driver"))
            assert task.log(2) == ""
        finally:
            task.run.pause(False)
        return task

    return ends_unwatched


def test_a_job_that_succeeded_meanwhile_is_not_run_again(ends_unwatched, cluster, name):
    task = ends_unwatched(exit_code=0)
    assert task.end(try_number=2) == "success"
    assert "simulated" in task.log(2)
    assert len(cluster.drivers(name)) == 1


def test_a_job_that_failed_meanwhile_is_run_again(ends_unwatched, driver, cluster, name):
    task = ends_unwatched(exit_code=1)
    cluster.finish(driver(2))
    assert task.end(try_number=2) == "success"
    assert task.row()["try_number"] == 2
    assert len(cluster.drivers(name)) == 2


def test_each_retry_of_a_failing_job_runs_it_once(start, driver, cluster, name, mode):
    task = start(f"retried_{mode}")
    for number in (1, 2, 3):
        task.until_following(number)
        cluster.finish(driver(number), exit_code=1)
    assert task.end(try_number=3) == "failed"
    assert len(cluster.drivers(name)) == 3


def test_an_evicted_workers_job_is_kept_for_the_retry(start, driver, cluster, name):
    task = start("evicted")
    task.signal_worker(signal.SIGTERM)
    task.until_following(try_number=2)
    assert "SIGTERM" in task.log(1)
    cancel_due = time.monotonic() + 30
    until("the first try's cancel to be overdue", lambda: time.monotonic() > cancel_due)
    cluster.finish(driver(1))
    assert task.end(try_number=2) == "success"
    assert len(cluster.drivers(name)) == 1


def test_an_evicted_workers_job_is_cancelled_if_no_retry_comes(start, driver, client):
    task = start("evicted")
    application = driver(1)["metadata"]["name"].removesuffix("-driver")
    task.run.pause(True)
    try:
        task.signal_worker(signal.SIGTERM)
        until("the cancel", lambda: client.get("default", application).state == "CANCELLED")
        task.mark_failed()
    finally:
        task.run.pause(False)


def test_the_retry_attaches_though_the_name_has_the_try_number(start, driver, cluster, name):
    task = start("renamed")
    task.signal_worker(signal.SIGKILL)
    task.until_following(try_number=2)
    cluster.finish(driver(1), exit_code=1)
    cluster.finish(driver(2))
    assert task.end(try_number=3) == "success"
    assert [pod["metadata"]["name"][: len(name) + 2] for pod in cluster.drivers(name)] == [f"{name}-1", f"{name}-3"]
    assert cluster.most_at_once(name) == 1
