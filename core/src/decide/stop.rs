//! From the decision to end a run until its pods are gone.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    decision::{Decision, is_of, is_of_attempt},
    step::Decided,
    verdict,
};
use crate::{
    action::Action,
    adapter::{Phase, Report, Restart},
    drain::{self, Blocker, Progress, Remains},
    observed::{Application, Observation, Pod, Role},
    run::{Run, Stop},
};

impl Decision<'_> {
    /// Drains a stopping run and then gives its verdict. Until then, says what it waits for.
    pub(super) fn stop(&mut self, run: &mut Run, own: Option<&Arc<Application>>) -> Decided<Option<String>> {
        let Some(stop) = run.stop.clone() else { return Ok(None) };
        let driver = self.note_driver(run, own.map(|application| &application.report))?;
        let is_last = |pod: &&Arc<Pod>| run.attempt.last_driver.as_ref().is_some_and(|last| last.uid == pod.uid);
        let driver = driver.as_ref().or(self.seen.departed.iter().find(is_last)).map(Arc::as_ref);
        if let Some(real) =
            own.zip(driver).and_then(|(own, driver)| verdict::reached_before(stop.at, run, driver, &own.report))
        {
            run.stop = Some(Stop { verdict: real, ..stop });
        }
        let blocker = self.drain_run(run, own, stop.at)?;
        match (&blocker, run.stop.clone()) {
            (Some(what), _) if self.actions.is_empty() || self.failed_write().is_some() => run.stopping_waits_for(what),
            (None, Some(stop)) => {
                self.needs_live_read = true;
                run.finish(stop.verdict, self.now);
            }
            _ => {}
        }
        Ok(blocker)
    }

    /// Takes the next step in removing all that the run has, of any attempt. Says what is left.
    pub(super) fn drain_run(
        &mut self,
        run: &Run,
        own: Option<&Arc<Application>>,
        asked_at: Timestamp,
    ) -> Decided<Option<String>> {
        if run.attempt.object_uid.is_some() {
            // Its predecessors and its earlier attempts were drained before its object was created, so these are strays.
            let is_stray =
                |pod: &Arc<Pod>| self.has_ended(&pod.run_id) || (is_of(&pod.run_id, run) && !is_of_attempt(pod, run));
            let strays: Vec<_> = self.pods()?.into_iter().filter(is_stray).collect();
            self.delete_pods(&strays);
        }
        let like = self.application_like(run)?.filter(|application| is_of(&application.run_id, run));
        let applications = Vec::from_iter(own.cloned().or(like));
        let unseen = |report: &Report| run.attempt.last_driver.as_ref().is_none_or(|last| !report.is_about(last));
        let driver_is_due = own.is_some_and(|own| own.report.awaits_driver() && unseen(&own.report));
        let unanswered = self.memory.create_failure_of(&run.id).and_then(|failure| failure.unanswered_at);
        let in_flight = self.memory.create_in_flight.as_ref().filter(|(id, _)| *id == run.id);
        let may_land_until = unanswered.map(|at| at + self.grace).max(in_flight.map(|(_, until)| *until));
        let pods: Vec<_> = self.pods()?.into_iter().filter(|pod| is_of(&pod.run_id, run)).collect();
        Ok(self.drain(&applications, &pods, asked_at, driver_is_due)?.or_else(|| {
            let in_doubt = run.attempt.object_uid.is_none() && may_land_until.is_some_and(|until| !self.reached(until));
            in_doubt.then(|| "a create that the cluster has not answered".into())
        }))
    }

    /// Takes the next step in removing these objects. Says what is left, or nothing when all are gone.
    ///
    /// `driver_is_due` is set if the operator has reported a submission whose driver has not been seen.
    pub(super) fn drain(
        &mut self,
        applications: &[Arc<Application>],
        pods: &[Arc<Pod>],
        asked_at: Timestamp,
        driver_is_due: bool,
    ) -> Decided<Option<String>> {
        let (evidence, forced) = (self.evidence, self.slot.forced.clone());
        let remains = Remains {
            applications,
            pods,
            leftovers: evidence.leftovers(),
            strangers: &evidence.seen().strangers,
            forced: &forced,
        };
        let Progress { actions, blocker } =
            drain::drain(&remains, |it| self.may_be_submitting(it, asked_at, driver_is_due))?;
        actions.into_iter().for_each(|action| self.act(action));
        let Some(blocker) = blocker else { return Ok(None) };
        match blocker.may_start_driver() {
            Some(application) => self.force_past_refused_delete(application, pods),
            // No watch covers leftovers, or pods that are not Spark's.
            None if pods.iter().any(|pod| pod.role == Role::Other) => {
                self.needs_live_read = true;
                self.poll();
            }
            None if matches!(remains.leftovers, Observation::Present(found) if !found.is_empty()) => self.poll(),
            None => {}
        }
        if matches!(blocker, Blocker::Stranger(_)) {
            self.poll();
        }
        Ok(Some(match self.failed_write() {
            Some(error) => format!("{}, which the cluster does not allow: {error}", describe(&blocker)),
            None => describe(&blocker),
        }))
    }

    fn may_be_submitting(&mut self, application: &Application, asked_at: Timestamp, driver_is_due: bool) -> bool {
        let is_submitting = application.report.is_submitting();
        if application.deleting {
            // A submission can have begun just before the delete. The finalizer keeps that fact across a crash.
            (is_submitting || driver_is_due) && !self.silent_for_grace(application)
        } else {
            is_submitting && !self.silent_for_grace(application) && !self.reached(asked_at + self.grace)
        }
    }

    /// Pods normally wait for their object's deletion. If the cluster refuses that, and the operator would not start
    /// another driver, forced ones go at once.
    fn force_past_refused_delete(&mut self, application: &Arc<Application>, pods: &[Arc<Pod>]) {
        let is_refused = self.memory.failure_of(&Action::Delete(application.clone())).is_some();
        if is_refused && application.report.phase == Phase::Active && application.report.restart == Restart::Never {
            let forced: Vec<_> = pods.iter().filter(|pod| self.is_forced(pod)).cloned().collect();
            self.delete_pods(&forced);
        }
    }
}

/// The words that follow "waiting for" in a status message.
fn describe(blocker: &Blocker) -> String {
    let kind = |application: &Application| application.kind.resource().kind;
    match blocker {
        Blocker::Submission(_) => "the operator to report on a submission that may be in flight".into(),
        Blocker::Stranger(it) => format!(
            "pod {} to go: it is not this application's, but the operator would delete it with the {}",
            it.report.driver_name,
            kind(it)
        ),
        Blocker::Deletion(it) => format!("the {} to be deleted", kind(it)),
        Blocker::Finalizers(it) => {
            format!("the {} to be deleted, which {} holds up", kind(it), it.finalizers.join(" and "))
        }
        Blocker::Leftover(it) => format!("{}/{} to be deleted", it.plural, it.name),
        Blocker::Pod(pod) => {
            let node = pod.node.as_ref().map(|node| format!(" on node {node}")).unwrap_or_default();
            format!("pod {}{node} to terminate", pod.name)
        }
    }
}
