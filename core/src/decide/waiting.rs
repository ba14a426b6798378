//! What a run shows while its driver pod exists and has not ended.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    error_messages::{Meaning, Topic, meaning},
    observed::{Happening, Pod, PodEvent},
    run::{Reason, Run, State, Verdict},
};

/// How long a mount that fails in every healthy start must keep failing before it is shown.
const ROUTINE: SignedDuration = SignedDuration::from_secs(10);

/// The verdict of a driver that can never start (V38).
pub fn hopeless(pod: &Pod) -> Option<Verdict> {
    let waiting = pod.waiting.as_ref().filter(|waiting| waiting.is_hopeless && !pod.deleting)?;
    Some(waiting.reason.job_failure(&format!("pod {} {}", pod.name, waiting.what)))
}

pub fn show(run: &mut Run, pod: &Pod, events: &[Arc<PodEvent>], now: Timestamp) {
    let name = &pod.name;
    let why = match (&pod.waiting, warning(pod, events)) {
        _ if pod.deleting => {
            let node = pod.node.as_deref().unwrap_or("none");
            Some((Reason::DriverTerminating, format!("waiting for pod {name} on node {node} to terminate")))
        }
        _ if pod.started.is_some() => None,
        // A back-off need not repeat why the pull failed.
        (Some(it), _)
            if it.reason == Reason::ImagePull && it.what.contains("Back-off") && run.has_reason(it.reason) =>
        {
            return;
        }
        (Some(waiting), _) => Some((waiting.reason, format!("pod {name} {}", waiting.what))),
        (None, Some(warning)) => {
            let reason =
                if warning.what == Happening::FailedMount { Reason::VolumeMount } else { Reason::WaitingForDriver };
            Some((reason, format!("pod {name} cannot start: {}", warning.message)))
        }
        (None, None) => Some((Reason::WaitingForDriver, format!("pod {name} waits for its containers to start"))),
    };
    let state = match why {
        _ if pod.started.is_some() => State::Running,
        Some((Reason::SchedulingGated | Reason::WaitingForQuota, _)) => State::Queued,
        _ => State::Starting,
    };
    run.set_status(state, why.as_ref().map(|(reason, message)| (*reason, message.as_str())), now);
}

/// The warning that best explains why the pod has not been set up, if one still holds.
fn warning<'a>(pod: &Pod, events: &'a [Arc<PodEvent>]) -> Option<&'a Arc<PodEvent>> {
    let own = || events.iter().filter(|event| event.pod_uid == pod.uid);
    let meaning = |event: &PodEvent| meaning(Topic::Mount, &event.message);
    let holds = |event: &&Arc<PodEvent>| match event.what {
        Happening::FailedMount => meaning(event) != Some(Meaning::Routine) || event.span() >= ROUTINE,
        what => what == Happening::Warning,
    };
    let is_set_up = pod.is_set_up || own().any(|event| event.what == Happening::Pulling);
    // A mount's time-out follows its cause, and does not repeat it.
    own()
        .filter(holds)
        .max_by_key(|event| (meaning(event) == Some(Meaning::Persistent), event.version))
        .filter(|_| !is_set_up)
}

/// Whether what the run waits for is the manifest's fault, and would stop a second run too.
pub fn is_jobs_fault(run: &Run) -> bool {
    let topics = [
        (Reason::ImagePull, Topic::Pull),
        (Reason::ContainerConfig, Topic::Container),
        (Reason::VolumeMount, Topic::Mount),
        (Reason::Unschedulable, Topic::Scheduling),
    ];
    let message = run.message.as_deref().unwrap_or_default();
    topics
        .iter()
        .any(|(reason, topic)| run.has_reason(*reason) && meaning(*topic, message) == Some(Meaning::Persistent))
}
