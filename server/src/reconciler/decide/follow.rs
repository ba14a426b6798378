//! From the operator's object to the verdict: one status out of the object and its pods.

use std::sync::Arc;

use jiff::SignedDuration;
use sparkgate_crds::{Record, SeenDriver};
use sparkgate_proto::{Driver, Executors, State};

use super::{
    Played, Turn, is_of,
    queue::Queue,
    spares,
    verdict::{self, Judgement},
};
use crate::{
    adapter::kind_of,
    observed::{Application, Failure, Phase, Pod, Report, Role},
    reason::Reason,
    slot::Status,
};

const MAX_HEALS: usize = 3;
const MAX_RETRY_DELAY_SECONDS: i64 = 365 * 24 * 3600;

impl Turn<'_> {
    pub(super) fn follow(&mut self, record: &mut Record, own: Option<&Arc<Application>>) -> Played {
        let driver = self.note_driver(record, own.map(|application| &application.report))?;
        if let Some(application) = own {
            self.note_details(record, &application.report)?;
        }
        let Some(application) = own.filter(|application| !application.deleting) else {
            self.end_deleted(record, driver.as_deref(), own.map(Arc::as_ref));
            return Ok(());
        };
        let others: Vec<_> = self.pods()?.into_iter().filter(|pod| !is_of(&pod.run_id, record)).collect();
        if self.heal(record, application, &others) {
            return Ok(());
        }
        let queue = self.place_in_queue(application)?;
        match (driver.as_deref().filter(|pod| pod.may_run()), &application.report.phase, &queue) {
            (_, Phase::Failed(_, failure), _) if application.report.endless => {
                self.apply(record, application, Judgement::FinalOnceDrained(failure.clone()));
            }
            (Some(pod), _, Queue::Held(Reason::Preempted, message)) => {
                let state = if pod.started.is_some() { State::Running } else { State::Queued };
                record.show(state, Some((Reason::Preempted, message)), self.now);
            }
            (Some(pod), ..) => self.show_driver(record, pod),
            (None, ..) => {
                let judgement = verdict::judge(record, driver.as_deref(), &application.report);
                self.apply(record, application, queue.weigh(judgement, &application.report));
            }
        }
        self.keep_deadline(record, &application.report);
        if !record.run.is_final {
            let may_delete = !spares(record, kind_of(record));
            let due: Vec<_> = others.into_iter().filter(|pod| may_delete || self.has_ended(&pod.run_id)).collect();
            self.delete_pods(&due);
        }
        Ok(())
    }

    /// Records the run's newest driver, and returns it if it still exists.
    pub(super) fn note_driver(&mut self, record: &mut Record, report: Option<&Report>) -> Played<Option<Arc<Pod>>> {
        let run_id = Some(record.run.run_id.clone());
        let is_driver = |pod: &&Arc<Pod>| pod.role == Role::Driver && pod.run_id == run_id;
        let pods = self.pods()?;
        let present = pods.iter().filter(is_driver).max_by_key(|pod| (pod.may_run(), !pod.deleting, pod.created));
        let last = record.last_driver.clone();
        let mut others = pods.iter().chain(&self.seen.strangers).filter(|pod| pod.run_id != run_id);
        record.contested |= report.is_some_and(|report| others.any(|pod| pod.name == report.driver_name));
        let is_last = |pod: &Pod| last.as_ref().is_some_and(|last| last.uid == pod.uid);
        // A departed driver that is not the recorded one is news only if it departed after the recorded one.
        let departed = self.seen.departed.iter().rfind(is_driver);
        let departed = departed.filter(|_| last.is_none() || self.seen.departed.iter().any(|pod| is_last(pod)));
        if let Some(pod) = present.or(departed) {
            let known = last.clone().filter(|_| is_last(pod)).and_then(|last| last.outcome);
            // Once a pod is being deleted, the first observer knew best what came first.
            let outcome = known.clone().filter(|_| pod.deleting).or_else(|| verdict::outcome(pod));
            if !is_last(pod) {
                let counted = report.filter(|report| report.submission == pod.submission).map_or(0, |r| r.executions);
                record.run.attempt = Some(counted.max(record.run.attempt.unwrap_or(0) + 1));
            }
            if known.is_none() && outcome.is_some() && (pod.started.is_some() || report.is_some_and(|r| !r.repeats)) {
                record.start_by = None;
            }
            let new =
                SeenDriver { uid: pod.uid.clone(), attempt: record.run.attempt.unwrap_or(1), ..SeenDriver::default() };
            let same = last.clone().filter(|_| is_last(pod));
            record.last_driver =
                Some(SeenDriver { submission: pod.submission.clone(), outcome, ..same.unwrap_or(new) });
            let exit_code = pod.exit.as_ref().filter(|exit| exit.init_container.is_none()).map(|exit| exit.code);
            record.run.driver = Some(Driver { pod_name: pod.name.clone(), exit_code });
            record.run.started_at = record.run.started_at.or(pod.started.map(|time| time.max(record.run.accepted_at)));
            record.run.spark_application_id =
                pod.spark_application_id.clone().or(record.run.spark_application_id.take());
            record.manifest = None;
        }
        Ok(present.cloned())
    }

    fn note_details(&mut self, record: &mut Record, report: &Report) -> Played {
        let mut counts = Executors::default();
        for pod in self.pods_of(record)?.iter().filter(|pod| pod.role == Role::Executor) {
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
        let run = &mut record.run;
        if run.executors.is_some() || counts != Executors::default() {
            run.executors = Some(counts);
        }
        if report.phase.is_over() && report.executions > run.attempt.unwrap_or(0) {
            run.attempt = Some(report.executions);
        }
        run.operator_state = report.state.clone();
        run.spark_application_id = run.spark_application_id.take().or(report.spark_application_id.clone());
        run.ui_url = report.ui_url.clone().or(run.ui_url.take());
        Ok(())
    }

    /// Someone else has deleted the object. A job that had finished by then keeps its verdict.
    fn end_deleted(&mut self, record: &mut Record, driver: Option<&Pod>, own: Option<&Application>) {
        self.needs_proof = true;
        let report = own.map(|application| &application.report);
        let finished =
            own.filter(|application| application.report.phase.is_over() && driver.is_none_or(|pod| !pod.may_run()));
        match (verdict::of_own_end(record, report), finished) {
            (Some(real), _) if report.is_some_and(|report| report.submitting) => record.stop(real, self.now),
            (Some(real), _) => record.finish(real, self.now),
            (None, Some(application)) => match verdict::judge(record, driver, &application.report) {
                // A late driver would be no reason to go on with an object that is being deleted.
                Judgement::AfterGrace(_) if application.report.phase != Phase::Succeeded => {
                    record.stop(verdict::deleted_externally(), self.now);
                }
                judgement => self.apply(record, application, judgement),
            },
            (None, None) => record.stop(verdict::deleted_externally(), self.now),
        }
    }

    /// Gives up an object whose submission ran into another pod, so that `start` creates it again.
    ///
    /// That is safe only if no driver of this run ever existed. The other pod is the evidence; once it has
    /// gone, an unbroken watch on pods is.
    fn heal(&mut self, record: &mut Record, application: &Application, others: &[Arc<Pod>]) -> bool {
        let report = &application.report;
        let evidence = Some((application.uid.clone(), self.seen.pod_watch_gaps));
        if others.iter().chain(&self.seen.strangers).any(|pod| pod.name == report.driver_name) {
            self.memory.collision = evidence.clone();
        }
        if record.manifest.is_none() || record.healed.len() >= MAX_HEALS {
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
        record.healed.extend(record.object_uid.take());
        (record.run.operator_state, record.contested) = (None, false);
        let message =
            format!("pod {} held the driver's name; the application will be created again", report.driver_name);
        record.show(State::Pending, Some((Reason::WaitingForPredecessor, &message)), self.now);
        true
    }

    fn show_driver(&self, record: &mut Record, pod: &Pod) {
        let name = &pod.name;
        let state = if pod.started.is_some() { State::Running } else { State::Starting };
        let warnings =
            self.seen.warnings.iter().filter(|warning| warning.pod_uid == pod.uid && !warning.about_scheduling);
        let warning = warnings.max_by_key(|warning| warning.version);
        let why = match (&pod.waiting, warning) {
            _ if pod.deleting => {
                let node = pod.node.as_deref().unwrap_or("none");
                Some((Reason::DriverTerminating, format!("waiting for pod {name} on node {node} to terminate")))
            }
            _ if state == State::Running => None,
            // A back-off does not repeat why the pull failed.
            (Some((Reason::ImagePull, what)), _) if what.contains("Back-off") && Reason::ImagePull.is_shown(record) => {
                return;
            }
            (Some((reason, what)), _) => Some((*reason, format!("pod {name} {what}"))),
            (None, Some(warning)) => {
                let reason = if warning.about_volume { Reason::VolumeMount } else { Reason::WaitingForDriver };
                Some((reason, format!("pod {name} cannot start: {}", warning.message)))
            }
            (None, None) => Some((Reason::WaitingForDriver, format!("pod {name} waits for its containers to start"))),
        };
        record.show(state, why.as_ref().map(|(reason, message)| (*reason, message.as_str())), self.now);
    }

    fn apply(&mut self, record: &mut Record, application: &Application, judgement: Judgement) {
        let unchanged = if record.run.state == State::Running { State::Running } else { State::Starting };
        let (state, reason, message) = match judgement {
            Judgement::Final(verdict) => {
                // An undisturbed exit 0 is its own proof. All else rests on there being no driver, now or later.
                let seen_outcome = record.last_driver.as_ref().and_then(|driver| driver.outcome.as_ref());
                self.needs_proof |= verdict.state != State::Succeeded || seen_outcome != Some(&verdict);
                return record.finish(verdict, self.now);
            }
            Judgement::FinalOnceDrained(verdict) => {
                self.needs_proof = true;
                return record.stop(verdict, self.now);
            }
            Judgement::AfterGrace(then) if self.silent_for_grace(application) => {
                return self.apply(record, application, *then);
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
                let namespace = &record.run.namespace;
                let hint = format!("if this lasts, check that an operator watches the namespace {namespace}");
                (State::Starting, Reason::WaitingForOperator, format!("waiting for the operator to submit it; {hint}"))
            }
            Judgement::WaitingForDriver => {
                (State::Starting, Reason::WaitingForDriver, "submitted; waiting for the driver pod to appear".into())
            }
        };
        record.show(state, Some((reason, &message)), self.now);
    }

    /// Pauses, restarts or enforces the start deadline, as the run's state requires.
    fn keep_deadline(&mut self, record: &mut Record, report: &Report) {
        if record.run.state == State::Queued {
            record.queued_since.get_or_insert(self.now);
            return;
        }
        let paused = record.queued_since.take().map(|since| self.now.duration_since(since)).unwrap_or_default();
        // A job that has finished is not late in starting.
        if record.run.state != State::Starting || report.phase == Phase::Succeeded {
            record.start_by = None;
            return;
        }
        let timeout = record.request.as_ref().map_or(0, |request| request.start_timeout_seconds);
        let allowed = SignedDuration::from_secs(timeout + report.retry_delay_seconds.clamp(0, MAX_RETRY_DELAY_SECONDS));
        let deadline = record.start_by.map_or(self.now + allowed, |deadline| deadline + paused);
        record.start_by = Some(deadline);
        if !self.reached(deadline) {
            return;
        }
        if report.repeats && record.run.started_at.is_some() {
            let last = record.run.message.clone().unwrap_or_default();
            let message = format!("no driver has run for over {timeout} s: {last}");
            record.show(State::Starting, Some((Reason::Stalled, &message)), self.now);
        } else {
            self.needs_proof = true;
            record.stop(verdict::timed_out(record), self.now);
        }
    }
}
