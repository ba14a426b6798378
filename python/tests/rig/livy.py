"""A real PySpark job for Livy's clients to submit, with a profile of its own."""

from contextlib import contextmanager
from pathlib import Path

from rig.cluster import is_running
from rig.platform import add_profile
from rig.process import until
from sparkgate import Client, Refused

FILE = f"local://{Path(__file__).parents[1] / 'jobs/held.py'}"


def url_of(server):
    return f"{server.url}/livy/default"


def connect(airflow, conn_id, server):
    """Gives Airflow a Livy connection, unless it has that one."""
    body = {"connection_id": conn_id, "conn_type": "livy", "host": url_of(server)}
    response = airflow.api.post("/connections", json=body)
    assert response.is_success or response.status_code == 409, response.text


class HeldJob:
    """It holds until it is told how to end. Its profile has its name, and labels its drivers with that."""

    def __init__(self, cluster, folder, name):
        self.name = name
        self.result = f"The sum for {name} is 4950"
        self.order = folder / f"{name}.order"
        self._cluster = cluster
        # A deferred LivyOperator shows only the first 100 lines.
        conf = {"spark.test.team": name, "spark.log.level": "WARN"}
        add_profile(cluster, name, {"sparkConf": conf, "driver": {"labels": {"test": name}}})

    def trigger(self, airflow, dag_id):
        return airflow.trigger(dag_id, name=self.name, file=FILE, order=str(self.order))

    def tell(self, end):
        draft = self.order.with_suffix(".draft")
        draft.write_text(end)
        draft.replace(self.order)

    def drivers(self):
        """All that it has ever had."""
        return [pod for pod in self._cluster.drivers("livy-") if pod["metadata"]["labels"].get("test") == self.name]

    def until_held(self, server):
        """Gives its application's name once Spark has worked out the sum."""
        driver = until("the driver to run", lambda: next(filter(is_running, self.drivers()), None))
        application = driver["metadata"]["name"].removesuffix("-driver")

        def has_result(client):
            try:
                return self.result in "".join(chunk.text for chunk in client.logs("default", application))
            except Refused:
                return False

        with Client(server.url) as client:
            until("the job's result", lambda: has_result(client))
        return application

    def until_killed(self, client, application):
        assert client.wait("default", application).status.startswith("CANCELLED (CANCEL_REQUESTED)")
        until("the driver to go", lambda: not self._cluster.running(application))


@contextmanager
def held_job(cluster, folder, name):
    job = HeldJob(cluster, folder, name)
    try:
        yield job
    finally:
        # A failed test must not leave Spark running, nor keep a worker from the next.
        job.tell("succeed")
