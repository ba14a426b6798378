"""Runs one Spark job as one task."""

from __future__ import annotations

import time
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NoReturn, get_args

from sparkgate import Client, Refused, Run, State
from sparkgate.airflow import heartbeat, heartbeat_gaps, models, options, queue_place, spelling
from sparkgate.airflow.application import Application
from sparkgate.airflow.claim import Blocked, Claim, IfNameInUse
from sparkgate.airflow.errors import SparkJobCancelled, SparkJobFailed
from sparkgate.airflow.hook import DEFAULT_CONN_ID, SparkGateHook
from sparkgate.airflow.identity import Try
from sparkgate.airflow.kill import (
    RETRY_MARGIN_SECONDS,
    KillSwitch,
    has_retry_left,
    owner,
    retry_delay_seconds,
    was_stopped_from_outside,
)
from sparkgate.airflow.link import UI_URL_KEY, ConsoleLink, SparkUiLink, link_console
from sparkgate.airflow.options import START_TIMEOUT_SECONDS
from sparkgate.airflow.pod_arguments import POD_ARGUMENTS
from sparkgate.airflow.report import DriverOutput, StateLog, announce, copy_output, failure, summary, waits_in_queue
from sparkgate.airflow.trigger import SparkGateTrigger
from sparkgate.airflow.versions import (
    AirflowException,
    AirflowSkipException,
    AirflowTaskTimeout,
    BaseOperator,
    default_deferrable,
    default_lineage,
    is_test_command,
)

FOREIGN_HOLDER_POLL_SECONDS = 5


class SparkGateOperator(BaseOperator):
    """Takes the place of SparkKubernetesOperator. A retry attaches to the task's job, and a clear runs it again.

    :param application_file: the manifest, as a path or as text
    :param template_spec: the manifest as data
    :param name: defaults to the manifest's, and then to the task id
    :param namespace: defaults to the manifest's, and then to the connection's
    :param image: replaces `spec.image`
    :param code_path: replaces `spec.mainApplicationFile`
    :param labels: for the application and its pods
    :param random_name_suffix: give the name a suffix that is this task instance's own
    :param if_name_in_use: `wait`, `replace` or `fail`, when another job holds the name
    :param get_logs: copy the driver's output to the task log
    :param logging_interval: while deferred, resume to copy that output every so many seconds
    :param startup_timeout_seconds: how long the job may take to start, not counting its wait in a queue; None leaves
        that to the profiles and the gateway
    :param reattach_on_restart: when false, each try stops the previous try's job and starts its own
    :param reattach_within_seconds: how long an evicted worker's job is kept for the retry
    :param delete_on_termination: give a manifest without a time to live one of ten minutes
    :param skip_on_exit_code: the driver's exit codes that skip the task
    :param add_task_context: label the pods with the try's number too, and set SPARK_APPLICATION_NAME
    :param fail_on_cancel: when someone cancels or replaces the job, fail the task without a retry
    :param openlineage_inject_parent_job_info: name the task as the parent of the job's OpenLineage run
    :param kubernetes_conn_id: the connection to use in place of the default, if it has the type `sparkgate`; or an id
        that the connection's extra `clusters` maps to a cluster
    :param cluster: the cluster to run in, which is a SparkTarget's name or `home`; it wins over that map
    :param cluster_selector: in place of `cluster`, a label selector for the clusters that the gateway may choose
    :param wait_for_completion: when false, the task ends once the job is accepted
    :param deferrable: wait in the triggerer
    :param job_profile: the SparkProfile that completes and limits the manifest
    :param job_queue: the SparkQueue in which the job waits for its turn; `queue` is Airflow's own
    :param job_priority: in that queue, a higher one goes first; `priority_weight` is Airflow's own
    :param job_retries: how often the gateway starts the job again after a failure of the infrastructure, within one try
    :param job_retry_delay_seconds: the pause before the first of those attempts
    :param oom_memory_factor: retry an OOM-killed driver too, with its memory multiplied by this
    :param job_timeout_seconds: how long the job may run, over all its attempts
    :param heartbeat_seconds: have the gateway cancel the job once the task has been gone for this long; 0 means never

    The connection's extras give the defaults of `startup_timeout_seconds`, and of everything from `job_profile` on.
    """

    template_fields: Sequence[str] = (
        "application_file",
        "template_spec",
        "name",
        "namespace",
        "image",
        "code_path",
        "labels",
        "sparkgate_conn_id",
        "kubernetes_conn_id",
        "job_profile",
        "job_queue",
        "job_priority",
        "cluster",
        "cluster_selector",
    )
    template_ext: Sequence[str] = (".yaml", ".yml", ".json")
    template_fields_renderers = {"application_file": "yaml", "template_spec": "py"}  # noqa: RUF012
    operator_extra_links = (SparkUiLink(), ConsoleLink())
    ui_color = "#f6c28b"

    def __init__(
        self,
        *,
        application_file: str | None = None,
        template_spec: Mapping[str, Any] | None = None,
        name: str | None = None,
        namespace: str | None = None,
        image: str | None = None,
        code_path: str | None = None,
        labels: Mapping[str, str] | None = None,
        random_name_suffix: bool = True,
        if_name_in_use: IfNameInUse = "wait",
        get_logs: bool = True,
        logging_interval: float | None = None,
        startup_timeout_seconds: int | None = START_TIMEOUT_SECONDS,
        reattach_on_restart: bool = True,
        reattach_within_seconds: int | None = None,
        delete_on_termination: bool = False,
        skip_on_exit_code: int | Container[int] | None = None,
        add_task_context: bool = False,
        wait_for_completion: bool = True,
        deferrable: bool = default_deferrable(),
        sparkgate_conn_id: str = DEFAULT_CONN_ID,
        kubernetes_conn_id: str | None = None,
        fail_on_cancel: bool = False,
        openlineage_inject_parent_job_info: bool = default_lineage(),
        job_profile: str | None = None,
        job_queue: str | None = None,
        job_priority: int | str | None = None,
        job_retries: int | None = None,
        job_retry_delay_seconds: int | None = None,
        oom_memory_factor: float | None = None,
        job_timeout_seconds: int | None = None,
        heartbeat_seconds: int | None = None,
        cluster: str | None = None,
        cluster_selector: str | None = None,
        # These do not apply. They are spelt out because `partial` refuses what the signature lacks.
        in_cluster: bool | None = None,
        config_file: str | None = None,
        cluster_context: str | None = None,
        success_run_history_limit: int | None = None,
        log_events_on_failure: bool | None = None,
        **kwargs: Any,
    ) -> None:
        ignored = {argument: kwargs.pop(argument) for argument in POD_ARGUMENTS & kwargs.keys()} | {
            "in_cluster": in_cluster,
            "config_file": config_file,
            "cluster_context": cluster_context,
            "success_run_history_limit": success_run_history_limit,
            "log_events_on_failure": log_events_on_failure,
        }
        super().__init__(**kwargs)
        if application_file is None and template_spec is None:
            raise ValueError("give the manifest as application_file or template_spec")
        if if_name_in_use not in get_args(IfNameInUse):
            raise ValueError(f"if_name_in_use must be wait, replace or fail, not {if_name_in_use!r}")
        if oom_memory_factor is not None and not job_retries:
            raise ValueError("oom_memory_factor needs job_retries; Airflow's own retries do not raise the memory")
        heartbeat_gaps.check(heartbeat_seconds, "heartbeat_seconds")
        self.application_file = application_file
        self.template_spec = template_spec
        self.name = name
        self.namespace = namespace
        self.image = image
        self.code_path = code_path
        self.labels = labels
        self.random_name_suffix = random_name_suffix
        self.if_name_in_use = if_name_in_use
        self.get_logs = get_logs
        self.logging_interval = logging_interval
        self.startup_timeout_seconds = startup_timeout_seconds
        self.reattach_on_restart = reattach_on_restart
        self.reattach_within_seconds = reattach_within_seconds
        self.delete_on_termination = delete_on_termination
        self.skip_on_exit_code = skip_on_exit_code
        self.add_task_context = add_task_context
        self.wait_for_completion = wait_for_completion
        self.deferrable = deferrable
        self.sparkgate_conn_id = sparkgate_conn_id
        self.kubernetes_conn_id = kubernetes_conn_id
        self.fail_on_cancel = fail_on_cancel
        self.openlineage_inject_parent_job_info = openlineage_inject_parent_job_info
        self.job_profile = job_profile
        self.job_queue = job_queue
        self.job_priority = job_priority
        self.job_retries = job_retries
        self.job_retry_delay_seconds = job_retry_delay_seconds
        self.oom_memory_factor = oom_memory_factor
        self.job_timeout_seconds = job_timeout_seconds
        self.heartbeat_seconds = heartbeat_seconds
        self.cluster = cluster
        self.cluster_selector = cluster_selector
        self.ignored_arguments = sorted(argument for argument, value in ignored.items() if value is not None)
        self.ui_url: str | None = None
        self._switch: KillSwitch | None = None
        self._deadline: float | None = None

    def render_template(self, content: Any, context: Any, jinja_env: Any = None, seen_oids: Any = None) -> Any:
        if spelling.is_model(content) and not hasattr(content, "template_fields"):
            render = partial(self.render_template, context=context, jinja_env=jinja_env)
            return models.rendered(content, render, tuple(self.template_ext))
        return super().render_template(content, context, jinja_env, seen_oids)

    def execute(self, context: Any) -> dict[str, Any]:
        if self.ignored_arguments:
            self.log.warning("These arguments do not apply, and are ignored: %s", ", ".join(self.ignored_arguments))
        if self.execution_timeout:
            self._deadline = time.time() + self.execution_timeout.total_seconds()
        return self._start(context)

    def resume_claim(self, context: Any, event: dict[str, Any], deadline: float | None = None) -> dict[str, Any]:
        """Carries on once the run that was in the way has ended."""
        self._resume(event, deadline)
        return self._start(context)

    def resume_run(
        self,
        context: Any,
        event: dict[str, Any],
        deadline: float | None = None,
        job: list[str] | None = None,
        cursor: str | None = None,
    ) -> dict[str, Any]:
        """Carries on with the task's own run. The verdict is the gateway's, whatever the event says.

        `airflow dags test` passes only the event, and the event of an older triggerer lacks what the arguments say.
        """
        namespace, name, run_id, key = job or (event["namespace"], event["name"], event["run_id"], None)
        hook = SparkGateHook.on_resuming(event, self.sparkgate_conn_id, self.kubernetes_conn_id)
        cursor = cursor or event.get("cursor")
        switch = self._new_switch(context, hook)
        with hook.get_conn() as client, switch.armed():
            switch.aim(namespace, name, key or client.get(namespace, name, run_id=run_id).key)
            run = client.get(namespace, name, run_id=run_id)
            with heartbeat.kept(hook, self.log, run):
                self._publish(context, run)
                wants_output = run.final or self.logging_interval or event["outcome"] == "timeout"
                if self.get_logs and wants_output and not waits_in_queue(run):
                    cursor = copy_output(hook, self.log, run, cursor)
            if not run.final or event["outcome"] == "timeout":
                self._resume(event, deadline)
                self._defer_run(context, hook, run, event["seen_until"], cursor)
            return self._conclude(run)

    def on_kill(self) -> None:
        if self._switch:
            self._switch.pull()

    def _resume(self, event: dict[str, Any], deadline: float | None) -> None:
        # Airflow 3 does not count the time that a task is deferred against its execution_timeout.
        self._deadline = deadline or event.get("deadline")
        if event["outcome"] == "timeout":
            raise AirflowTaskTimeout(f"the task took longer than its execution_timeout of {self.execution_timeout}")
        if event["outcome"] == "error":
            raise AirflowException(f"the job could not be followed: {event['message']}")

    def _start(self, context: Any) -> dict[str, Any]:
        hook = SparkGateHook.for_task(self.sparkgate_conn_id, self.kubernetes_conn_id)
        this_try = Try.of(context, hook.deployment, self.reattach_on_restart)
        application = Application.of(self, context, hook, this_try)
        namespace, name = application.namespace, application.name
        switch = self._new_switch(context, hook)
        grace = self._grace_seconds(context["ti"])
        chosen = options.of_run(self, hook, grace)
        with hook.get_conn() as client, switch.armed(), ExitStack() as stack:
            claim: Claim = Claim(
                client,
                this_try,
                namespace,
                name,
                application.manifest,
                self.if_name_in_use,
                options.start_timeout(self, hook, chosen["profile"]),
                settles=lambda run: run.succeeded or self._skips(run) or self._fails_for_good(run),
                announce=lambda key: switch.aim(namespace, claim.current_name, key),
                warn=lambda warning: self.log.warning("%s", warning),
                options=chosen,
            )
            try:
                run = self._claim(hook, claim)
            except Refused as refusal:
                # The defaults have moved the lines, so this raises the same fault with the author's line number.
                if refusal.reason == "INVALID_MANIFEST":
                    where = options.placement(self, hook)
                    client.dry_run(namespace, name, application.as_given, profile=chosen["profile"], **where)
                raise
            stack.enter_context(heartbeat.kept(hook, self.log, run))
            heartbeat_gaps.warn_operator(self, run, grace)
            context["ti"].xcom_push(key="pod_namespace", value=namespace)
            context["ti"].xcom_push(key="sparkgate_run_id", value=run.run_id)
            link_console(context["ti"], self.log, run, hook.url)
            self._publish(context, run)
            states = StateLog(self.log)
            states.show(run)
            if not self.wait_for_completion and not run.final:
                return summary(run)
            if self.deferrable and not run.final:
                self._defer_run(context, hook, run, states.seen_until, None)
            with queue_place.logged_in_thread(client, self.log, run, states):
                return self._conclude(self._follow(context, hook, client, run, states))

    def _grace_seconds(self, ti: Any) -> int:
        """How long the job is kept for a retry, should this try die."""
        if not (self.reattach_on_restart and has_retry_left(ti)):
            return 0
        if self.reattach_within_seconds is None:
            return retry_delay_seconds(self) + RETRY_MARGIN_SECONDS
        return self.reattach_within_seconds

    def _new_switch(self, context: Any, hook: SparkGateHook) -> KillSwitch:
        ti = context["ti"]
        self._switch = KillSwitch(hook, self.log, ti, self._grace_seconds(ti), fence=max(ti.try_number, 1))
        return self._switch

    def _claim(self, hook: SparkGateHook, claim: Claim) -> Run:
        waited_for = None
        while isinstance(result := claim.make(), Blocked):
            if result != waited_for:
                self.log.info("Waiting, because %s", result.why)
            waited_for = result
            if result.run_id is None:
                time.sleep(FOREIGN_HOLDER_POLL_SECONDS)
            elif self.deferrable:
                trigger = SparkGateTrigger(
                    claim.namespace, claim.current_name, result.run_id, hook.sparkgate_conn_id, deadline=self._deadline
                )
                self.defer(trigger=trigger, method_name="resume_claim", kwargs={"deadline": self._deadline})
            else:
                claim.client.wait(claim.namespace, claim.current_name, run_id=result.run_id)
        announce(self.log, result)
        return result.run

    def _follow(self, context: Any, hook: SparkGateHook, client: Client, run: Run, states: StateLog) -> Run:
        output = DriverOutput(hook, self.log, run)
        if self.get_logs:
            output.start()
        try:
            for change in client.watch(run.namespace, run.name, run_id=run.run_id):
                states.show(change)
                if (change.driver, change.ui_url) != (run.driver, run.ui_url):
                    self._publish(context, change)
                run = change
            output.finish()
        finally:
            output.abandon()
        return run

    def _defer_run(
        self, context: Any, hook: SparkGateHook, run: Run, seen_until: str | None, cursor: str | None
    ) -> NoReturn:
        # Nothing beats while a woken task waits for a worker, and that wait has no bound.
        may_wake = not run.heartbeat_seconds
        trigger = SparkGateTrigger(
            run.namespace,
            run.name,
            run.run_id,
            hook.sparkgate_conn_id,
            owner=owner(context["ti"]),
            fence=max(context["ti"].try_number, 1),
            deadline=self._deadline,
            wake_after=self.logging_interval if self.get_logs and may_wake else None,
            wake_for_ui=run.ui_url is None and may_wake,
            seen_until=seen_until,
            cursor=cursor if is_test_command(context) else None,
            heartbeat_seconds=run.heartbeat_seconds,
        )
        job = [run.namespace, run.name, run.run_id, run.key]
        kwargs = {"deadline": self._deadline, "job": job, "cursor": cursor}
        self.defer(trigger=trigger, method_name="resume_run", kwargs=kwargs)

    def _publish(self, context: Any, run: Run) -> None:
        if run.driver:
            context["ti"].xcom_push(key="pod_name", value=run.driver.pod_name)
        if run.ui_url:
            self.ui_url = run.ui_url if "://" in run.ui_url else f"http://{run.ui_url}"
            context["ti"].xcom_push(key=UI_URL_KEY, value=self.ui_url)

    def _skips(self, run: Run) -> bool:
        codes = [self.skip_on_exit_code] if isinstance(self.skip_on_exit_code, int) else self.skip_on_exit_code or ()
        # An evicted or deleted driver's exit code is not the job's own word.
        own_end = run.state is State.FAILED and run.reason == "DRIVER_FAILED"
        return own_end and run.driver is not None and run.driver.exit_code is not None and run.driver.exit_code in codes

    def _fails_for_good(self, run: Run) -> bool:
        return self.fail_on_cancel and was_stopped_from_outside(run)

    def _conclude(self, run: Run) -> dict[str, Any]:
        if self._skips(run):
            raise AirflowSkipException(f"{failure(run)} That exit code is in skip_on_exit_code.")
        if self._fails_for_good(run):
            raise SparkJobCancelled(f"{failure(run)} With fail_on_cancel, the task is not retried.", run)
        if not run.succeeded:
            raise SparkJobFailed(failure(run), run)
        self.log.info("%s/%s succeeded", run.namespace, run.name)
        return summary(run)
