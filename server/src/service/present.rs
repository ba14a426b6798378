//! Runs and schedules as callers see them: the contract's shapes, with what is true now and is not stored.

use sparkgate_core::{
    adapter::kind_of,
    observed::QUEUE_LABEL,
    run::{Driver, Executors, Reason, Run, State, Transition},
    schedule::{self, ChildStatus, ScheduleState},
};
use sparkgate_proto as api;

use super::Service;
use crate::kubernetes::budget::Class;

const DELAYED: &str = "waiting its turn, since the API server takes no more requests from the gateway";

impl Service {
    pub(super) fn present(&self, run: &Run) -> api::Run {
        let mut shown = as_stored(run, self.is_stale(run));
        shown.ui_url = match (&self.history_url, &self.ui_url, shown.ui_url.take()) {
            (.., own) if run.started_at.is_none() => own,
            (Some(history), ..) if run.is_final() => history.fill(&shown),
            (_, Some(live), own) if !run.is_final() => own.or_else(|| live.fill(&shown)),
            (.., own) => own,
        };
        // This is not stored, since the write would have to wait too.
        let is_delayed = |class| self.lease.is_delayed(class, &run.name.namespace);
        let waits = match run.state {
            State::Pending => is_delayed(Class::Start) || is_delayed(Class::Call),
            State::Stopping => is_delayed(Class::Stop),
            _ => false,
        };
        if waits && run.has_reason(Reason::Accepted) {
            (shown.reason, shown.message) = (Some(Reason::Throttled.to_string()), Some(DELAYED.into()));
        } else if waits {
            shown.message = Some(format!("{}; {DELAYED}", shown.message.unwrap_or_default()));
        }
        shown
    }

    /// A verdict cannot change, so it is never stale.
    pub(super) fn is_stale(&self, run: &Run) -> bool {
        if run.is_final() {
            return false;
        }
        let (name, kind) = (&run.name, kind_of(run));
        !self.lease.has_leader()
            || (run.labels.contains_key(QUEUE_LABEL) && self.target.workloads_fault(&name.namespace).is_some())
            || self.lease.leader_is_blind(name, kind)
            || self.health.fault(&name.namespace, kind).is_some()
            || self.changes.is_blind(name)
    }
}

fn as_stored(run: &Run, stale: bool) -> api::Run {
    let (details, is_final) = (run.attempt.details.clone(), run.state.is_final());
    let transition = |Transition { state: to, reason, time }| api::Transition { state: state(to), reason, time };
    let executors =
        |Executors { pending, running, finished, failed }| api::Executors { pending, running, finished, failed };
    api::Run {
        run_id: run.id.clone(),
        namespace: run.name.namespace.clone(),
        name: run.name.name.clone(),
        idempotency_key: run.key.as_str().into(),
        api_version: run.api_version.clone(),
        kind: run.kind.clone(),
        labels: run.labels.clone(),
        state: state(run.state),
        is_final,
        reason: run.reason.clone(),
        message: run.message.clone(),
        retryable: run.retryable,
        sequence: run.sequence,
        attempt: details.executions,
        stale,
        history: run.history.iter().cloned().map(transition).collect(),
        operator_state: details.operator_state,
        spark_application_id: details.spark_application_id,
        ui_url: details.ui_url,
        driver: details.driver.map(|Driver { pod_name, exit_code }| api::Driver { pod_name, exit_code }),
        executors: details.executors.map(executors),
        submitted_by: run.submitted_by.clone(),
        accepted_at: run.accepted_at,
        started_at: run.started_at,
        finished_at: run.finished_at,
    }
}

pub fn state(state: State) -> api::State {
    match state {
        State::Pending => api::State::Pending,
        State::Queued => api::State::Queued,
        State::Starting => api::State::Starting,
        State::Running => api::State::Running,
        State::Stopping => api::State::Stopping,
        State::Succeeded => api::State::Succeeded,
        State::Failed => api::State::Failed,
        State::Cancelled => api::State::Cancelled,
        State::Replaced => api::State::Replaced,
    }
}

/// The children are left out for a caller who may not list them.
pub fn schedule(status: schedule::Status, with_children: bool) -> api::Schedule {
    let child = |ChildStatus { name, state: now, outdated }| api::Child { name, state: state(now), outdated };
    api::Schedule {
        namespace: status.name.namespace,
        name: status.name.name,
        labels: status.labels,
        schedule: status.schedule,
        state: match status.state {
            ScheduleState::Applying => api::ScheduleState::Applying,
            ScheduleState::Active => api::ScheduleState::Active,
            ScheduleState::Suspended => api::ScheduleState::Suspended,
            ScheduleState::Invalid => api::ScheduleState::Invalid,
            ScheduleState::Deleting => api::ScheduleState::Deleting,
            ScheduleState::Deleted => api::ScheduleState::Deleted,
        },
        message: status.message,
        last_run: status.last_run,
        next_run: status.next_run,
        children: status.children.into_iter().filter(|_| with_children).map(child).collect(),
        blocked_by: status.blocked_by.filter(|_| with_children),
    }
}
