"""The key scheme against the gateway, in orders that a scheduler cannot be made to produce."""

import hashlib
import json

import httpx
import pytest

from rig.cluster import APPLICATIONS, job
from rig.process import until
from sparkgate import Refused, State
from sparkgate.airflow.claim import Blocked, Claim, Superseded
from sparkgate.airflow.identity import Try


@pytest.fixture
def nth_try(name):
    def nth_try(number, generation="0", started="1"):
        return Try("prod", "etl", "load", name, -1, started, generation, number)

    return nth_try


@pytest.fixture
def claim(client, name):
    def claim(this_try, manifest=None, suffix="", **options):
        return Claim(client, this_try, "default", name + suffix, json.dumps(manifest or job()), **options).make()

    return claim


def test_a_retry_attaches_though_the_manifest_has_changed_and_fences_off_the_old_try(claim, nth_try, client, name):
    first = claim(nth_try(1)).run
    second = claim(nth_try(2), job("2h"))
    assert (second.run.run_id, len(second.warnings)) == (first.run_id, 1)
    assert client.cancel("default", name, key=first.key, fence=1).run.state is not State.STOPPING


def test_a_try_that_was_killed_before_its_submit_arrived_costs_the_next_nothing(claim, nth_try, client, name):
    client.cancel("default", name, key=nth_try(1).key(0), fence=1)
    assert claim(nth_try(1)).run.state is State.CANCELLED
    assert not claim(nth_try(2)).replayed


def test_a_late_kill_between_the_look_up_and_the_submit_costs_nothing(claim, nth_try, client, name):
    def late_kill(key):
        client.cancel("default", name, key=nth_try(1).key(0), fence=1)

    assert not claim(nth_try(2), announce=late_kill).replayed


def test_a_try_does_not_take_its_own_failed_job_for_an_earlier_one(claim, nth_try, client, name):
    this_try, manifest = nth_try(5), json.dumps(job("1ms", exit_code=1))

    def lose_the_answer(key):
        client.submit("default", name, manifest, key=key)
        client.wait("default", name)

    assert claim(this_try, json.loads(manifest), announce=lose_the_answer).run.key == this_try.key(0)


def test_a_retry_finds_its_job_though_older_keys_have_expired(claim, nth_try, client, name):
    live = client.submit("default", name, job(), key=nth_try(2).key(1)).run
    assert claim(nth_try(3)).run.run_id == live.run_id


def test_a_retry_waits_for_a_stopping_job_and_then_starts_its_own(claim, nth_try, client, cluster, name):
    first = claim(nth_try(1)).run
    until("the driver", lambda: cluster.running(name))
    client.cancel("default", name, key=first.key)
    while isinstance(result := claim(nth_try(2)), Blocked):
        client.wait("default", name, run_id=result.run_id)
    assert result.run.key == nth_try(2).key(1)
    assert client.get("default", name, run_id=first.run_id).state is State.CANCELLED


def test_a_cleared_try_cannot_take_the_name_back(claim, nth_try):
    claim(nth_try(2, generation="1"))
    with pytest.raises(Superseded):
        claim(nth_try(1))


def test_a_recreated_dag_run_stops_the_deleted_runs_job_whatever_its_try(claim, nth_try, client, name):
    old = claim(nth_try(3)).run
    assert not claim(nth_try(1, started="2")).replayed
    assert client.wait("default", name, run_id=old.run_id).state is State.CANCELLED


def test_another_holder_is_waited_for_refused_or_replaced(claim, nth_try, client, name):
    holder = client.submit("default", name, job(), key="someone else's").run
    assert claim(nth_try(2)).run_id == holder.run_id
    with pytest.raises(Refused, match="NAME_IN_USE"):
        claim(nth_try(2), if_name_in_use="fail")
    own = claim(nth_try(2), if_name_in_use="replace")
    assert (own.replayed, own.warnings) == (False, ())
    assert client.wait("default", name, run_id=holder.run_id).state is State.REPLACED
    assert client.cancel("default", name, key=own.run.key, fence=1).run.state is not State.STOPPING


def test_an_application_from_before_the_migration_is_waited_for_or_replaced(claim, nth_try, client, cluster, name):
    cluster.api.post(APPLICATIONS, json=job() | {"metadata": {"name": name}}).raise_for_status()
    until("the driver", lambda: cluster.running(name))
    assert claim(nth_try(1)).run_id is None
    claim(nth_try(1), job("1ms"), if_name_in_use="replace")
    assert client.wait("default", name).succeeded
    assert (len(cluster.drivers(name)), cluster.most_at_once(name)) == (2, 1)


@pytest.fixture
def settle(claim, client, name):
    """Claims as the operator does, under a name that ends in the try's number."""

    def settle(this_try, **options):
        while isinstance(result := claim(this_try, suffix=f"-{this_try.number}", **options), Blocked):
            stopping = next(run for run in client.list("default") if run.run_id == result.run_id)
            client.wait("default", stopping.name, run_id=stopping.run_id)
        return result.run

    return settle


def test_a_retry_under_another_name_attaches_and_fences_off_the_old_try(settle, nth_try, client):
    first = settle(nth_try(1))
    assert settle(nth_try(2)).run_id == first.run_id
    assert client.cancel("default", first.name, key=first.key, fence=1).run.state is not State.STOPPING


def test_a_success_is_found_though_another_job_has_used_its_name_since(settle, nth_try, client):
    first = settle(nth_try(1), manifest=job("1ms"))
    client.wait("default", first.name)
    client.submit("default", first.name, job("1ms"), key="someone else's")
    client.wait("default", first.name)
    assert settle(nth_try(2)).run_id == first.run_id


def test_a_clear_under_another_name_stops_the_old_job_first(settle, nth_try, cluster, name):
    settle(nth_try(1))
    until("the driver", lambda: cluster.running(name))
    assert settle(nth_try(2, generation="1")).name == f"{name}-2"
    until("the second driver", lambda: cluster.running(f"{name}-2"))
    assert cluster.most_at_once(name) == 1
    with pytest.raises(Superseded):
        settle(nth_try(1))


def test_of_the_jobs_that_the_first_release_doubled_one_is_followed_and_one_stopped(settle, nth_try, client, name):
    # That release's key, and nothing else that tells of the task.
    task = hashlib.sha256(json.dumps(["prod", "etl", "load", name, -1]).encode()).hexdigest()[:32]
    old = [client.submit("default", f"{name}-{n}", job(), key=f"airflow/{task}/1/0/0", fence=n).run for n in (1, 2)]
    followed = settle(nth_try(3))
    assert [client.get("default", run.name).final for run in old] == [run.run_id != followed.run_id for run in old]
    assert followed.name in (old[0].name, old[1].name)


def test_a_gateway_that_does_not_know_key_prefix_is_searched_in_full(settle, nth_try, client):
    def misspell(request):
        request.url = httpx.URL(str(request.url).replace("keyPrefix", "unknown"))

    client._http.event_hooks["request"] = [misspell]
    assert settle(nth_try(1)).run_id == settle(nth_try(2)).run_id


@pytest.mark.parametrize("if_name_in_use", ["wait", "replace"])
def test_a_gateway_that_does_not_know_job_gets_the_task_without_it(claim, nth_try, client, name, if_name_in_use):
    def misspell(request):
        request.url = httpx.URL(str(request.url).replace("job=", "unknown="))

    if if_name_in_use == "replace":
        client.submit("default", name, job(), key="someone else's")
    client._http.event_hooks["request"] = [misspell]
    assert claim(nth_try(1), if_name_in_use=if_name_in_use, options={"retries": None}).run.job == name


def test_a_job_that_replaces_another_has_the_tasks_options(claim, nth_try, client, name):
    client.submit("default", name, job(), key="someone else's")
    run = claim(nth_try(1), if_name_in_use="replace", options={"heartbeat_seconds": 600}).run
    assert (run.job, run.heartbeat_seconds) == ("etl.load", 600)


def test_the_longest_ids_that_airflow_allows_make_a_job(claim, name):
    assert len(claim(Try("prod", "é" * 250, "数" * 250, name, -1, "1", "0", 1)).run.job) == 501


def test_another_airflows_job_under_another_name_is_left_alone(claim, nth_try, client):
    theirs, warnings = claim(nth_try(1), suffix="-staging").run, []
    assert not claim(nth_try(1, started="2"), warn=warnings.append).replayed
    assert (len(warnings), client.get("default", theirs.name).reason == "CANCEL_REQUESTED") == (1, False)
