"""Derives a job's name and keys from its task, so that a retry finds the job again and a clear does not."""

from __future__ import annotations

import hashlib
import json
import re
import uuid
from dataclasses import dataclass
from typing import Any

from sparkgate.airflow.versions import is_test_command

MAX_NAME = 63
# The operator appends "-driver" and "-ui-svc", and a service's name has the same limit.
MAX_SUFFIXED_NAME = MAX_NAME - len("-driver")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _dns_label(text: str) -> str:
    label = re.sub("[^a-z0-9-]+", "-", text.lower()).strip("-")
    return label if label[:1].isalpha() else f"spark-{label or _digest(text)[:10]}"


def _suffixed(label: str, digest: str) -> str:
    return f"{label[: MAX_SUFFIXED_NAME - 11].rstrip('-')}-{digest[:10]}"


def fixed_name(text: str) -> str:
    """A valid name that every DAG run shares. A name that is valid already stays as it is."""
    label = _dns_label(text)
    return label if len(label) <= MAX_NAME else _suffixed(label, _digest(text))


def label_value(text: str) -> str:
    safe = re.sub("[^A-Za-z0-9_.-]", "", text).strip("_.-")
    return safe if safe == text and len(safe) <= MAX_NAME else f"{safe[:53]}-{_digest(text)[:9]}".lstrip("-")


@dataclass(frozen=True)
class Try:
    """One try of one task instance."""

    deployment: str
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    # Tells a DAG run from a deleted one with the same id.
    dag_run_start: str
    # Stays the same over retries, and changes with a clear.
    generation: str
    number: int

    @classmethod
    def of(cls, context: Any, deployment: str, reattach: bool = True) -> Try:
        ti, started = context["ti"], context["dag_run"].start_date
        dag_run_start = f"{started.timestamp():.6f}" if started else "0"
        # The test commands give each invocation the same run id and start.
        if is_test_command(context):
            dag_run_start = uuid.uuid4().hex
        return cls(
            deployment=deployment,
            dag_id=ti.dag_id,
            task_id=ti.task_id,
            run_id=ti.run_id,
            map_index=-1 if ti.map_index is None else ti.map_index,
            dag_run_start=dag_run_start,
            generation=str(ti.max_tries) if reattach else f"{ti.max_tries}.{ti.try_number}",
            number=max(ti.try_number, 1),
        )

    @property
    def _task(self) -> str:
        return _digest(self.deployment, self.dag_id, self.task_id, self.run_id, self.map_index)[:32]

    @property
    def job(self) -> str:
        """What the gateway groups the task's runs by, across DAG runs and names."""
        return f"{self.dag_id}.{self.task_id}"

    def name(self, text: str) -> str:
        """A valid name that only this task instance has, and all of its tries share."""
        return _suffixed(_dns_label(text), self._task)

    @property
    def key_prefix(self) -> str:
        """What every key of this task instance begins with."""
        return f"airflow/{self._task}/"

    def key(self, job: int) -> str:
        """The key of the generation's first job, its second, and so on from 0."""
        return f"{self.key_prefix}{self.dag_run_start}/{self.generation}/{job}"

    def owns(self, key: str) -> bool:
        """Whether any try of this task instance made the key."""
        return key.startswith(self.key_prefix)

    def shares_numbering(self, key: str) -> bool:
        """Whether the key's try can be compared with this one by number."""
        return key.startswith(f"{self.key_prefix}{self.dag_run_start}/")

    def labels(self) -> dict[str, str]:
        """Those that all tries share."""
        labels: dict[str, object] = {"dag_id": self.dag_id, "task_id": self.task_id, "run_id": self.run_id}
        if self.map_index >= 0:
            labels["map_index"] = self.map_index
        return {name: label_value(str(value)) for name, value in labels.items()}
