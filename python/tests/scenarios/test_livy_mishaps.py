"""What Airflow's own LivyOperator does when its real Spark job fails, is killed, or loses its gateway.

Some of these pin down what it does badly, since the documentation warns of that.
"""

import inspect
import json
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import pytest
import tenacity
from airflow.providers.apache.livy.hooks.livy import BatchState, LivyHook
from airflow.providers.apache.livy.operators.livy import LivyOperator

from rig import livy
from rig.background import deferral, first_event
from rig.balancer import balancer
from rig.cluster import Gateway
from rig.process import until
from rig.scripted import BUSY
from rig.task import context
from sparkgate.airflow.versions import AirflowException


@pytest.fixture
def job(cluster, tmp_path, name):
    with livy.held_job(cluster, tmp_path, name) as job:
        yield job


@pytest.fixture
def begin(airflow, gateway, job):
    """Starts a DAG, and gives its task and application once the job holds and the task polls."""

    def begin(dag_id, server=gateway):
        livy.connect(airflow, "livy_default" if server is gateway else "livy_replicas", server)
        task = job.trigger(airflow, dag_id).task()
        application = job.until_held(server)
        if dag_id.endswith("deferred"):
            task.until_logged("is in state: running", source=".trigger")
        else:
            task.until_logged("Generated batch-id")
        return task, application

    return begin


@pytest.fixture
def connect_here(monkeypatch):
    """The Livy connection of this process."""

    def connect(url, **extra):
        monkeypatch.setenv("AIRFLOW_CONN_LIVY_DEFAULT", json.dumps({"conn_type": "livy", "host": url, "extra": extra}))

    return connect


@contextmanager
def down(gateway):
    gateway.stop()
    try:
        yield
    finally:
        gateway.start()


def until_a_try_has_failed(task):
    until("a try to fail", lambda: (row := task.row())["state"] == "up_for_retry" or row["try_number"] > 1)


def until_a_retry_polls(task):
    """Gives its number. From Airflow 3.3 on, a blocking retry remembers its batch, and does not submit again."""

    def polls():
        number = task.row()["try_number"]
        log = task.log(number)
        return number > 1 and ("Generated batch-id" in log or "Reconnecting to existing job" in log) and number

    return until("a retry to poll", polls)


def test_a_failing_job_fails_the_task_and_only_a_clear_runs_a_keyed_one_again(begin, job, mode):
    task, _ = begin(f"livy_keyed_once_{mode}")
    job.tell("fail")
    assert task.end(try_number=2) == "failed"
    for try_number in (1, 2):
        task.until_logged("RuntimeError: told to fail", try_number)
    task.until_logged("DRIVER_FAILED", 2)
    assert len(job.drivers()) == 1
    job.tell("succeed")
    task.clear()
    assert task.end(try_number=3) == "success"
    assert len(job.drivers()) == 2


def test_retry_args_outlast_an_outage_and_the_task_can_still_kill_its_job(begin, job, gateway, client):
    task, application = begin("livy_patient_blocking")
    with down(gateway):
        task.until_logged("Tenacity will retry")
    task.mark_failed()
    job.until_killed(client, application)
    assert (task.row()["try_number"], len(job.drivers())) == (1, 1)


def test_retry_args_outlast_an_outage_in_which_the_job_fails(begin, job, gateway):
    task, _ = begin("livy_patient_blocking")
    with down(gateway):
        task.until_logged("Tenacity will retry")
        job.tell("fail")
        until("the driver to fail", lambda: job.drivers()[0]["status"]["phase"] == "Failed")
    assert task.end() == "failed"
    task.until_logged("terminated with state: dead")
    task.until_logged("RuntimeError: told to fail")


def test_retry_args_cover_a_503_only_with_check_response(server, connect_here):
    connect_here(server.url)
    retry_args = {"stop": tenacity.stop_after_attempt(2)}
    server.answers, server.otherwise = [(503, json.dumps(BUSY))] * 2, (200, '{"state": "running"}')
    with pytest.raises(AirflowException, match="Unable to fetch batch"):
        LivyHook().get_batch_state(1, retry_args)
    assert LivyHook(extra_options={"check_response": True}).get_batch_state(1, retry_args) is BatchState.RUNNING


@pytest.mark.parametrize("dag_id", ["livy_plain_blocking", "livy_patient_deferred"])
def test_otherwise_one_missed_poll_fails_the_task_while_the_job_runs_on(begin, job, gateway, client, dag_id):
    task, application = begin(dag_id)
    with down(gateway):
        assert task.end() == "failed"
    job.tell("succeed")
    assert client.wait("default", application).succeeded


def test_with_a_key_the_retry_finds_the_job_after_an_outage(begin, job, gateway, mode):
    task, _ = begin(f"livy_keyed_{mode}")
    with down(gateway):
        until_a_try_has_failed(task)
    retry = until_a_retry_polls(task)
    job.tell("succeed")
    assert task.end(retry) == "success"
    task.until_logged(job.result, retry)
    assert len(job.drivers()) == 1


def test_without_a_key_the_retry_of_a_deferred_task_doubles_the_job(begin, job, gateway):
    task, _ = begin("livy_unkeyed_deferred")
    with down(gateway):
        until_a_try_has_failed(task)
    job.tell("succeed")
    assert task.end(try_number=2) == "success"
    assert len(job.drivers()) == 2


def test_two_replicas_that_restart_in_turn_cost_no_poll(airflow, cluster, gateway, tmp_path, name):
    with ExitStack() as stack:
        jobs = [stack.enter_context(livy.held_job(cluster, tmp_path, f"{name}-{n}")) for n in (1, 2)]
        replicas = []
        for folder in (tmp_path / "a", tmp_path / "b"):
            folder.mkdir()
            replicas.append(Gateway(folder, stack, cluster, "--livy", "--shutdown-delay", "5s"))
        # So that one of the two leads.
        stack.enter_context(down(gateway))
        service = stack.enter_context(balancer(replicas))
        livy.connect(airflow, "livy_replicas", service)
        # On SQLite, Airflow 2 has one worker. So the deferred task must leave it first, and ends last.
        deferred = jobs[1].trigger(airflow, "livy_replicas_deferred").task()
        deferred.until_logged("is in state: running", source=".trigger")
        blocking = jobs[0].trigger(airflow, "livy_replicas_blocking").task()
        for job in jobs:
            job.until_held(service)
        for replica in replicas:
            with down(replica):
                polls = deferred.log().count("Successfully fetched")
                until("another poll", lambda polls=polls: deferred.log().count("Successfully fetched") > polls)
        for job, task in zip(jobs, (blocking, deferred), strict=True):
            job.tell("succeed")
            assert task.end() == "success", task.log()
            task.until_logged(job.result)
            assert len(job.drivers()) == 1


def test_a_deferred_task_that_is_marked_failed_leaves_its_job_running(begin, job, airflow, client):
    task, application = begin("livy_plain_deferred")
    trigger = task.row()["trigger_id"]
    task.mark_failed()
    until("the trigger to go", lambda: not airflow.query("select id from trigger where id = ?", trigger))
    job.tell("succeed")
    assert client.wait("default", application).succeeded


def test_a_deferred_task_fails_when_its_batch_is_deleted(begin, job, gateway, client, connect_here):
    task, application = begin("livy_plain_deferred")
    connect_here(livy.url_of(gateway))
    assert LivyHook().delete_batch(application.removeprefix("livy-")) == {"msg": "deleted"}
    job.until_killed(client, application)
    assert task.end() == "failed"
    task.until_logged("terminated with state: killed")


def test_a_deferred_task_kills_its_job_if_its_trigger_times_out(job, gateway, client, connect_here):
    """Without a scheduler, whose own check of the same time-out may come first, and kills nothing."""
    connect_here(livy.url_of(gateway))
    arguments = {"file": livy.FILE, "args": [str(job.order)], "conf": {"sparkgate.profile": job.name}}
    task = LivyOperator(
        task_id="job", deferrable=True, polling_interval=1, execution_timeout=timedelta(milliseconds=1), **arguments
    )
    trigger = deferral(inspect.unwrap(LivyOperator.execute), task, context("job"))
    application = job.until_held(gateway)
    gateway.stop()
    gateway.start()
    with pytest.raises(AirflowException, match="timed out"):
        task.execute_complete(context("job"), first_event(trigger))
    job.until_killed(client, application)


def test_a_token_in_the_connections_extras_serves_the_task_and_its_trigger(job, cluster, tmp_path, connect_here):
    arguments = {"file": livy.FILE, "args": [str(job.order)], "conf": {"sparkgate.profile": job.name}}
    task = LivyOperator(task_id="job", deferrable=True, polling_interval=1, **arguments)
    execute = inspect.unwrap(LivyOperator.execute)
    with ExitStack() as stack:
        url = livy.url_of(Gateway(tmp_path, stack, cluster, "--livy", "--auth", "kubernetes"))
        connect_here(url)
        with pytest.raises(AirflowException, match="Status code: 401"):
            execute(task, context("job"))
        connect_here(url, Authorization=cluster.api.headers["Authorization"])
        trigger = deferral(execute, task, context("job"))
        job.tell("succeed")
        event = first_event(trigger)
    assert (event["status"], job.result in event["log_lines"]) == ("success", True)


def test_a_deferred_task_without_a_polling_interval_succeeds_whatever_its_job_does(airflow, gateway, job, client):
    livy.connect(airflow, "livy_default", gateway)
    assert job.trigger(airflow, "livy_unpolled_deferred").task().end() == "success"
    application = job.until_held(gateway)
    job.tell("fail")
    assert client.wait("default", application).reason == "DRIVER_FAILED"
