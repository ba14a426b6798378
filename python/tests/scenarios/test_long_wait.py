"""A wait in a queue that is longer than each of the task's limits, without a scheduler."""

import inspect
import json

from rig.background import deferral, event_of, meanwhile
from rig.cluster import job
from rig.platform import add_queue, until_place
from rig.process import holds, until
from rig.task import context
from sparkgate.airflow import SparkGateOperator

SECONDS = 10


def test_a_wait_outlasts_the_start_deadline_the_time_limit_and_the_heartbeat(
    monkeypatch, cluster, client, gateway, name, log, mode
):
    monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", json.dumps({"conn_type": "sparkgate", "host": gateway.url}))
    add_queue(cluster, name, paused=True)
    limits = {"startup_timeout_seconds": 2 * SECONDS, "job_timeout_seconds": 2 * SECONDS, "heartbeat_seconds": SECONDS}
    arguments = {"template_spec": job("1ms"), "job_queue": name, "random_name_suffix": False, **limits}
    task = SparkGateOperator(task_id=name, deferrable=mode == "deferred", **arguments)
    execute = inspect.unwrap(SparkGateOperator.execute)
    if task.deferrable:
        end = meanwhile(event_of, deferral(execute, task, context(name)))
    else:
        end = meanwhile(execute, task, context(name))
    until("the task to wait", lambda: log.count("is QUEUED"))
    until_place(client, name, 1)
    holds("the job to wait", lambda: client.get("default", name).reason == "WAITING_IN_QUEUE", 3 * SECONDS)
    client.resume_queue("default", name)
    end.result(180)
    assert client.wait("default", name).succeeded
