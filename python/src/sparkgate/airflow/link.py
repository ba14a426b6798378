"""The button that opens a job's Spark UI."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sparkgate.airflow.versions import AIRFLOW_3, BaseOperatorLink

UI_URL_KEY = "spark_ui_url"


class SparkUiLink(BaseOperatorLink):
    name = "Spark UI"
    # Airflow 3 shows whatever is under this key, so the link works as soon as the task pushes it.
    xcom_key = UI_URL_KEY

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        if TYPE_CHECKING or AIRFLOW_3:
            return str(getattr(operator, "ui_url", None) or "")
        else:
            from airflow.models import XCom

            return XCom.get_value(ti_key=ti_key, key=UI_URL_KEY) or ""
