//! From the operator's object to the verdict: one status out of the object and its pods.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    decision::{Decision, is_of, may_not_delete},
    kueue::Queue,
    step::Decided,
    verdict::{self, Judgement},
    waiting,
};
use crate::{
    adapter::{Failure, Phase, Report, Restart, kind_of},
    observed::{Application, Pod, Role},
    run::{Executors, Reason, Run, State},
};

const MAX_HEALS: usize = 3;
const MAX_RETRY_DELAY_SECONDS: i64 = 365 * 24 * 3600;

impl Decision<'_> {
    pub(super) fn follow(&mut self, run: &mut Run, own: Option<&Arc<Application>>) -> Decided {
        let driver = self.note_driver(run, own.map(|application| &application.report))?;
        if let Some(application) = own {
            self.note_details(run, &application.report)?;
        }
        let Some(application) = own.filter(|application| !application.deleting) else {
            self.end_deleted(run, driver.as_deref(), own.map(Arc::as_ref));
            return Ok(());
        };
        let others: Vec<_> = self.pods()?.into_iter().filter(|pod| !is_of(&pod.run_id, run)).collect();
        if self.heal(run, application, &others) {
            return Ok(());
        }
        let queue = self.place_in_queue(application)?;
        let has_finished = application.report.phase == Phase::Succeeded
            || verdict::of_own_end(run, Some(&application.report)).is_some();
        match (driver.as_deref().filter(|pod| pod.may_run()), &application.report.phase, &queue) {
            (_, _, Queue::GivenUp(failure)) if !has_finished => {
                self.apply(run, application, Judgement::FinalOnceDrained(failure.clone()));
            }
            (_, Phase::Failed(_, failure), _) if application.report.restart == Restart::Endless => {
                self.apply(run, application, Judgement::FinalOnceDrained(failure.clone()));
            }
            (Some(pod), _, Queue::Waiting(reason, message)) if queue.has_taken_back() => {
                let state = if pod.started.is_some() { State::Running } else { State::Queued };
                run.show(state, Some((*reason, message)), self.now);
            }
            (Some(pod), ..) => match waiting::hopeless(pod) {
                Some(failure) => self.apply(run, application, Judgement::FinalOnceDrained(failure)),
                None => waiting::show(run, pod, &self.seen.events, self.now),
            },
            (None, ..) => {
                let judgement = verdict::judge(run, driver.as_deref(), &application.report);
                self.apply(run, application, queue.weigh(judgement, &application.report));
            }
        }
        self.keep_deadline(run, &application.report);
        if !run.is_final() {
            // A pod of this kind and name is left from an earlier object, since the run's is the only one there can be.
            // A pod of another kind is that kind's application's.
            let is_left_over =
                |pod: &Pod| pod.kind.is_none_or(|kind| kind == application.kind) && !may_not_delete(run, kind_of(run));
            let due: Vec<_> =
                others.into_iter().filter(|pod| is_left_over(pod) || self.has_ended(&pod.run_id)).collect();
            self.delete_pods(&due);
        }
        Ok(())
    }

    fn note_details(&mut self, run: &mut Run, report: &Report) -> Decided {
        let mut counts = Executors::default();
        for pod in self.pods_of(run)?.iter().filter(|pod| pod.role == Role::Executor) {
            match (pod.completed, pod.started) {
                (Some(true), _) => counts.finished += 1,
                (Some(false), _) => counts.failed += 1,
                (None, Some(_)) => counts.running += 1,
                (None, None) => counts.pending += 1,
            }
        }
        // Spark deletes finished executors, which only the operator still counts.
        counts.finished = counts.finished.max(report.executors_finished);
        counts.failed = counts.failed.max(report.executors_failed);
        let details = &mut run.attempt.details;
        if details.executors.is_some() || counts != Executors::default() {
            details.executors = Some(counts);
        }
        if report.phase.is_over() && report.executions > details.executions.unwrap_or(0) {
            details.executions = Some(report.executions);
        }
        details.operator_state = report.state.clone();
        details.spark_application_id = details.spark_application_id.take().or(report.spark_application_id.clone());
        details.ui_url = report.ui_url.clone().or(details.ui_url.take());
        Ok(())
    }

    /// Someone else has deleted the object. A job that had finished by then keeps its verdict.
    fn end_deleted(&mut self, run: &mut Run, driver: Option<&Pod>, own: Option<&Application>) {
        self.needs_proof = true;
        let report = own.map(|application| &application.report);
        let finished =
            own.filter(|application| application.report.phase.is_over() && driver.is_none_or(|pod| !pod.may_run()));
        match (verdict::of_own_end(run, report), finished) {
            (Some(real), _) if report.is_some_and(|report| report.is_submitting()) => run.stop(real, self.now),
            (Some(real), _) => run.finish(real, self.now),
            (None, Some(application)) => match verdict::judge(run, driver, &application.report) {
                // A late driver would be no reason to go on with an object that is being deleted.
                Judgement::AfterGrace(_) if application.report.phase != Phase::Succeeded => {
                    run.stop(verdict::deleted_externally(), self.now);
                }
                judgement => self.apply(run, application, judgement),
            },
            (None, None) => run.stop(verdict::deleted_externally(), self.now),
        }
    }

    /// Gives up an object whose submission ran into another pod, so that `start` creates it again.
    ///
    /// That is safe only if no driver of this run ever existed. The other pod is the evidence; once it has
    /// gone, an unbroken watch on pods is.
    fn heal(&mut self, run: &mut Run, application: &Application, others: &[Arc<Pod>]) -> bool {
        let report = &application.report;
        let evidence = Some((application.uid.clone(), self.seen.pod_watch_gaps));
        if others.iter().chain(&self.seen.strangers).any(|pod| pod.name == report.driver_name) {
            self.memory.collision = evidence.clone();
        }
        if run.manifest.is_none() || run.attempt.healed.len() >= MAX_HEALS {
            return false;
        }
        let stuck = match report.phase {
            Phase::Failed(Failure::Collision, _) => true,
            Phase::New => self.silent_for_grace(application),
            _ => false,
        };
        // An operator's backlog leaves thousands of objects blank, so those cost one read, and no list of pods.
        self.suspect = stuck.then(|| report.driver_name.clone());
        self.needs_proof |= stuck && (report.phase != Phase::New || self.memory.collision == evidence);
        if !stuck || self.memory.collision != evidence {
            return false;
        }
        run.attempt.healed.extend(run.attempt.object_uid.take());
        (run.attempt.details.operator_state, run.attempt.contested) = (None, false);
        let message =
            format!("pod {} held the driver's name; the application will be created again", report.driver_name);
        run.show(State::Pending, Some((Reason::WaitingForPredecessor, &message)), self.now);
        true
    }

    fn apply(&mut self, run: &mut Run, application: &Application, judgement: Judgement) {
        let unchanged = if run.state == State::Running { State::Running } else { State::Starting };
        let (state, reason, message) = match judgement {
            Judgement::Final(verdict) => {
                // An undisturbed exit 0 is its own proof. All else rests on there being no driver, now or later.
                let seen_outcome = run.attempt.last_driver.as_ref().and_then(|driver| driver.outcome.as_ref());
                self.needs_proof |= verdict.state != State::Succeeded || seen_outcome != Some(&verdict);
                return run.finish(verdict, self.now);
            }
            Judgement::FinalOnceDrained(verdict) => {
                self.needs_proof = true;
                return run.stop(verdict, self.now);
            }
            Judgement::AfterGrace(then) if self.silent_for_grace(application) => {
                return self.apply(run, application, *then);
            }
            Judgement::AfterGrace(_) if application.report.phase == Phase::Succeeded => {
                let message = "the operator reports a success; waiting to see how the driver ended";
                (unchanged, Reason::WaitingForDriver, message.into())
            }
            Judgement::AfterGrace(_) if application.report.phase.is_over() => {
                let message = "the operator reports a failure, but a driver may still appear";
                (State::Starting, Reason::WaitingForDriver, message.into())
            }
            Judgement::AfterGrace(_) => {
                let message = "the driver has ended; waiting for the operator to report its submission";
                (unchanged, Reason::WaitingForOperator, message.into())
            }
            Judgement::Queued(reason, message) => (State::Queued, reason, message),
            Judgement::Suspended => (State::Queued, Reason::Suspended, "spec.suspend is true".into()),
            Judgement::Restarting(cause) => {
                (State::Starting, Reason::Restarting, format!("waiting for the operator to run it again: {cause}"))
            }
            Judgement::WaitingForOperator => {
                let namespace = &run.name.namespace;
                let hint = format!("if this lasts, check that an operator watches the namespace {namespace}");
                (State::Starting, Reason::WaitingForOperator, format!("waiting for the operator to submit it; {hint}"))
            }
            Judgement::WaitingForDriver => {
                (State::Starting, Reason::WaitingForDriver, "submitted; waiting for the driver pod to appear".into())
            }
        };
        run.show(state, Some((reason, &message)), self.now);
    }

    /// Pauses, restarts or enforces the start deadline, as the run's state requires.
    fn keep_deadline(&mut self, run: &mut Run, report: &Report) {
        if run.state == State::Queued {
            run.attempt.queued_since.get_or_insert(self.now);
            return;
        }
        let paused = run.attempt.queued_since.take().map(|since| self.now.duration_since(since)).unwrap_or_default();
        // A job that has finished is not late in starting.
        if run.state != State::Starting || report.phase == Phase::Succeeded {
            run.attempt.start_by = None;
            return;
        }
        let timeout = run.request.as_ref().map_or(0, |request| request.start_timeout_seconds);
        let allowed = SignedDuration::from_secs(timeout + report.retry_delay_seconds.clamp(0, MAX_RETRY_DELAY_SECONDS));
        let deadline = run.attempt.start_by.map_or(self.now + allowed, |deadline| deadline + paused);
        run.attempt.start_by = Some(deadline);
        if !self.reached(deadline) {
            return;
        }
        if report.restart.repeats() && run.started_at.is_some() {
            let last = run.message.clone().unwrap_or_default();
            let message = format!("no driver has run for over {timeout} s: {last}");
            run.show(State::Starting, Some((Reason::Stalled, &message)), self.now);
        } else {
            self.needs_proof = true;
            run.stop(verdict::timed_out(run), self.now);
        }
    }
}
