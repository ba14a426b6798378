import os
import secrets
import tempfile
from contextlib import ExitStack

import pytest

from rig.airflow import Airflow
from rig.cluster import Cluster, Gateway
from rig.scripted import scripted
from rig.task import Log
from sparkgate import Client

# Importing Airflow writes to its home, which must not be the developer's.
HOME = tempfile.TemporaryDirectory(prefix="sparkgate-airflow-")
os.environ["AIRFLOW_HOME"] = HOME.name


@pytest.fixture(scope="session")
def cleanup():
    with HOME, ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, cleanup):
    """With SPARKGATE_NODE=real, a kubelet runs the pods. A test then cannot make a driver `finish`."""
    options = ["--node", node] if (node := os.environ.get("SPARKGATE_NODE")) == "real" else ["--spark"]
    assert node in (None, "", "real"), f"SPARKGATE_NODE must be real or unset, not {node!r}"
    return Cluster(tmp_path_factory.mktemp("cluster"), cleanup, *options)


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, cleanup, cluster):
    return Gateway(tmp_path_factory.mktemp("gateway"), cleanup, cluster, "--livy")


@pytest.fixture(scope="session")
def airflow(tmp_path_factory, gateway, cleanup):
    airflow = Airflow(tmp_path_factory.mktemp("airflow"), gateway)
    airflow.serve(cleanup)
    return airflow


@pytest.fixture
def client(gateway):
    with Client(gateway.url) as client:
        yield client


@pytest.fixture
def server():
    with scripted() as server:
        yield server


@pytest.fixture
def log(monkeypatch):
    """What the operator, the sensor and the trigger log."""
    # Airflow may be imported only once its home is set.
    from sparkgate.airflow import SparkGateOperator, SparkGateSensor, SparkGateTrigger

    log = Log()
    for kind in (SparkGateOperator, SparkGateSensor, SparkGateTrigger):
        monkeypatch.setattr(kind, "log", log)
    return log


@pytest.fixture
def name():
    return f"job-{secrets.token_hex(4)}"
