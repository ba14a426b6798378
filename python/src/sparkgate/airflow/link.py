"""The buttons that open a job's Spark UI, and its run's page in the console."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from sparkgate import Run
from sparkgate.airflow.versions import AIRFLOW_3, BaseOperatorLink, stored_xcom

UI_URL_KEY = "spark_ui_url"
CONSOLE_URL_KEY = "sparkgate_console_url"


class SparkUiLink(BaseOperatorLink):
    name = "Spark UI"
    # Airflow 3 shows whatever is under this key, so the link works as soon as the task pushes it.
    xcom_key = UI_URL_KEY

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return str((getattr(operator, "ui_url", None) if AIRFLOW_3 else stored_xcom(ti_key, UI_URL_KEY)) or "")


class ConsoleLink(BaseOperatorLink):
    name = "sparkgate console"
    xcom_key = CONSOLE_URL_KEY

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        # Airflow 3 stores this answer whenever a worker ends. A resumed task's operator has not seen the address.
        return str(stored_xcom(ti_key, CONSOLE_URL_KEY) or "")


def console_url(run: Run, gateway_url: str) -> str:
    """The run's page. A gateway that does not know its public address is taken to be where the task reaches it."""
    if run.console_url:
        return run.console_url
    parts = urlsplit(gateway_url)
    without_credentials = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return f"{without_credentials}/ui/namespaces/{run.namespace}/applications/{run.name}/runs/{run.run_id}"


def link_console(ti: Any, log: Any, run: Run, gateway_url: str) -> None:
    url = console_url(run, gateway_url)
    ti.xcom_push(key=CONSOLE_URL_KEY, value=url)
    log.info("The run's page is at %s", url)
