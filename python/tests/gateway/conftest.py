import inspect
import json
from contextlib import ExitStack
from functools import partial

import pytest

from rig.clients import CLIENTS
from rig.cluster import Gateway
from rig.task import context
from sparkgate.airflow import SparkGateOperator


@pytest.fixture
def public_gateway(tmp_path, cluster, gateway):
    """A second replica, which knows its public address and those of the Spark UIs."""
    options = ["--public-url", "https://data.example/spark", "--ui-url", "https://ui.example/{name}"]
    with ExitStack() as stack:
        yield Gateway(tmp_path, stack, cluster, *options, "--history-url", "https://history.example/{runId}")


@pytest.fixture(params=CLIENTS)
def ask(request, gateway):
    """Calls a method of one of the clients, and gives its answer or the list of its items."""
    return partial(CLIENTS[request.param], url=gateway.url)


@pytest.fixture
def connect(monkeypatch, gateway):
    def connect(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", json.dumps({"conn_type": "sparkgate", **fields}))

    connect(host=gateway.url)
    return connect


@pytest.fixture
def execute(connect, name):
    def execute(try_number=1, max_tries=0, **arguments):
        task = SparkGateOperator(task_id=name, **arguments)
        # Airflow 2's wrapper around `execute` works only in the thread that imported it.
        return inspect.unwrap(SparkGateOperator.execute)(task, context(name, try_number, max_tries))["metadata"]["name"]

    return execute
