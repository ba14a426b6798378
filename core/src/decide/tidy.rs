//! After the verdict: release the object, remove strays, and enforce time to live and retention.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    batching::DETAIL_DELAY,
    decision::{Decision, is_of, is_of_attempt},
    step::Decided,
};
use crate::{
    action::Action,
    adapter::{MIN_TTL_SECONDS, Phase},
    observed::{Application, Pod, Role},
    run::Run,
};

const MAX_TTL_SECONDS: i64 = 100 * 365 * 24 * 3600;

impl Decision<'_> {
    pub(super) fn tidy(&mut self) -> Decided {
        let expired = self.slot.idle_since().is_some_and(|since| since < self.seen.retention_cutoff);
        let latest = self.slot.latest().cloned();
        let is_latests = |uid: &String| latest.as_ref().is_some_and(|run| run.attempt.object_uid.as_ref() == Some(uid));
        let (mut applications, mut pods) = (self.applications()?, self.pods()?);
        applications.retain(|application| self.has_ended(&application.run_id));
        pods.retain(|pod| self.has_ended(&pod.run_id));
        if applications.is_empty() && pods.is_empty() {
            self.vacate();
        }
        if let Some(run) = latest.as_ref().filter(|_| !expired)
            && let Some(at) = applications.iter().position(|application| is_latests(&application.uid))
            && self.keep_for_inspection(run, &applications[at])?
        {
            applications.remove(at);
            pods.retain(|pod| !is_of_attempt(pod, run));
        }
        // A stray must not get the time to start, so its drain waits for no submission.
        let clean = self.drain(&applications, &pods, self.now - self.grace, false)?.is_none();
        self.release_orphans()?;
        if expired && clean && self.slot.abandoned.is_empty() && self.slot.due_to_retire().next().is_none() {
            self.act(Action::DeleteSlot);
        }
        self.forget_forced()
    }

    /// Whether a finished run's object can stay. If so, frees what it needlessly holds.
    fn keep_for_inspection(&mut self, run: &Run, application: &Arc<Application>) -> Decided<bool> {
        let finished = run.finished_at.unwrap_or(self.now);
        let ttl = run.request.as_ref().and_then(|request| request.ttl_seconds);
        let ttl = ttl.map(|ttl| SignedDuration::from_secs(ttl.clamp(MIN_TTL_SECONDS, MAX_TTL_SECONDS)));
        let ttl = ttl.into_iter().chain(self.seen.is_emptying.then_some(self.grace)).min();
        if application.deleting || run.stop.is_some() || ttl.is_some_and(|ttl| self.reached(finished + ttl)) {
            return Ok(false);
        }
        let pods = self.pods_of(run)?;
        let forced = self.slot.forced.contains(&run.id);
        let mut unwanted: Vec<Arc<Pod>> = Vec::new();
        for pod in &pods {
            let stray = pod.role == Role::Driver && pod.may_run();
            // A sidecar or an orphaned executor would hold its resources for ever.
            if forced || stray || (pod.completed.is_none() && self.reached(finished + self.grace)) {
                unwanted.push(pod.clone());
            }
        }
        let driver_stays = pods.iter().any(|pod| pod.role == Role::Driver && !pod.deleting && !unwanted.contains(pod));
        let report = &application.report;
        let may_start_again = match report.phase {
            Phase::Restarting(_) | Phase::Suspended => true,
            Phase::New => !driver_stays,
            Phase::Active => !driver_stays && report.restart.retries(),
            Phase::Succeeded | Phase::Failed(..) => false,
        };
        if may_start_again {
            return Ok(false);
        }
        self.delete_pods(&unwanted);
        // A write during a submission makes Kubeflow submit twice.
        let is_quiet = !report.is_submitting() || self.silent_for_grace(application);
        // The operator is about to report the end as well, and of two writes at once one is lost.
        // While it might retry by mistake, the finalizer is what lets a drain wait for that submission.
        let is_settled = report.phase.is_over() || (!report.restart.retries() && self.reached(finished + DETAIL_DELAY));
        if application.has_finalizer() && is_quiet && is_settled {
            self.act(Action::Release(application.clone()));
        }
        Ok(true)
    }

    /// Releases objects that no run answers for, such as those whose slot was deleted.
    pub(super) fn release_orphans(&mut self) -> Decided {
        for application in self.applications()? {
            if application.has_finalizer() && !self.has_ended(&application.run_id) {
                self.act(Action::Release(application));
            }
        }
        Ok(())
    }

    pub(super) fn forget_forced(&mut self) -> Decided {
        // The pods of an abandoned run are not among those in sight.
        if !self.slot.abandoned.is_empty() {
            return Ok(());
        }
        let pods = self.pods()?;
        let done = |id: &String| {
            let id = Some(id.clone());
            let unfinished = self.slot.runs.iter().any(|run| is_of(&id, run) && !run.is_final());
            !unfinished && !pods.iter().any(|pod| pod.run_id == id)
        };
        let left: Vec<String> = self.slot.forced.iter().filter(|id| !done(id)).cloned().collect();
        self.needs_live_read |= left != self.slot.forced;
        self.slot.forced = left;
        Ok(())
    }
}
