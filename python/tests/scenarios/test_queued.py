"""A task whose job waits in a queue."""

import pytest

from rig.platform import add_profile, add_queue, partial_job, until_place
from sparkgate import QueueEntry, State


@pytest.fixture
def task(airflow, cluster, client, name, mode):
    add_profile(cluster, name)
    add_queue(cluster, name, paused=True)
    task = airflow.trigger(f"queued_{mode}", name=name, priority=7, manifest=partial_job("1ms")).task()
    task.until_logged("is QUEUED (WAITING_IN_QUEUE)", source=".trigger" if mode == "deferred" else "")
    yield task
    client.resume_queue("default", name)


def test_a_task_keeps_its_place_through_a_restart_of_the_gateway(task, client, cluster, gateway, name):
    gateway.stop()
    gateway.start()
    run = until_place(client, name, 1)
    assert (run.profile, run.queue, cluster.drivers(name)) == (name, QueueEntry("default", name, 7, 1), [])
    client.resume_queue("default", name)
    assert task.end() == "success", task.log()
    task.until_logged(f"{name} succeeded")
    assert "[driver]" in task.log()
    assert "incomplete" not in task.log()
    assert len(cluster.drivers(name)) == 1


def test_a_task_that_is_marked_failed_leaves_the_queue(task, client, cluster, name):
    task.mark_failed()
    assert client.wait("default", name).state is State.CANCELLED
    assert cluster.drivers(name) == []
