//! Why a driver's container has not started, as far as the pod's status tells.

use k8s_openapi::api::core::v1::Container;
use sparkgate_text::brief;

use super::containers::{Containers, condition, is_sidecar, runs};
use crate::{
    error_messages::{Meaning, Topic, meaning},
    run::Reason,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiting {
    pub reason: Reason,
    /// The words that follow the pod's name in a status message.
    pub what: String,
    /// Nothing that anyone does to the cluster can make it start.
    pub is_hopeless: bool,
}

impl Waiting {
    pub(super) fn read(pod: &Containers) -> Option<Self> {
        if pod.spec.node_name.is_none() { Some(for_a_node(pod)) } else { on_the_node(pod) }
    }

    fn new(reason: Reason, what: &str) -> Self {
        Self { reason, what: brief(what), is_hopeless: false }
    }
}

fn for_a_node(pod: &Containers) -> Waiting {
    let gates: Vec<&str> = pod.spec.scheduling_gates.iter().flatten().map(|gate| gate.name.as_str()).collect();
    if !gates.is_empty() {
        return Waiting::new(
            Reason::SchedulingGated,
            &format!("waits behind the scheduling gate {}", gates.join(", ")),
        );
    }
    let scheduler = pod.spec.scheduler_name.as_deref().unwrap_or_default();
    let queued =
        |why: &str| Waiting::new(Reason::WaitingForQuota, &format!("waits in the queue of {scheduler}: {why}"));
    // The condition of a gate stays until the scheduler has something else to say.
    let unscheduled = condition(pod.status, "PodScheduled", "False");
    let Some(unscheduled) = unscheduled.filter(|unscheduled| unscheduled.reason.as_deref() != Some("SchedulingGated"))
    else {
        return match scheduler {
            // YuniKorn writes nothing on a pod until its application is let out of the queue.
            "yunikorn" => queued("if this lasts, check that the scheduler runs"),
            _ => Waiting::new(Reason::WaitingForDriver, "waits for the scheduler"),
        };
    };
    let message = unscheduled.message.as_deref().unwrap_or("no details");
    match meaning(Topic::Scheduling, &format!("{}: {message}", unscheduled.reason.as_deref().unwrap_or_default())) {
        Some(Meaning::Queued) => queued(message),
        _ => Waiting::new(Reason::Unschedulable, &format!("cannot be scheduled: {message}")),
    }
}

fn on_the_node(pod: &Containers) -> Option<Waiting> {
    // Spark starts whatever becomes of a plain sidecar, so only these can hold it up.
    let trouble = pod.inits().chain(pod.spark).find_map(|container| trouble(pod, container));
    trouble.or_else(|| {
        let holds_up = |init: &&Container| {
            pod.status_of(init)
                .is_some_and(|status| runs(status) && !(is_sidecar(init) && status.started == Some(true)))
        };
        let init = pod.inits().filter(holds_up).last()?;
        let kind = if is_sidecar(init) { "sidecar" } else { "init container" };
        Some(Waiting::new(Reason::WaitingForDriver, &format!("waits for its {kind} {}", init.name)))
    })
}

fn trouble(pod: &Containers, container: &Container) -> Option<Waiting> {
    let status = pod.status_of(container)?;
    let wait = status.state.as_ref()?.waiting.as_ref()?;
    let (reason, topic, what) = match wait.reason.as_deref()? {
        "" | "ContainerCreating" | "PodInitializing" => return None,
        reason
            if reason.contains("Image") || ["RegistryUnavailable", "SignatureValidationFailed"].contains(&reason) =>
        {
            (Reason::ImagePull, Topic::Pull, format!("cannot pull {}", status.image))
        }
        _ => (Reason::ContainerConfig, Topic::Container, format!("cannot start {}", container.name)),
    };
    let message = wait.message.as_deref().unwrap_or("no details");
    let is_hopeless = meaning(topic, message) == Some(Meaning::Hopeless);
    Some(Waiting { is_hopeless, ..Waiting::new(reason, &format!("{what}: {message}")) })
}
