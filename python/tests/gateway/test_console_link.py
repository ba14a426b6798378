"""The address of a task's run in the console."""

import httpx
import pytest

from rig.cluster import job
from rig.scripted import RUN
from sparkgate import Run
from sparkgate.airflow.link import console_url

SAID = "The run's page is at "


def logged(log):
    return [line.removeprefix(SAID) for line in log.lines if line.startswith(SAID)]


def test_the_gateways_public_address_is_preferred(execute, connect, public_gateway, client, log):
    connect(host=public_gateway.url)
    name = execute(template_spec=job("1ms"))
    run_id = client.get("default", name).run_id
    assert logged(log) == [f"https://data.example/spark/ui/namespaces/default/applications/{name}/runs/{run_id}"]


def test_the_connections_address_leads_to_the_page_without_its_credentials(execute, connect, gateway, client, log):
    connect(host=gateway.url.replace("://", "://me:hush@") + "/")
    name = execute(template_spec=job("1ms"))
    page = f"{gateway.url}/ui/namespaces/default/applications/{name}/runs/{client.get('default', name).run_id}"
    assert logged(log) == [page]
    assert name in httpx.get(page, timeout=60).raise_for_status().text


@pytest.mark.parametrize(
    ("connection", "base"),
    [
        ("https://data.example/spark/", "https://data.example/spark"),
        ("https://me:p@ss@[::1]:8443/spark?token=hush#hush", "https://[::1]:8443/spark"),
    ],
)
def test_only_the_connections_host_and_path_are_used(connection, base):
    assert console_url(Run.parse(RUN), connection) == f"{base}/ui/namespaces/etl/applications/daily/runs/r"
