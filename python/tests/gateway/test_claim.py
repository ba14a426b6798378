"""The key scheme against the gateway, in orders that a scheduler cannot be made to produce."""

import json

import pytest

from rig.cluster import APPLICATIONS, job
from rig.process import until
from sparkgate import Refused, State
from sparkgate.airflow.claim import Blocked, Claim, Superseded
from sparkgate.airflow.identity import Try


def nth_try(number, generation="0", started="1"):
    return Try("prod", "etl", "load", "run", -1, started, generation, number)


@pytest.fixture
def claim(client, name):
    def claim(this_try, manifest=None, **options):
        return Claim(client, this_try, "default", name, json.dumps(manifest or job()), **options).make()

    return claim


def test_a_retry_attaches_though_the_manifest_has_changed_and_fences_off_the_old_try(claim, client, name):
    first = claim(nth_try(1)).run
    second = claim(nth_try(2), job("2h"))
    assert (second.run.run_id, len(second.warnings)) == (first.run_id, 1)
    assert client.cancel("default", name, key=first.key, fence=1).run.state is not State.STOPPING


def test_a_try_that_was_killed_before_its_submit_arrived_costs_the_next_nothing(claim, client, name):
    client.cancel("default", name, key=nth_try(1).key(0), fence=1)
    assert claim(nth_try(1)).run.state is State.CANCELLED
    assert not claim(nth_try(2)).replayed


def test_a_late_kill_between_the_look_up_and_the_submit_costs_nothing(claim, client, name):
    def late_kill(key):
        client.cancel("default", name, key=nth_try(1).key(0), fence=1)

    assert not claim(nth_try(2), announce=late_kill).replayed


def test_a_try_does_not_take_its_own_failed_job_for_an_earlier_one(claim, client, name):
    this_try, manifest = nth_try(5), json.dumps(job("1ms", exit_code=1))

    def lose_the_answer(key):
        client.submit("default", name, manifest, key=key)
        client.wait("default", name)

    assert claim(this_try, json.loads(manifest), announce=lose_the_answer).run.key == this_try.key(0)


def test_a_retry_finds_its_job_though_older_keys_have_expired(claim, client, name):
    live = client.submit("default", name, job(), key=nth_try(2).key(1)).run
    assert claim(nth_try(3)).run.run_id == live.run_id


def test_a_retry_waits_for_a_stopping_job_and_then_starts_its_own(claim, client, cluster, name):
    first = claim(nth_try(1)).run
    until("the driver", lambda: cluster.running(name))
    client.cancel("default", name, key=first.key)
    while isinstance(result := claim(nth_try(2)), Blocked):
        client.wait("default", name, run_id=result.run_id)
    assert result.run.key == nth_try(2).key(1)
    assert client.get("default", name, run_id=first.run_id).state is State.CANCELLED


def test_a_cleared_try_cannot_take_the_name_back(claim):
    claim(nth_try(2, generation="1"))
    with pytest.raises(Superseded):
        claim(nth_try(1))


def test_a_recreated_dag_run_stops_the_deleted_runs_job_whatever_its_try(claim, client, name):
    old = claim(nth_try(3)).run
    assert not claim(nth_try(1, started="2")).replayed
    assert client.wait("default", name, run_id=old.run_id).state is State.CANCELLED


def test_another_holder_is_waited_for_refused_or_replaced(claim, client, name):
    holder = client.submit("default", name, job(), key="someone else's").run
    assert claim(nth_try(2)).run_id == holder.run_id
    with pytest.raises(Refused, match="NAME_IN_USE"):
        claim(nth_try(2), if_name_in_use="fail")
    own = claim(nth_try(2), if_name_in_use="replace")
    assert (own.replayed, own.warnings) == (False, ())
    assert client.wait("default", name, run_id=holder.run_id).state is State.REPLACED
    assert client.cancel("default", name, key=own.run.key, fence=1).run.state is not State.STOPPING


def test_an_application_from_before_the_migration_is_waited_for_or_replaced(claim, client, cluster, name):
    cluster.api.post(APPLICATIONS, json=job() | {"metadata": {"name": name}}).raise_for_status()
    until("the driver", lambda: cluster.running(name))
    assert claim(nth_try(1)).run_id is None
    claim(nth_try(1), job("1ms"), if_name_in_use="replace")
    assert client.wait("default", name).succeeded
    assert (len(cluster.drivers(name)), cluster.most_at_once(name)) == (2, 1)
