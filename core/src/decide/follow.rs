//! From the operator's object to the verdict: one status out of the object and its pods.

use std::sync::Arc;

use super::{
    decision::{Decision, is_of, is_of_attempt, may_not_delete},
    kueue::Queue,
    step::Decided,
    verdict::{self, Judgement},
    waiting,
};
use crate::{
    adapter::{Phase, Report, Restart, kind_of},
    observed::{Application, Pod, Role},
    run::{Executors, Reason, Run, State},
};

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
        let others: Vec<_> = self.pods()?.into_iter().filter(|pod| !is_of_attempt(pod, run)).collect();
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
                run.set_status(state, Some((*reason, message)), self.now);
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
            let is_stray = |pod: &Pod| is_of(&pod.run_id, run) || self.has_ended(&pod.run_id);
            let due: Vec<_> = others.into_iter().filter(|pod| is_left_over(pod) || is_stray(pod)).collect();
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
        self.needs_live_read = true;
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

    fn apply(&mut self, run: &mut Run, application: &Application, judgement: Judgement) {
        let unchanged = if run.state == State::Running { State::Running } else { State::Starting };
        let (state, reason, message) = match judgement {
            // Someone's deletion of the application ends all retrying.
            Judgement::Final(end) | Judgement::FinalOnceDrained(end)
                if !application.deleting && self.retry(run, &end) =>
            {
                return;
            }
            Judgement::Final(verdict) => {
                // An undisturbed exit 0 is its own proof, unless the operator repeats successes: the cache may then show
                // an earlier execution's driver. All else rests on there being no driver, now or later.
                let seen_outcome = run.attempt.last_driver.as_ref().and_then(|driver| driver.outcome.as_ref());
                self.needs_live_read |= verdict.state != State::Succeeded || seen_outcome != Some(&verdict);
                self.needs_live_read |= application.report.restart.repeats();
                return run.finish(verdict, self.now);
            }
            Judgement::FinalOnceDrained(verdict) => {
                self.needs_live_read = true;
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
        run.set_status(state, Some((reason, &message)), self.now);
    }
}
