"""PyPI's `livy` client, unchanged, with real Spark."""

import threading

import pytest
import requests
from livy import LivyBatch, SessionState
from livy.client import LivyClient
from urllib3 import Retry

from rig import livy
from rig.background import meanwhile
from rig.platform import add_queue
from rig.process import until


@pytest.fixture
def job(cluster, tmp_path, name):
    with livy.held_job(cluster, tmp_path, name) as job:
        yield job


@pytest.fixture
def create(gateway, job):
    def create(key=None, **options):
        conf = {"sparkgate.profile": job.name} | ({"sparkgate.key": key} if key else {})
        return LivyBatch.create(livy.url_of(gateway), livy.FILE, args=[str(job.order)], spark_conf=conf, **options)

    return create


def whole_log(batch):
    return "\n".join(batch.log(0, 10_000))


def test_a_job_waits_in_its_queue_runs_through_its_profile_and_is_listed(create, job, cluster, client, gateway, name):
    add_queue(cluster, name, paused=True)
    batch = create(queue=name, name=name, driver_memory="512m", num_executors=1)
    assert batch.state is SessionState.NOT_STARTED
    listing = LivyClient(livy.url_of(gateway))
    until("the batch to be listed", lambda: batch.batch_id in [it.batch_id for it in listing.list_batches()])
    client.resume_queue("default", name)
    until("the result", lambda: job.result in whole_log(batch))
    until("the batch to run", lambda: batch.state is SessionState.RUNNING)
    job.tell("succeed")
    assert batch.wait() is SessionState.SUCCESS
    lines = batch.log(0, 10_000)
    assert job.result in lines
    assert batch.log(lines.index(job.result), 1) == [job.result]
    assert batch.log() == lines[-100:]


def test_a_job_that_fails_while_the_gateway_is_down_is_dead_afterwards(create, job, gateway):
    batch = create()
    job.until_held(gateway)
    gateway.stop()
    try:
        with pytest.raises(requests.ConnectionError):
            batch.wait()
        job.tell("fail")
        until("the driver to fail", lambda: job.drivers()[0]["status"]["phase"] == "Failed")
    finally:
        gateway.start()
    assert batch.wait() is SessionState.DEAD
    assert "RuntimeError: told to fail" in whole_log(batch)
    assert "DRIVER_FAILED" in batch.log()[-1]


def test_a_job_is_killed_after_a_restart_and_its_log_stays(create, job, gateway, client):
    batch = create()
    application = job.until_held(gateway)
    gateway.stop()
    gateway.start()
    batch.kill()
    assert batch.wait() is SessionState.KILLED
    job.until_killed(client, application)
    until("the archived log", lambda: job.result in whole_log(batch))


def test_a_session_with_retries_and_a_key_outlast_an_outage_with_one_job(create, job, gateway):
    retried = threading.Event()

    class Noticed(Retry):
        def sleep(self, response=None):
            retried.set()
            super().sleep(response)

    retry = Noticed(total=300, backoff_factor=0.1, backoff_max=1, status_forcelist=[429, 503], allowed_methods=None)
    session = requests.Session()
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))

    def across_an_outage(call, **options):
        gateway.stop()
        try:
            retried.clear()
            outcome = meanwhile(call, **options)
            until("the call to be tried again", retried.is_set)
        finally:
            gateway.start()
        return outcome

    batch = across_an_outage(create, key=job.name, requests_session=session).result(180)
    assert create(key=job.name).batch_id == batch.batch_id
    job.until_held(gateway)
    end = across_an_outage(batch.wait)
    job.tell("succeed")
    assert end.result(180) is SessionState.SUCCESS
    assert job.result in whole_log(batch)
    assert len(job.drivers()) == 1


def test_a_setting_of_yarns_is_refused_and_an_unknown_batch_is_none(gateway, job):
    client = LivyClient(livy.url_of(gateway))
    with pytest.raises(requests.HTTPError) as refusal:
        client.create_batch(livy.FILE, spark_conf={"sparkgate.profile": job.name, "spark.yarn.queue": "etl"})
    assert (refusal.value.response.status_code, "spark.yarn.queue" in refusal.value.response.text) == (400, True)
    assert client.get_batch(1) is None
