import pytest

from rig.cluster import job


@pytest.fixture(params=["blocking", "deferred"])
def mode(request):
    return request.param


@pytest.fixture
def start(airflow, cluster, name):
    """Starts a DAG whose job runs until it is told to finish, and gives the task once it follows that job."""

    def start(dag_id, run_id=None):
        task = airflow.trigger(dag_id, run_id, name=name, manifest=job()).task()
        task.until_following()
        return task

    yield start
    # A failed test must not keep a worker from the next.
    for driver in cluster.running(name):
        cluster.finish(driver)


@pytest.fixture
def driver(cluster, name):
    """Gives the job's nth driver, once that runs."""
    return lambda number: cluster.nth_driver(name, number)
