"""A task with a profile or a queue, without a scheduler."""

import pytest
import yaml

from rig.background import deferral, event_of, meanwhile
from rig.cluster import SLOTS, job
from rig.platform import RUNTIME, add_profile, add_queue, edit_queue, partial_job, until_place
from rig.process import until
from sparkgate import Overloaded, QueueEntry, Refused
from sparkgate.airflow import SparkGateHook, SparkJobFailed, queue_place

FIXED = {"random_name_suffix": False}


@pytest.fixture
def paused(cluster, name, monkeypatch):
    """A paused queue with the test's name, whose tasks log their place often."""
    monkeypatch.setattr(queue_place, "EVERY_SECONDS", 0.1)
    add_queue(cluster, name, paused=True)


def test_nothing_that_a_task_adds_displaces_what_its_profile_gives(execute, cluster, name, log):
    pod = {"labels": {"team": "data"}, "env": [{"name": "TOKEN", "value": "hidden"}], "serviceAccount": "default"}
    add_profile(cluster, name, {"driver": pod}, run={"startTimeoutSeconds": 7200, "ttlSeconds": 900, "retries": 3})
    # SparkKubernetesOperator's format, with the blanks that its template has.
    manifest = {"spark": partial_job(), "kubernetes": {"env_vars": [], "node_selector": {}}}
    manifest["spark"]["spec"] |= {"image": None}
    execute(template_spec=manifest, job_profile=name, add_task_context=True, wait_for_completion=False, **FIXED)
    driver = cluster.nth_driver(name, 1)
    spec = cluster.application(name)["spec"]
    assert spec.items() >= RUNTIME.items()
    assert spec["driver"]["labels"].items() >= {"team": "data", "dag_id": "etl"}.items()
    assert {variable["name"] for variable in spec["driver"]["env"]} == {"TOKEN", "SPARK_APPLICATION_NAME"}
    (stored,) = cluster.api.get(f"{SLOTS}/{name}").json()["spec"]["runs"]
    assert (stored["request"]["ttlSeconds"], stored["request"]["startTimeoutSeconds"]) == (900, 7200)
    assert (log.count(f"The profile default/{name} set"), log.count("spec.image"), log.count("hidden")) == (1, 1, 0)
    cluster.finish(driver)


def test_a_fault_in_a_partial_manifest_has_the_authors_line(execute, cluster, name):
    add_profile(cluster, name)
    text = "# one\n# two\n" + yaml.safe_dump(partial_job()).replace("instances: 1", "instances: many")
    line = text.splitlines().index("    instances: many") + 1
    with pytest.raises(Refused, match=rf"instances \(line {line}\)"):
        execute(application_file=text, job_profile=name)


def test_the_connection_gives_options_and_a_retry_keeps_its_place(execute, connect, client, cluster, gateway, name):
    add_profile(cluster, name)
    add_queue(cluster, name, paused=True)
    connect(host=gateway.url, extra={"job_profile": name, "job_queue": name, "job_priority": "-2"})
    arguments = {"template_spec": partial_job(), "wait_for_completion": False, **FIXED}
    execute(**arguments)
    first = until_place(client, name, 1)
    assert (first.profile, first.queue) == (name, QueueEntry("default", name, -2, 1))
    client.submit("default", f"{name}-later", job(), key="first", queue=name, priority=-2)
    until_place(client, f"{name}-later", 2)
    execute(try_number=2, job_priority=-5, **arguments)
    assert until_place(client, name, 1).run_id == first.run_id


@pytest.mark.usefixtures("paused")
def test_a_waiting_task_logs_its_place_as_that_changes_and_then_all_output(execute, client, name, log):
    task = meanwhile(execute, template_spec=job("1ms"), job_queue=name, **FIXED)
    until("the task to wait", lambda: log.count("is QUEUED (WAITING_IN_QUEUE)"))
    client.submit("default", f"{name}-urgent", job("1ms"), key="first", queue=name, priority=1)
    second = until_place(client, name, 2)
    until("the new place in the log", lambda: log.count(f"is still {second.status}"))
    client.resume_queue("default", name)
    assert task.result(180) == name
    assert (log.count("simulated"), log.count("incomplete")) == (1, 0)


@pytest.mark.usefixtures("paused")
def test_a_deferred_task_takes_no_worker_while_it_waits(execute, client, name, log):
    trigger = deferral(execute, template_spec=job(), job_queue=name, deferrable=True, logging_interval=0.1, **FIXED)
    until_place(client, name, 1)
    event = meanwhile(event_of, trigger)
    until("ten intervals to pass", lambda: log.count("is still QUEUED") >= 10 or event.done())
    assert not event.done()
    client.resume_queue("default", name)
    assert event.result(180)["outcome"] == "progress"
    client.cancel("default", name, run_id=trigger.run_id)


@pytest.mark.usefixtures("paused")
def test_a_job_that_is_cancelled_in_its_queue_fails_the_task_without_a_warning(execute, client, name, log):
    task = meanwhile(execute, template_spec=job(), job_queue=name, **FIXED)
    until("the task to wait", lambda: log.count("is QUEUED (WAITING_IN_QUEUE)"))
    client.cancel("default", name, run_id=client.get("default", name).run_id)
    with pytest.raises(SparkJobFailed, match="ended CANCELLED"):
        task.result(180)
    assert (log.count("There is no output"), log.count("incomplete")) == (1, 0)


def test_a_task_waits_for_room_in_a_full_queue_for_retry_seconds(
    execute, connect, monkeypatch, client, cluster, gateway, name, log
):
    monkeypatch.setattr(SparkGateHook, "log", log)
    add_queue(cluster, name, paused=True, maxQueued=1)
    client.submit("default", f"{name}-ahead", job(), key="first", queue=name)
    until("the queue to be full", lambda: [it for it in client.queues() if (it.name, it.queued) == (name, 1)])
    arguments = {"template_spec": job(), "job_queue": name, "wait_for_completion": False, **FIXED}
    connect(host=gateway.url, extra={"retry_seconds": 0})
    with pytest.raises(Overloaded, match=name):
        execute(**arguments)

    connect(host=gateway.url)
    retry = meanwhile(execute, try_number=2, **arguments)
    until("the wait to be logged", lambda: log.count("Waiting: no room at"))
    edit_queue(cluster, name, maxQueued=2)
    assert retry.result(180) == name
    until_place(client, name, 2)
