//! Between the JSON shapes and their gRPC messages.

mod history;
mod platform;

use jiff::Timestamp;

use crate::{
    Attempt, Cause, Child, Driver, Executors, Problem, Run, RunManifest, RunPage, RunResult, Schedule, SchedulePage,
    ScheduleResult, ScheduleState, State, Transition, WatchEvent, v1,
};

fn to_message(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}

fn from_message(time: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

impl From<State> for v1::State {
    fn from(state: State) -> Self {
        match state {
            State::Pending => Self::Pending,
            State::Queued => Self::Queued,
            State::Starting => Self::Starting,
            State::Running => Self::Running,
            State::Stopping => Self::Stopping,
            State::Succeeded => Self::Succeeded,
            State::Failed => Self::Failed,
            State::Cancelled => Self::Cancelled,
            State::Replaced => Self::Replaced,
        }
    }
}

impl State {
    /// The state with this gRPC enum number.
    pub fn from_number(number: i32) -> Result<Self, Problem> {
        let name = v1::State::try_from(number).unwrap_or_default().as_str_name();
        let state = name.trim_start_matches("STATE_").parse();
        state.map_err(|_| Problem::invalid("state", format!("{number} is not a state")))
    }
}

impl From<Run> for v1::Run {
    fn from(run: Run) -> Self {
        let step = |step: Transition| v1::Transition {
            state: v1::State::from(step.state).into(),
            reason: step.reason,
            time: Some(to_message(step.time)),
        };
        Self {
            run_id: run.run_id,
            namespace: run.namespace,
            name: run.name,
            idempotency_key: run.idempotency_key,
            api_version: run.api_version,
            kind: run.kind,
            labels: run.labels,
            state: v1::State::from(run.state).into(),
            r#final: run.is_final,
            reason: run.reason,
            message: run.message,
            retryable: run.retryable,
            sequence: run.sequence,
            attempt: run.attempt,
            stale: run.stale,
            history: run.history.into_iter().map(step).collect(),
            operator_state: run.operator_state,
            spark_application_id: run.spark_application_id,
            ui_url: run.ui_url,
            driver: run.driver.map(|Driver { pod_name, exit_code }| v1::Driver { pod_name, exit_code }),
            executors: run.executors.map(|Executors { pending, running, finished, failed }| v1::Executors {
                pending,
                running,
                finished,
                failed,
            }),
            submitted_by: run.submitted_by,
            accepted_at: Some(to_message(run.accepted_at)),
            started_at: run.started_at.map(to_message),
            finished_at: run.finished_at.map(to_message),
            job: run.job,
            attempts: run.attempts.into_iter().map(Into::into).collect(),
            rerun_of: run.rerun_of,
            heartbeat_seconds: run.heartbeat_seconds,
            times_out_at: run.times_out_at.map(to_message),
            cancels_at: run.cancels_at.map(to_message),
            console_url: run.console_url,
            profile: run.profile,
            queue: run.queue.map(Into::into),
            cluster: run.cluster,
            cause: run.cause.map(|Cause { summary, source, hint }| v1::Cause { summary, source, hint }),
        }
    }
}

impl TryFrom<v1::Run> for Run {
    type Error = Problem;

    fn try_from(run: v1::Run) -> Result<Self, Problem> {
        let step = |step: v1::Transition| {
            let time = from_message(step.time).unwrap_or_default();
            Ok(Transition { state: State::from_number(step.state)?, reason: step.reason, time })
        };
        Ok(Self {
            run_id: run.run_id,
            namespace: run.namespace,
            name: run.name,
            idempotency_key: run.idempotency_key,
            api_version: run.api_version,
            kind: run.kind,
            labels: run.labels,
            state: State::from_number(run.state)?,
            is_final: run.r#final,
            reason: run.reason,
            message: run.message,
            retryable: run.retryable,
            sequence: run.sequence,
            attempt: run.attempt,
            stale: run.stale,
            history: run.history.into_iter().map(step).collect::<Result<_, Problem>>()?,
            operator_state: run.operator_state,
            spark_application_id: run.spark_application_id,
            ui_url: run.ui_url,
            driver: run.driver.map(|v1::Driver { pod_name, exit_code }| Driver { pod_name, exit_code }),
            executors: run.executors.map(|v1::Executors { pending, running, finished, failed }| Executors {
                pending,
                running,
                finished,
                failed,
            }),
            submitted_by: run.submitted_by,
            accepted_at: from_message(run.accepted_at).unwrap_or_default(),
            started_at: from_message(run.started_at),
            finished_at: from_message(run.finished_at),
            job: run.job,
            attempts: run.attempts.into_iter().map(Into::into).collect(),
            rerun_of: run.rerun_of,
            heartbeat_seconds: run.heartbeat_seconds,
            times_out_at: from_message(run.times_out_at),
            cancels_at: from_message(run.cancels_at),
            console_url: run.console_url,
            profile: run.profile,
            queue: run.queue.map(Into::into),
            cluster: run.cluster,
            cause: run.cause.map(|v1::Cause { summary, source, hint }| Cause { summary, source, hint }),
        })
    }
}

impl From<Attempt> for v1::Attempt {
    fn from(
        Attempt { attempt, began_at, started_at, finished_at, reason, message, exit_code, cluster }: Attempt,
    ) -> Self {
        let [began_at, started_at, finished_at] =
            [Some(began_at), started_at, finished_at].map(|it| it.map(to_message));
        Self { attempt, began_at, started_at, finished_at, reason, message, exit_code, cluster }
    }
}

impl From<v1::Attempt> for Attempt {
    fn from(
        v1::Attempt { attempt, began_at, started_at, finished_at, reason, message, exit_code, cluster }: v1::Attempt,
    ) -> Self {
        let [began_at, started_at, finished_at] = [began_at, started_at, finished_at].map(from_message);
        Self {
            attempt,
            began_at: began_at.unwrap_or_default(),
            started_at,
            finished_at,
            reason,
            message,
            exit_code,
            cluster,
        }
    }
}

impl From<RunResult> for v1::RunResult {
    fn from(result: RunResult) -> Self {
        Self {
            run: result.run.map(Into::into),
            replayed: result.replayed,
            kept: result.kept,
            warnings: result.warnings,
            profile_changes: result.profile_changes.into_iter().map(Into::into).collect(),
            manifest: result.manifest.map(|manifest| manifest.to_string()).unwrap_or_default(),
        }
    }
}

impl From<RunManifest> for v1::RunManifest {
    fn from(RunManifest { manifest, applied, profile_changes, endless }: RunManifest) -> Self {
        let profile_changes = profile_changes.into_iter().map(Into::into).collect();
        Self { manifest, applied: applied.to_string(), profile_changes, endless }
    }
}

impl From<RunPage> for v1::RunPage {
    fn from(page: RunPage) -> Self {
        Self {
            runs: page.runs.into_iter().map(Into::into).collect(),
            next_page_token: page.next_page_token.unwrap_or_default(),
        }
    }
}

impl From<WatchEvent> for v1::WatchAllResponse {
    fn from(event: WatchEvent) -> Self {
        match event {
            WatchEvent::Run(run) => Self { run: Some((*run).into()), synced: false },
            WatchEvent::Synced => Self { run: None, synced: true },
        }
    }
}

impl From<Schedule> for v1::Schedule {
    fn from(schedule: Schedule) -> Self {
        let child =
            |Child { name, state, outdated }| v1::Child { name, state: v1::State::from(state).into(), outdated };
        let state = match schedule.state {
            ScheduleState::Applying => v1::ScheduleState::Applying,
            ScheduleState::Active => v1::ScheduleState::Active,
            ScheduleState::Suspended => v1::ScheduleState::Suspended,
            ScheduleState::Invalid => v1::ScheduleState::Invalid,
            ScheduleState::Deleting => v1::ScheduleState::Deleting,
            ScheduleState::Deleted => v1::ScheduleState::Deleted,
        };
        Self {
            namespace: schedule.namespace,
            name: schedule.name,
            labels: schedule.labels,
            schedule: schedule.schedule,
            state: state.into(),
            message: schedule.message,
            last_run: schedule.last_run.map(to_message),
            next_run: schedule.next_run.map(to_message),
            children: schedule.children.into_iter().map(child).collect(),
            blocked_by: schedule.blocked_by,
            cluster: schedule.cluster,
            stale: schedule.stale,
        }
    }
}

impl From<ScheduleResult> for v1::ScheduleResult {
    fn from(result: ScheduleResult) -> Self {
        Self {
            schedule: result.schedule.map(Into::into),
            replayed: result.replayed,
            warnings: result.warnings,
            profile_changes: result.profile_changes.into_iter().map(Into::into).collect(),
            manifest: result.manifest.map(|manifest| manifest.to_string()).unwrap_or_default(),
        }
    }
}

impl From<SchedulePage> for v1::SchedulePage {
    fn from(page: SchedulePage) -> Self {
        Self {
            schedules: page.schedules.into_iter().map(Into::into).collect(),
            next_page_token: page.next_page_token.unwrap_or_default(),
        }
    }
}
