import os
import secrets
import tempfile
from contextlib import ExitStack

import pytest

from rig.airflow import Airflow
from rig.cluster import Cluster, Gateway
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
    return Cluster(tmp_path_factory.mktemp("cluster"), cleanup, "--spark")


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, cleanup, cluster):
    return Gateway(tmp_path_factory.mktemp("gateway"), cleanup, cluster)


@pytest.fixture(scope="session")
def installed_airflow(tmp_path_factory, gateway):
    return Airflow(tmp_path_factory.mktemp("airflow"), gateway)


@pytest.fixture(scope="session")
def airflow(installed_airflow, cleanup):
    installed_airflow.serve(cleanup)
    return installed_airflow


@pytest.fixture
def client(gateway):
    with Client(gateway.url) as client:
        yield client


@pytest.fixture
def name():
    return f"job-{secrets.token_hex(4)}"
