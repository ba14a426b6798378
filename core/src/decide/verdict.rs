//! How a driver's end and an operator's report make a verdict. `docs/concepts/verdicts.md` has this as a table,
//! whose rows the comments cite as V1 and so on.

use jiff::Timestamp;

use super::waiting;
use crate::{
    adapter::{Failure, Phase, Report},
    error_messages::{Meaning, Topic, meaning},
    observed::{Exit, Pod},
    run::{Reason, Run, State, Verdict, success},
};

/// What the driver's end says, if it was its own (V1, V2, V5 to V7, V12).
pub fn of_exit(pod: &Pod) -> Option<Verdict> {
    let lost =
        || Reason::DriverLost.retryable_failure(&format!("the driver pod {} failed without an exit code", pod.name));
    pod.exit.as_deref().map(exited).or(pod.completed.map(|succeeded| if succeeded { success(None) } else { lost() }))
}

/// Whether this end is the driver's own exit with an error. Only then does its log tell the cause.
pub fn is_own_failure(pod: &Pod, end: &Verdict) -> bool {
    Reason::DriverFailed.explains(end) && of_exit(pod).as_ref() == Some(end)
}

/// V11.
pub fn deleted(pod: &str) -> Verdict {
    Reason::DriverLost.retryable_failure(&format!("the driver pod {pod} was deleted before it finished"))
}

/// V8 to V10, V12, V27, and V33 to V35.
pub fn disrupted(reason: &str, message: &str) -> Verdict {
    let text = format!("Kubernetes ended the driver ({reason}): {message}");
    let own_disk_limit = ["usage exceeds the total limit", "ephemeral storage limit", "Usage of EmptyDir volume"];
    match reason {
        "DeadlineExceeded" => Reason::DriverFailed.job_failure(&text),
        "NodeLost" | "DeletionByTaintManager" | "DeletionByPodGC" => Reason::DriverLost.retryable_failure(&text),
        _ if own_disk_limit.iter().any(|sign| message.contains(sign)) => Reason::DriverEvicted.job_failure(&text),
        _ if meaning(Topic::Scheduling, &format!("{reason}: ")) == Some(Meaning::Persistent) => {
            Reason::DriverEvicted.job_failure(&text)
        }
        _ => Reason::DriverEvicted.retryable_failure(&text),
    }
}

fn exited(exit: &Exit) -> Verdict {
    let who = exit.init_container.as_ref().map_or("the driver".into(), |name| format!("the init container {name}"));
    let detail = if exit.message.is_empty() { String::new() } else { format!(": {}", exit.message) };
    match exit.reason.as_str() {
        // Also with exit code 0: the kernel may have killed only a child, such as PySpark's Python.
        "OOMKilled" => Reason::DriverOomKilled.job_failure(&format!("{who} exceeded its memory limit")),
        // The second is what a container runtime reports after its node has restarted.
        "ContainerStatusUnknown" | "Unknown" => {
            Reason::DriverLost.retryable_failure(&format!("the node lost track of {who}"))
        }
        _ if exit.code == 0 => success(None),
        _ => Reason::DriverFailed.job_failure(&format!("{who} exited with code {}{detail}", exit.code)),
    }
}

pub fn timed_out(run: &Run) -> Verdict {
    let seconds = run.request.as_ref().map_or(0, |request| request.start_timeout_seconds);
    let last = run.message.as_deref().unwrap_or_default();
    let message = format!("no driver ran within {seconds} s; last status: {last}");
    Verdict { retryable: !waiting::is_jobs_fault(run), ..Reason::StartTimeout.job_failure(&message) }
}

pub fn deleted_externally() -> Verdict {
    Reason::DeletedExternally.ends(State::Cancelled, "someone else deleted or took over the application")
}

/// The verdict of a driver that ended by itself, if the operator would not have run it again.
pub fn of_own_end(run: &Run, report: Option<&Report>) -> Option<Verdict> {
    let last = run.attempt.last_driver.as_ref()?;
    let outcome = last.outcome.clone()?;
    let settled = match report {
        Some(report) if outcome.state == State::Succeeded => !report.restart.repeats(),
        Some(report) => match report.phase {
            Phase::Failed(Failure::Collision, _) => !report.restart.retries(),
            _ if !report.is_about(last) => false,
            ref phase => phase.is_over() || (*phase == Phase::Active && !report.restart.retries()),
        },
        None => outcome.state == State::Succeeded,
    };
    let disturbed = Reason::DriverLost.explains(&outcome) || Reason::DriverEvicted.explains(&outcome);
    (settled && !disturbed).then_some(outcome)
}

/// The real verdict of a run whose driver was seen to end before the run was told to stop (V24).
pub fn reached_before(stop: Timestamp, run: &Run, driver: &Pod, report: &Report) -> Option<Verdict> {
    of_own_end(run, Some(report))
        .filter(|end| !run.would_retry(end))
        .filter(|_| driver.exit.as_ref().and_then(|exit| exit.at).is_some_and(|end| end <= stop))
}

/// What a run with no driver at work has come to.
#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Final(Verdict),
    /// Final once the application is gone, since the operator might start it again.
    FinalOnceDrained(Verdict),
    /// A driver may still appear, or the operator still report; after the grace, this.
    AfterGrace(Box<Judgement>),
    Suspended,
    Queued(Reason, String),
    Restarting(String),
    WaitingForOperator,
    WaitingForDriver,
}

/// Weighs the operator's report against the last driver. `pod` is that driver, if it is still there.
pub fn judge(run: &Run, pod: Option<&Pod>, report: &Report) -> Judgement {
    use Judgement::*;
    let standing = pod.is_some_and(|pod| !pod.deleting);
    let last = run.attempt.last_driver.as_ref();
    let last_outcome = last.and_then(|driver| driver.outcome.clone());
    let same_submission = last.is_some_and(|driver| report.is_about(driver));
    // Whether the report is about the driver that we saw, and not about a later one.
    let current = last.is_some() && (standing || same_submission || report.submission.is_none());
    let outcome = last_outcome.clone().filter(|_| current);
    let vanished = || Reason::DriverLost.retryable_failure("the driver pod disappeared before its result was known");

    if let Some(succeeded) =
        last_outcome.clone().filter(|end| end.state == State::Succeeded && !report.restart.repeats())
    {
        return match report.phase {
            // V23. Until the submission is reported, any write to the object can make Kubeflow submit again.
            Phase::New | Phase::Restarting(_) if standing && report.is_submitting() && !same_submission => {
                AfterGrace(Box::new(FinalOnceDrained(succeeded)))
            }
            // V3.
            Phase::Restarting(_) | Phase::Suspended => FinalOnceDrained(succeeded),
            Phase::New | Phase::Active if !standing && (report.restart.retries() || !same_submission) => {
                FinalOnceDrained(succeeded)
            }
            // V1, V2 and V16.
            _ => Final(succeeded),
        };
    }
    let ended = |outcome: &Verdict| outcome.message.clone().unwrap_or_else(|| "the driver has finished".into());
    match &report.phase {
        Phase::Suspended => Suspended,
        // V4 and V14.
        Phase::Restarting(cause) => match outcome.filter(|outcome| !Reason::DriverLost.explains(outcome)) {
            Some(outcome) => Restarting(ended(&outcome)),
            None => Restarting(cause.clone()),
        },
        Phase::New if last.is_none() => WaitingForOperator,
        Phase::New if report.restart.repeats() => WaitingForOperator,
        // V23.
        Phase::New => AfterGrace(Box::new(FinalOnceDrained(last_outcome.unwrap_or_else(vanished)))),
        Phase::Active if !current => WaitingForDriver,
        // V4 and V14.
        Phase::Active if report.restart.retries() || report.restart.repeats() => {
            Restarting(ended(&outcome.unwrap_or_else(vanished)))
        }
        // The driver's own row, or V18 if its end went unseen.
        Phase::Active => Final(outcome.unwrap_or_else(vanished)),
        // V26.
        Phase::Succeeded | Phase::Failed(Failure::Driver, _) if run.attempt.contested && outcome.is_none() => {
            let message = "the operator reports on another pod that held the driver's name";
            Final(Reason::DriverNotFound.retryable_failure(message))
        }
        Phase::Succeeded => {
            // The operator's word outweighs what we saw only if it has run the job again since.
            let outcome =
                outcome.or(last_outcome.filter(|_| Some(report.executions) <= run.attempt.details.executions));
            // V17. A driver can come and go within the lag of the watch on pods, and no live read shows that it did.
            let unseen = || {
                AfterGrace(Box::new(Final(success(Some("as the operator reports; the driver pod was already gone")))))
            };
            outcome.map_or_else(unseen, Final)
        }
        Phase::Failed(failure, reported) => match (failure, outcome) {
            // The operator deleted the driver because of its own failure, which is the better explanation.
            (Failure::Operator, Some(outcome)) if Reason::DriverLost.explains(&outcome) => Final(reported.clone()),
            // The driver's own row.
            (_, Some(outcome)) => Final(outcome),
            // V18, and then V19.
            (Failure::DriverMissing, None) if current => Final(vanished()),
            (Failure::DriverMissing, None) => AfterGrace(Box::new(Final(reported.clone()))),
            // V20.
            (Failure::Collision, None) => AfterGrace(Box::new(Final(match last {
                Some(_) => last_outcome.unwrap_or_else(vanished),
                None => reported.clone(),
            }))),
            // V17, V21 and V22.
            (Failure::Driver | Failure::Operator, None) => Final(reported.clone()),
        },
    }
}
