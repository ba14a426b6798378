"""Stands in for what Airflow gives a task that runs without a scheduler."""

from datetime import datetime, timezone
from types import SimpleNamespace

STARTED = datetime.now(timezone.utc)


def context(task_id, try_number=1, max_tries=0):
    ti = SimpleNamespace(dag_id="etl", task_id=task_id, run_id="manual__2026+00:00", map_index=-1)
    ti.try_number, ti.max_tries, ti.xcom_push = try_number, max_tries, lambda key, value: None
    ti.get_first_reschedule_date = lambda context: None
    return {"ti": ti, "dag_run": SimpleNamespace(start_date=STARTED)}


class Log:
    def __init__(self):
        self.lines = []
        self.warnings = []

    def info(self, text, *values):
        self.lines.append(text % values)

    def warning(self, text, *values):
        self.info(text, *values)
        self.warnings.append(text % values)

    error = warning

    def count(self, text):
        return sum(text in line for line in self.lines)
