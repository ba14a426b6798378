"""A job's retries, time limit, cause and heartbeat, as a task sees them, without a scheduler."""

import threading
from typing import Any

import pytest

from rig.airflow import AIRFLOW_3
from rig.background import event_of, meanwhile
from rig.cluster import MERGE, PODS, SIMULATE, job
from rig.process import holds, until
from rig.task import context
from sparkgate import Client, Run, State
from sparkgate.airflow import SparkGateSensor, SparkJobFailed
from sparkgate.airflow.heartbeat import Heartbeat

if AIRFLOW_3:
    from airflow.sdk.exceptions import TaskDeferred
else:
    from airflow.exceptions import TaskDeferred

pytestmark = pytest.mark.usefixtures("connect")

FIXED = {"random_name_suffix": False}
SECONDS = 10
# Only the long suites wait to see a job outlive its heartbeat. The default is content with an answered beat.
PERIODS = [600, pytest.param(SECONDS, marks=pytest.mark.long)]


@pytest.fixture
def beats(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """The run's name, for each beat that the gateway has answered."""
    names, heard = [], Heartbeat._heard

    def note(heartbeat: Heartbeat, run: Run) -> Any:
        names.append(run.name)
        return heard(heartbeat, run)

    monkeypatch.setattr(Heartbeat, "_heard", note)
    return names


def outlives_its_heartbeat(client, name):
    until("the run to be seen running", lambda: client.get("default", name).state is State.RUNNING)
    holds("the job to run", lambda: client.get("default", name).state is State.RUNNING, 3 * SECONDS)


def test_a_lost_driver_is_retried_within_the_try_and_the_log_shows_it(execute, client, cluster, name, log):
    task = meanwhile(execute, template_spec=job(), job_retries=1, job_retry_delay_seconds=0, **FIXED)
    first = cluster.nth_driver(name, 1)
    until("its output", lambda: log.count("simulated"))
    cluster.lose(first)
    cluster.finish(cluster.nth_driver(name, 2))
    assert task.result(180) == name
    assert [log.count(it) for it in ("attempt 1 ended (DRIVER_LOST", "attempt 2 began", "simulated")] == [1, 1, 2]
    assert [run.job for run in client.runs("default", name)] == [f"etl.{name}"]


def test_a_try_that_attaches_late_copies_the_output_of_every_attempt(execute, client, cluster, name, log):
    execute(template_spec=job(), job_retries=2, job_retry_delay_seconds=0, wait_for_completion=False, **FIXED)
    for number in (1, 2):
        driver = cluster.nth_driver(name, number)
        until("the run to be seen running", lambda: client.get("default", name).state is State.RUNNING)
        cluster.lose(driver)
    cluster.finish(cluster.nth_driver(name, 3))
    client.wait("default", name)
    execute(try_number=2, template_spec=job(), **FIXED)
    assert (log.count("simulated"), log.count("exiting with code 0"), log.count("incomplete")) == (3, 1, 0)


def test_an_oom_killed_driver_gets_more_memory(execute, cluster, name):
    manifest = job()
    manifest["spec"]["driver"]["memory"] = "1000m"
    manifest["spec"]["driver"]["annotations"][SIMULATE + "manual"] = "true"
    options = {"job_retries": 1, "job_retry_delay_seconds": 0, "oom_memory_factor": 1.5}
    task = meanwhile(execute, template_spec=manifest, get_logs=False, **options, **FIXED)

    def end(number, phase, **how):
        until("the driver", lambda: [pod for pod in cluster.drivers(name)[number - 1 :] if "nodeName" in pod["spec"]])
        container = {"name": "spark-kubernetes-driver", "state": {"terminated": how}}
        container |= {"image": "spark:4.0.1", "imageID": "", "ready": False, "restartCount": 0}
        status = {"status": {"phase": phase, "containerStatuses": [container]}}
        cluster.api.patch(f"{PODS}/{name}-driver/status", json=status, headers=MERGE).raise_for_status()

    end(1, "Failed", exitCode=137, reason="OOMKilled")
    end(2, "Succeeded", exitCode=0, reason="Completed")
    assert task.result(180) == name
    assert cluster.application(name)["spec"]["driver"]["memory"] == "1500m"


def test_a_job_past_its_time_limit_fails_the_task(execute):
    with pytest.raises(SparkJobFailed, match=r"FAILED \(RUN_TIMEOUT\)"):
        execute(template_spec=job(), job_timeout_seconds=1)


def test_a_failure_carries_its_cause_and_hint(execute, name):
    manifest, summary = job("1ms", exit_code=1), "java.lang.OutOfMemoryError: Java heap space"
    manifest["spec"]["driver"]["annotations"]["spark.exit-exception"] = summary
    sensor = SparkGateSensor(task_id="wait", application_name=name)
    for fail in (lambda: execute(template_spec=manifest, **FIXED), lambda: sensor.poke({})):
        with pytest.raises(SparkJobFailed) as failure:
            fail()
        cause = failure.value.run.cause
        assert (cause.summary, cause.source) == (summary, "annotation")
        assert f"Cause: {summary}. Hint: {cause.hint}" in str(failure.value)


@pytest.mark.long
def test_a_job_outlives_a_blocked_log_and_an_outage(execute, connect, monkeypatch, client, cluster, gateway, name, log):
    unblocked = threading.Event()
    monkeypatch.setattr(Client, "logs", lambda *arguments, **options: unblocked.wait() and ())
    connect(host=gateway.url, extra={"heartbeat_seconds": str(SECONDS)})
    task = meanwhile(execute, template_spec=job(), **FIXED)
    driver = cluster.nth_driver(name, 1)
    assert client.get("default", name).heartbeat_seconds == SECONDS
    gateway.stop()
    try:
        holds("the task to wait", lambda: not task.done(), 2 * SECONDS + 1)
    finally:
        gateway.start()
    outlives_its_heartbeat(client, name)
    unblocked.set()
    cluster.finish(driver)
    assert task.result(180) == name
    assert (log.count("has failed"), log.count("reaches the gateway again")) == (1, 1)


def test_a_job_that_lost_its_task_is_run_again_despite_fail_on_cancel(execute, client, name, log):
    execute(template_spec=job(), wait_for_completion=False, heartbeat_seconds=SECONDS, **FIXED)
    assert log.count("unless a SparkGateSensor begins") == 1
    assert client.wait("default", name).status.startswith("CANCELLED (CALLER_GONE)")
    execute(try_number=2, template_spec=job("1ms"), fail_on_cancel=True, **FIXED)
    assert [run.state for run in client.runs("default", name)] == [State.SUCCEEDED, State.CANCELLED]


@pytest.mark.parametrize("seconds", PERIODS)
def test_a_retry_keeps_the_heartbeat_that_the_first_try_chose(execute, client, cluster, name, beats, seconds):
    execute(template_spec=job(), wait_for_completion=False, heartbeat_seconds=seconds, **FIXED)
    beats.clear()
    task = meanwhile(execute, try_number=2, template_spec=job(), heartbeat_seconds=0, **FIXED)
    driver = cluster.nth_driver(name, 1)
    until("the retry to beat", lambda: name in beats)
    if seconds == SECONDS:
        outlives_its_heartbeat(client, name)
    cluster.finish(driver)
    assert task.result(180) == name


@pytest.mark.parametrize("seconds", PERIODS)
def test_a_deferred_task_with_a_heartbeat_is_not_woken_before_the_verdict(
    execute, client, cluster, name, log, beats, seconds
):
    with pytest.raises(TaskDeferred) as deferred:
        execute(template_spec=job(), deferrable=True, logging_interval=1, heartbeat_seconds=seconds, **FIXED)
    assert (deferred.value.trigger.wake_after, deferred.value.trigger.wake_for_ui) == (None, False)
    beats.clear()
    event = meanwhile(event_of, deferred.value.trigger)
    until("the trigger to follow", lambda: log.count("is RUNNING"))
    cluster.announce_ui(name, "spark.example.com/ui")
    until("the trigger to learn of the UI", lambda: log.count("spark.example.com/ui"))
    until("the trigger to beat", lambda: name in beats)
    if seconds == SECONDS:
        outlives_its_heartbeat(client, name)
    cluster.finish(cluster.nth_driver(name, 1))
    assert event.result(180)["outcome"] == "ended"
    assert (log.count("logging_interval is ignored"), log.count("spark.example.com/ui")) == (1, 1)


@pytest.mark.long
def test_a_task_that_waits_for_a_name_does_not_keep_its_holder_alive(execute, client, name):
    client.submit("default", name, job(), key="someone else's", heartbeat_seconds=SECONDS)
    with pytest.raises(TaskDeferred) as deferred:
        execute(template_spec=job(), deferrable=True, heartbeat_seconds=SECONDS, **FIXED)
    assert meanwhile(event_of, deferred.value.trigger).result(180)["outcome"] == "ended"
    assert client.get("default", name).reason == "CALLER_GONE"


@pytest.mark.long
def test_a_sensor_that_gives_up_stops_beating(client, name):
    client.submit("default", name, job(), key="first", heartbeat_seconds=SECONDS)
    sensor = SparkGateSensor(task_id="wait", application_name=name, timeout=1, poke_interval=1)
    with pytest.raises(Exception, match="timed out"):
        sensor.execute(context("wait"))
    assert until("the verdict", lambda: (run := client.get("default", name)).final and run).reason == "CALLER_GONE"
