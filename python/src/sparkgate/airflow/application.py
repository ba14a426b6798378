"""Makes the application that a task submits out of its manifest and its arguments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sparkgate.airflow.hook import SparkGateHook
from sparkgate.airflow.identity import Try, fixed_name
from sparkgate.airflow.manifest import Manifest

if TYPE_CHECKING:
    from sparkgate.airflow.operator import SparkGateOperator

# Long enough for a deferred task to get a worker and read the driver's log.
KEEP_FINISHED_SECONDS = 600


@dataclass(frozen=True)
class Application:
    namespace: str
    name: str
    manifest: str
    # Without the defaults, which move the author's lines.
    as_given: str

    @classmethod
    def of(cls, task: SparkGateOperator, context: Any, hook: SparkGateHook, this_try: Try) -> Application:
        manifest = Manifest(task.application_file or task.template_spec or "")
        namespace = str(task.namespace or manifest.metadata("namespace") or hook.namespace)
        wanted = str(task.name or manifest.metadata("name") or task.task_id)
        name = this_try.name(wanted) if task.random_name_suffix else fixed_name(wanted)
        _apply_arguments(task, this_try, name, manifest)
        for warning in manifest.warnings:
            task.log.warning("%s", warning)
        as_given = manifest.text()
        _add_defaults(task, context, hook, this_try, manifest)
        return cls(namespace, name, manifest.text(), as_given)


def _apply_arguments(task: SparkGateOperator, this_try: Try, name: str, manifest: Manifest) -> None:
    if task.image:
        manifest.set_spec("image", task.image)
    if task.code_path:
        manifest.set_spec("mainApplicationFile", task.code_path)
    if task.labels:
        manifest.add_labels(task.labels)
    if task.add_task_context:
        manifest.add_labels({**this_try.labels(), "try_number": this_try.number})
        manifest.add_env("SPARK_APPLICATION_NAME", name)


def _add_defaults(
    task: SparkGateOperator, context: Any, hook: SparkGateHook, this_try: Try, manifest: Manifest
) -> None:
    """None of these overrides what the manifest says. Each does win over a profile's default."""
    manifest.offer_labels(this_try.labels())
    if (seconds := KEEP_FINISHED_SECONDS if task.delete_on_termination else hook.ttl_seconds) is not None:
        manifest.expire_after(seconds)
    if task.openlineage_inject_parent_job_info:
        try:
            from airflow.providers.openlineage.utils import spark
        except ImportError as error:
            task.log.warning("The job gets no OpenLineage parent, since that provider is missing: %s", error)
        else:
            manifest.edit_spark_conf(
                lambda conf: spark.inject_parent_job_information_into_spark_properties(conf, context)
            )
