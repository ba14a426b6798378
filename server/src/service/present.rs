//! Runs and schedules as callers see them: the contract's shapes, with what is true now and is not stored.

use std::{sync::Arc, time::Duration};

use sparkgate_core::{
    adapter::kind_of,
    cause::{Cause, Source},
    decide::held_by,
    observed::QUEUE_LABEL,
    run::{Driver, EndedAttempt, Executors, Reason, Run, State, Transition},
    schedule::{self, ChildStatus, ScheduleState},
    site::{HOME, Site},
    slot::Slot,
};
use sparkgate_crds::Stored;
use sparkgate_proto as api;
use tokio::time::timeout;

use super::Service;
use crate::{
    access::{Caller, Right},
    kubernetes::budget::Class,
};

const DELAYED: &str = "waiting its turn, since the API server takes no more requests from the gateway";
/// A verdict is sent without its cause if the caller's right to that is not known by then.
const REVIEW_TIME: Duration = Duration::from_secs(2);

impl Service {
    /// The cause is log text, so it is only for a caller who may read logs.
    pub(super) async fn present(&self, caller: &Caller, run: &Run) -> api::Run {
        let mut shown = self.present_to_anyone(run);
        if let Some(found) = run.attempt.last_driver.as_ref().and_then(|driver| driver.cause.as_ref()) {
            let needs = [Right::on_pods("get", "log", &run.name.namespace)];
            let may_read = Box::pin(timeout(REVIEW_TIME, caller.may(&needs))).await;
            shown.cause = matches!(may_read, Ok(Ok(true))).then(|| cause(found));
        }
        shown
    }

    pub(super) async fn present_all<'a>(
        &self,
        caller: &Caller,
        runs: impl IntoIterator<Item = &'a Run>,
    ) -> Vec<api::Run> {
        futures::future::join_all(runs.into_iter().map(|run| self.present(caller, run))).await
    }

    pub(super) fn present_to_anyone(&self, run: &Run) -> api::Run {
        let mut shown = as_stored(run, self.is_stale(run));
        if let Some(site) = run.site().filter(|site| !run.is_final() && !site.is_home()) {
            shown.cluster = Some(self.clusters.name_of(site));
        }
        shown.ui_url = match (&self.history_url, &self.ui_url, shown.ui_url.take()) {
            (.., own) if run.started_at.is_none() => own,
            (Some(history), ..) if run.is_final() => history.fill(&shown),
            (_, Some(live), own) if !run.is_final() => own.or_else(|| live.fill(&shown)),
            (.., own) => own,
        };
        let page = || format!("ui/namespaces/{}/applications/{}/runs/{}", run.name.namespace, run.name.name, run.id);
        shown.console_url = self.public_url.as_ref().map(|url| url.of(&page()));
        self.show_queue(run, &mut shown);
        // The leader stores nothing for a successor while it cannot see the predecessor.
        if shown.stale
            && run.goes_on()
            && let Some(slot) = self.slot_in_the_way(run).filter(|slot| !slot.value.site.is_home())
            && self.clusters.target(&slot.value.site).fault(&run.name.namespace, kind_of(run)).is_some()
        {
            shown.message = Some(held_by(&slot.value, run));
        }
        // This is not stored, since the write would have to wait too.
        let is_delayed = |class| run.site().is_some_and(|site| self.lease.is_delayed(class, site, &run.name.namespace));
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

    /// A run that has no cluster yet depends on the one that its slot names.
    fn slot_in_the_way(&self, run: &Run) -> Option<Arc<Stored<Slot>>> {
        run.is_unplaced().then(|| self.store.last_seen_slot(&run.name))?
    }

    /// A verdict cannot change, so it is never stale.
    pub(super) fn is_stale(&self, run: &Run) -> bool {
        if run.is_final() {
            return false;
        }
        let (name, kind) = (&run.name, kind_of(run));
        let in_the_way = self.slot_in_the_way(run).map(|slot| slot.value.site.clone()).unwrap_or_default();
        let site = run.site().unwrap_or(&in_the_way);
        !self.lease.has_leader()
            || (run.labels.contains_key(QUEUE_LABEL)
                && self.clusters.target(site).workloads_fault(&name.namespace).is_some())
            || self.lease.leader_is_blind(name, kind, site)
            || self.health.fault(site, &name.namespace, kind).is_some()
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
        attempt: (details.executions.is_some() || run.retry_number() > 0).then(|| run.attempt_number()),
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
        job: run.job_or_name().into(),
        attempts: attempts(run),
        rerun_of: run.rerun_of.clone(),
        heartbeat_seconds: run.recovery.options.heartbeat_seconds,
        times_out_at: run.recovery.times_out_at.filter(|_| run.goes_on() && run.state != State::Queued),
        cancels_at: run.delayed_cancel.as_ref().map(|cancel| cancel.at),
        cause: None,
        console_url: None,
        profile: run.profile.clone(),
        queue: None,
        cluster: run.cluster().map(Into::into),
    }
}

fn attempts(run: &Run) -> Vec<api::Attempt> {
    let ended =
        |EndedAttempt { number, began_at, started_at, failed_at, failure, exit_code, cluster, .. }: &EndedAttempt| {
            api::Attempt {
                attempt: *number,
                began_at: *began_at,
                started_at: *started_at,
                finished_at: Some(*failed_at),
                reason: failure.reason.clone(),
                message: failure.message.clone(),
                exit_code: *exit_code,
                cluster: cluster.clone().or(run.placement.is_none().then(|| HOME.into())),
            }
        };
    let (finished_at, reason, message) = match run.recovery.retry.clone() {
        Some(retry) => (Some(retry.failed_at), retry.failure.reason, retry.failure.message),
        None if run.is_final() => (run.finished_at, run.reason.clone(), run.message.clone()),
        None => (None, None, None),
    };
    let present = api::Attempt {
        attempt: run.attempt_number(),
        began_at: run.attempt_began_at(),
        started_at: run.attempt_started_at(),
        finished_at,
        reason,
        message,
        exit_code: run.attempt.details.driver.as_ref().and_then(|driver| driver.exit_code),
        cluster: run.cluster().map(Into::into),
    };
    // A key that was cancelled before it arrived has had no attempt.
    run.recovery.earlier.iter().map(ended).chain(run.request.as_ref().map(|_| present)).collect()
}

fn cause(cause: &Cause) -> api::Cause {
    let source = match cause.source {
        Source::Annotation => "annotation",
        Source::TerminationMessage => "terminationMessage",
        Source::Log => "log",
    };
    api::Cause { summary: cause.summary.clone(), source: source.into(), hint: cause.hint().map(Into::into) }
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
pub fn schedule(status: schedule::Status, site: &Site, with_children: bool) -> api::Schedule {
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
        cluster: Some(site.name().into()),
        stale: false,
    }
}
