"""Profiles and queues through both clients."""

import pytest

from rig.cluster import job
from rig.platform import KUBEFLOW, RUNTIME, add_profile, add_queue, partial_job, until_place
from rig.process import until
from sparkgate import Client, Overloaded, ProfileChange, QueueEntry, Refused, State


def test_a_profile_completes_a_manifest_and_each_answer_says_how(ask, cluster, name):
    add_profile(cluster, name, overrides={"imagePullPolicy": "Never"}, limits={"executors": 2})
    manifest = partial_job("1ms")
    manifest["spec"]["imagePullPolicy"] = "Always"
    changes = {
        ProfileChange(f"default/{name}", "spec.image", '"spark:4.0.1"', overrides=False),
        ProfileChange(f"default/{name}", "spec.sparkVersion", '"4.0.1"', overrides=False),
        ProfileChange(f"default/{name}", "spec.imagePullPolicy", '"Never"', overrides=True),
    }
    tried = ask("dry_run", "default", name, manifest, profile=name)
    assert (set(tried.profile_changes), tried.manifest["spec"]["image"]) == (changes, RUNTIME["image"])
    result = ask("submit", "default", name, manifest, key="first", profile=name)
    assert (set(result.profile_changes), result.run.profile, result.run.queue) == (changes, name, None)
    assert set(ask("manifest", "default", name, run_id=result.run.run_id).profile_changes) == changes

    manifest["spec"]["executor"]["instances"] = 3
    with pytest.raises(Refused, match=rf"REJECTED: .*{name}"):
        ask("replace", "default", name, manifest, key="second", profile=name)


def test_a_schedule_takes_a_profile(ask, cluster, name):
    add_profile(cluster, name)
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "template": partial_job()["spec"]}
    schedule = KUBEFLOW | {"kind": "ScheduledSparkApplication", "spec": spec}
    tried = ask("dry_run_schedule", "default", name, schedule, profile=name)
    assert tried.manifest["spec"]["template"]["image"] == RUNTIME["image"]
    applied = ask("apply_schedule", "default", name, schedule, key="first", profile=name)
    assert applied.profile_changes == tried.profile_changes != ()
    ask("delete_schedule", "default", name)


def test_runs_wait_by_priority_in_a_paused_queue_until_it_is_resumed(ask, client, cluster, name):
    add_queue(cluster, name, maxRunning=1, maxQueued=5)

    def listed(**fields):
        def matches():
            (queue,) = (queue for queue in ask("queues", "default") if queue.name == name)
            return all(getattr(queue, field) == value for field, value in fields.items()) and queue

        return until(f"the queue to have {fields}", matches)

    assert ask("pause_queue", "default", name).paused
    listed(paused=True)
    low, high = f"{name}-low", f"{name}-high"
    ask("submit", "default", low, job(), key="first", queue=name, priority=-1)
    ask("replace", "default", high, job(), key="first", queue=name, priority=3)
    assert until_place(client, low, 2).queue == QueueEntry("default", name, -1, 2)
    assert until_place(client, high, 1).status.startswith("QUEUED (WAITING_IN_QUEUE)")
    queue = listed(queued=2, running=0, starting=0)
    assert (queue.max_running, queue.max_starting, queue.max_queued, queue.shared) == (1, None, 5, True)
    assert queue.waiting_since
    assert name in [queue.name for queue in ask("queues")]

    assert not ask("resume_queue", "default", name).paused
    until_place(client, low, 1)
    until_place(client, high, None)
    listed(queued=1, running=1)
    for application in (low, high):
        client.cancel("default", application, key="first")
    assert client.wait("default", low).state is State.CANCELLED
    assert cluster.drivers(low) == []


def test_a_full_queue_is_told_from_an_outage_and_still_replays(client, cluster, gateway, name):
    add_queue(cluster, name, paused=True, maxQueued=1)
    client.submit("default", name, job(), key="first", queue=name)
    until("the queue to be full", lambda: [it for it in client.queues() if (it.name, it.queued) == (name, 1)])
    with Client(gateway.url, retry_seconds=0) as impatient:
        with pytest.raises(Overloaded, match=rf"no room at .*{name}"):
            impatient.submit("default", f"{name}-more", job(), key="first", queue=name)
        assert impatient.submit("default", name, job(), key="first", queue=name).replayed
    client.cancel("default", name, key="first")


def test_what_does_not_exist_is_refused(ask, name):
    for option in ("profile", "queue"):
        with pytest.raises(Refused, match=rf"REJECTED: .*{name}"):
            ask("submit", "default", name, job(), key="first", **{option: name})
    with pytest.raises(Refused, match="NOT_FOUND"):
        ask("pause_queue", "default", name)
