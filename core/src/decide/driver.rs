//! Keeps in a run what is known of its driver, since the pod can go at any moment.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{
    Memory,
    decision::{Decision, is_of_attempt},
    step::Decided,
};
use crate::{
    adapter::{Phase, Report},
    evidence::Evidence,
    observed::{Disturbance, Pod, Role},
    run::{Driver, Run, SeenDriver},
    slot::{self, Slot},
};

/// For a replica that does not lead: the slot with a driver's deletion noted, if the leader has not noted it.
///
/// A leader whose watch is broken would otherwise have only the operator's word, to which any exit 0 is a success.
pub fn note_stopped_driver(stored: &Slot, evidence: &Evidence, now: Timestamp) -> Option<Slot> {
    let (at, seen, mut memory) = (stored.holder()?, evidence.seen(), Memory::default());
    let mut run = stored.runs[at].clone();
    let mut decision = Decision::new(stored.clone(), evidence, &mut memory, SignedDuration::ZERO, now);
    let pods = decision.pods_of(&run).ok()?;
    let own = || seen.departed.iter().chain(&pods).filter(|pod| pod.role == Role::Driver && is_of_attempt(pod, &run));
    let was_stopped = |pod: &&Arc<Pod>| {
        pod.deleting && pod.disturbance.as_ref().is_some_and(|how| *how != Disturbance::DeletedNearItsEnd)
    };
    let stopped = own().next_back().filter(was_stopped)?.uid.clone();
    // A replica that has yet to see the recorded driver is itself behind.
    let is_news = run
        .attempt
        .last_driver
        .as_ref()
        .is_none_or(|last| own().any(|pod| pod.uid == last.uid) && (last.uid != stopped || last.outcome.is_none()));
    if !is_news || run.attempt.object_uid.is_none() {
        return None;
    }
    decision.note_driver(&mut run, None).ok()?;
    run.attempt.last_driver.as_ref().filter(|noted| noted.uid == stopped)?;
    decision.slot.runs[at] = run;
    slot::assign_sequences(stored, &mut decision.slot);
    Some(decision.slot)
}

impl Decision<'_> {
    /// Records the run's newest driver, and returns it if it still exists.
    pub(super) fn note_driver(&mut self, run: &mut Run, report: Option<&Report>) -> Decided<Option<Arc<Pod>>> {
        let is_driver = |pod: &&Arc<Pod>| pod.role == Role::Driver && is_of_attempt(pod, run);
        let pods = self.pods()?;
        let present = pods.iter().filter(is_driver).max_by_key(|pod| (pod.may_run(), !pod.deleting, pod.created));
        let last = run.attempt.last_driver.clone();
        let mut others = pods.iter().chain(&self.seen.strangers).filter(|pod| !is_of_attempt(pod, run));
        let is_contested = report.is_some_and(|report| others.any(|pod| pod.name == report.driver_name));
        let is_last = |pod: &Pod| last.as_ref().is_some_and(|last| last.uid == pod.uid);
        // A departed driver that is not the recorded one is news only if it departed after the recorded one.
        let departed = self.seen.departed.iter().rfind(is_driver);
        let departed = departed.filter(|_| last.is_none() || self.seen.departed.iter().any(|pod| is_last(pod)));
        run.attempt.contested |= is_contested;
        if let Some(pod) = present.or(departed) {
            let known = last.clone().filter(|_| is_last(pod)).and_then(|last| last.outcome);
            // A stored outcome stays: whoever stored it saw the order of events, and Events that may have expired.
            let outcome = if known.is_some() { known.clone() } else { self.outcome(pod, present.is_some())? };
            if !is_last(pod) {
                let counted = report.filter(|report| report.submission == pod.submission).map_or(0, |r| r.executions);
                run.attempt.details.executions = Some(counted.max(run.attempt.details.executions.unwrap_or(0) + 1));
            }
            if known.is_none()
                && outcome.is_some()
                && (pod.started.is_some() || report.is_some_and(|r| !r.restart.repeats()))
            {
                run.attempt.start_by = None;
            }
            let new = SeenDriver {
                uid: pod.uid.clone(),
                execution: run.attempt.details.executions.unwrap_or(1),
                ..SeenDriver::default()
            };
            let same = last.clone().filter(|_| is_last(pod));
            run.attempt.last_driver =
                Some(SeenDriver { submission: pod.submission.clone(), outcome, ..same.unwrap_or(new) });
            let exit_code = pod.exit.as_ref().filter(|exit| exit.init_container.is_none()).map(|exit| exit.code);
            run.attempt.details.driver = Some(Driver { pod_name: pod.name.clone(), exit_code });
            let started = pod.started.map(|time| time.max(run.attempt_began_at()));
            run.started_at = run.started_at.or(started);
            if run.retry_number() > 0 {
                run.recovery.attempt_started_at = run.recovery.attempt_started_at.or(started);
            }
            run.attempt.details.spark_application_id =
                pod.spark_application_id.clone().or(run.attempt.details.spark_application_id.take());
            if !run.has_retries_left() {
                run.manifest = None;
            }
        }
        if let Some(report) = report.filter(|report| present.is_none() && report.phase == Phase::Succeeded) {
            self.doubt_the_operator(run, report)?;
        }
        Ok(present.cloned())
    }
}
