"""Waits for a job that another task, or another system, has submitted."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from sparkgate import Run
from sparkgate.airflow import heartbeat, heartbeat_gaps
from sparkgate.airflow.errors import SparkJobFailed
from sparkgate.airflow.hook import DEFAULT_CONN_ID, SparkGateHook
from sparkgate.airflow.kill import KillSwitch, owner
from sparkgate.airflow.report import StateLog, copy_output, failure
from sparkgate.airflow.trigger import SparkGateTrigger
from sparkgate.airflow.versions import (
    AirflowException,
    AirflowSensorTimeout,
    AirflowSkipException,
    BaseSensorOperator,
    default_deferrable,
)


class SparkGateSensor(BaseSensorOperator):
    """Takes the place of SparkKubernetesSensor. It succeeds only if the run does.

    While it waits, it keeps the heartbeat of a run that has one.

    :param application_name: the name that the job was submitted under
    :param namespace: defaults to the connection's
    :param run_id: the run to wait for; defaults to the name's latest when the sensor starts
    :param attach_log: copy the driver's output to the task log once the job has ended
    :param cancel_on_kill: cancel the job when the sensor is killed or times out
    :param deferrable: wait in the triggerer
    """

    template_fields: Sequence[str] = (
        "application_name",
        "namespace",
        "run_id",
        "sparkgate_conn_id",
        "kubernetes_conn_id",
    )

    def __init__(
        self,
        *,
        application_name: str,
        namespace: str | None = None,
        run_id: str | None = None,
        attach_log: bool = False,
        cancel_on_kill: bool = False,
        deferrable: bool = default_deferrable(),
        sparkgate_conn_id: str = DEFAULT_CONN_ID,
        kubernetes_conn_id: str | None = None,
        container_name: str | None = None,
        api_group: str | None = None,
        api_version: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.application_name = application_name
        self.namespace = namespace
        self.run_id = run_id
        self.attach_log = attach_log
        self.cancel_on_kill = cancel_on_kill
        self.deferrable = deferrable
        self.sparkgate_conn_id = sparkgate_conn_id
        self.kubernetes_conn_id = kubernetes_conn_id
        ignored = {
            "container_name": container_name,
            "api_group": api_group,
            "api_version": api_version,
        }
        self.ignored_arguments = [argument for argument, value in ignored.items() if value is not None]
        self._switch: KillSwitch | None = None
        self._states: StateLog | None = None
        self._hook: SparkGateHook | None = None

    def _connect(self) -> SparkGateHook:
        self._hook = self._hook or SparkGateHook.for_task(self.sparkgate_conn_id, self.kubernetes_conn_id)
        return self._hook

    def execute(self, context: Any) -> Any:
        if self.ignored_arguments:
            self.log.warning("These arguments do not apply, and are ignored: %s", ", ".join(self.ignored_arguments))
        hook = self._connect()
        run = self._read(hook)
        self._switch = KillSwitch(hook, self.log, context["ti"], grace_seconds=0, fence=None)
        if self.cancel_on_kill:
            self._switch.aim(run.namespace, run.name, run.key)
        with self._switch.armed(), heartbeat.kept(hook, self.log, run):
            heartbeat_gaps.fit_sensor(self, context["ti"], run)
            if self.deferrable and not run.final:
                self._defer(context, run)
            try:
                return super().execute(context)
            except (AirflowSensorTimeout, AirflowSkipException):
                self._switch.cancel("its Airflow sensor gave up")
                raise

    def poke(self, context: Any) -> bool:
        hook = self._connect()
        run = self._read(hook)
        self._states = self._states or StateLog(self.log)
        self._states.show(run)
        if run.final and self.attach_log:
            copy_output(hook, self.log, run)
        if run.final and not run.succeeded:
            raise SparkJobFailed(failure(run), run)
        return run.succeeded

    def resume(self, context: Any, event: dict[str, Any], run_id: str | None = None) -> None:
        self._hook = SparkGateHook.on_resuming(event, self.sparkgate_conn_id, self.kubernetes_conn_id)
        self.run_id, self._states = run_id or event["run_id"], StateLog(self.log, event["seen_until"])
        if event["outcome"] == "timeout":
            gave_up = AirflowSkipException if self.soft_fail else AirflowSensorTimeout
            raise gave_up(f"{self.application_name} did not end in time")
        # The replica that answers may be a moment behind the one that the trigger heard from.
        if event["outcome"] == "ended":
            hook = self._connect()
            with hook.get_conn() as client:
                client.wait(self.namespace or hook.namespace, self.application_name, run_id=self.run_id)
        if not self.poke(context):
            raise AirflowException(f"the job could not be followed: {event.get('message')}")

    def on_kill(self) -> None:
        if self._switch:
            self._switch.pull()

    def _read(self, hook: SparkGateHook) -> Run:
        with hook.get_conn() as client:
            run = client.get(self.namespace or hook.namespace, self.application_name, run_id=self.run_id)
        # From here on a successor's verdict cannot pass for this run's.
        self.run_id = run.run_id
        return run

    def _defer(self, context: Any, run: Run) -> None:
        limit = min(self.timeout, self.execution_timeout.total_seconds()) if self.execution_timeout else self.timeout
        trigger = SparkGateTrigger(
            run.namespace,
            run.name,
            run.run_id,
            self._connect().sparkgate_conn_id,
            owner=owner(context["ti"]) if self.cancel_on_kill else None,
            deadline=time.time() + limit,
            heartbeat_seconds=run.heartbeat_seconds,
        )
        self.defer(trigger=trigger, method_name="resume", kwargs={"run_id": run.run_id})
