//! A pod, trimmed to what decides a run's status.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{self as core, ContainerStatus, PodStatus};
use sparkgate_crds::RUN_ID_LABEL;

use crate::{
    adapter::Kind,
    clock,
    reason::Reason,
    text::{brief, clip},
};

/// How far a node's clock may differ from the API server's without a killed driver passing for a finished one.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub created: Timestamp,
    /// The application that it is labelled as belonging to.
    pub application: Option<String>,
    pub run_id: Option<String>,
    /// Tells this pod's submission from the run's other ones.
    pub submission: Option<String>,
    pub spark_application_id: Option<String>,
    pub role: Role,
    pub executor_id: Option<String>,
    /// The name of its Spark container.
    pub container: String,
    pub node: Option<String>,
    pub deleting: bool,
    /// It has been deleted without grace, so only a finalizer can still hold it.
    pub graceless: bool,
    /// `Some(succeeded)` once all of its containers have ended.
    pub completed: Option<bool>,
    /// When its Spark container started.
    pub started: Option<Timestamp>,
    /// Why its Spark container has not started.
    pub waiting: Option<(Reason, String)>,
    /// Boxed, since most pods in the cache have none.
    pub exit: Option<Box<Exit>>,
    /// What was done to it before its Spark container ended.
    pub disturbance: Option<Disturbance>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    Driver,
    Executor,
    #[default]
    Other,
}

/// How a container ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exit {
    /// Set if an init container ended the pod before Spark started.
    pub init_container: Option<String>,
    pub code: i32,
    pub reason: String,
    pub message: String,
    pub at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Disturbance {
    Deleted,
    /// Kubernetes ended it, with this reason and message.
    Disrupted(String, String),
}

impl Pod {
    /// Whether Spark runs in it, or may yet.
    pub fn may_run(&self) -> bool {
        self.exit.is_none() && self.completed.is_none()
    }

    pub fn has_log(&self) -> bool {
        self.started.is_some()
    }

    /// Takes over what only the order of events can tell: whether the end or the disturbance came first.
    pub fn inherit(&mut self, earlier: &Self) {
        if !earlier.may_run() || (earlier.deleting && self.disturbance.is_none()) {
            self.disturbance = earlier.disturbance.clone();
        }
        if earlier.exit.is_some() {
            // A kubelet that has lost a finished container overwrites its real exit with 137.
            self.exit = earlier.exit.clone();
        }
    }

    pub fn read(pod: core::Pod) -> Self {
        let (meta, spec, status) = (pod.metadata, pod.spec.unwrap_or_default(), pod.status.unwrap_or_default());
        let labels = meta.labels.unwrap_or_default();
        let adapter = Kind::all().map(Kind::adapter).find(|adapter| labels.contains_key(adapter.name_label()));
        let name = meta.name.unwrap_or_default();
        let role = match labels.get("spark-role").map(String::as_str) {
            Some("driver" | "master") => Role::Driver,
            Some("executor" | "worker") => Role::Executor,
            _ => Role::Other,
        };
        let container = spark_container(&spec, &status);
        let state = container.and_then(|container| container.state.as_ref());
        // A cluster's master is restarted in place, so no exit is its end. It has started once it is ready.
        let is_master = labels.get("spark-role").is_some_and(|role| role == "master");
        let state = state.filter(|_| !is_master || condition(&status, "Ready", "True").is_some());
        let exit = exit(container, &status).filter(|_| !is_master);
        let grace = meta.deletion_grace_period_seconds.unwrap_or(0);
        let deleted_at = meta.deletion_timestamp.map(|due| due.0.checked_sub(SignedDuration::from_secs(grace)));
        let ended_first = matches!(
            (exit.as_ref().and_then(|exit| exit.at), &deleted_at),
            (Some(ended), Some(Ok(deleted))) if deleted.duration_since(ended) > CLOCK_MARGIN
        );
        Self {
            uid: meta.uid.unwrap_or_default(),
            version: meta.resource_version.and_then(|version| version.parse().ok()).unwrap_or(0),
            created: meta.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            application: adapter.and_then(|adapter| labels.get(adapter.name_label()).cloned()),
            run_id: labels.get(RUN_ID_LABEL).cloned(),
            submission: adapter.and_then(|adapter| adapter.submission_of(&name, &labels)),
            spark_application_id: labels.get("spark-app-selector").filter(|_| role == Role::Driver).cloned(),
            role,
            executor_id: labels.get("spark-exec-id").cloned(),
            container: container.map(|container| container.name.clone()).unwrap_or_default(),
            deleting: deleted_at.is_some(),
            graceless: deleted_at.is_some() && grace == 0,
            completed: match status.phase.as_deref() {
                Some("Succeeded") => Some(true),
                Some("Failed") => Some(false),
                _ => None,
            },
            started: state
                .and_then(|state| match (&state.running, &state.terminated) {
                    (Some(running), _) => Some(running.started_at.as_ref().map_or(clock::now(), |time| time.0)),
                    (_, Some(ended)) => ended.started_at.as_ref().map(|time| time.0),
                    _ => None,
                })
                .filter(|time| *time > Timestamp::UNIX_EPOCH),
            waiting: if role == Role::Driver { waiting(&spec, &status) } else { None },
            exit: exit.map(Box::new),
            disturbance: disruption(&status).or((deleted_at.is_some() && !ended_first).then_some(Disturbance::Deleted)),
            node: spec.node_name,
            name,
        }
    }
}

/// The container that runs Spark. A pod template can rename it, and a sidecar can come first.
fn spark_container<'a>(spec: &core::PodSpec, status: &'a PodStatus) -> Option<&'a ContainerStatus> {
    let find = |is_spark: fn(&core::Container) -> bool| spec.containers.iter().find(|container| is_spark(container));
    let container =
        find(|container| matches!(&*container.name, "spark-kubernetes-driver" | "spark-kubernetes-executor")).or_else(
            || find(|container| container.env.iter().flatten().any(|env| env.name == "SPARK_DRIVER_BIND_ADDRESS")),
        );
    let mut statuses = status.container_statuses.iter().flatten();
    match container {
        Some(container) => statuses.find(|status| status.name == container.name),
        // With nothing to tell them apart, the one with the least claim to success speaks for the pod.
        None => statuses.min_by_key(|status| ended(status).map(|ended| ended.exit_code == 0)),
    }
}

fn ended(container: &ContainerStatus) -> Option<&core::ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

fn exit(container: Option<&ContainerStatus>, status: &PodStatus) -> Option<Exit> {
    let failed_init = || {
        let mut inits = status.init_container_statuses.iter().flatten();
        let init = inits.find(|init| ended(init).is_some_and(|ended| ended.exit_code != 0));
        init.filter(|_| status.phase.as_deref() == Some("Failed"))
    };
    let (ended, init_container) = match container.and_then(ended) {
        Some(ended) => (ended, None),
        None => failed_init().and_then(|init| Some((ended(init)?, Some(init.name.clone()))))?,
    };
    Some(Exit {
        init_container,
        code: ended.exit_code,
        reason: clip(ended.reason.as_deref().unwrap_or_default(), 64),
        message: brief(ended.message.as_deref().unwrap_or_default()),
        at: ended.finished_at.as_ref().map(|time| time.0),
    })
}

fn condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a core::PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind && condition.status == value)
}

fn disruption(status: &PodStatus) -> Option<Disturbance> {
    let (reason, message) = match condition(status, "DisruptionTarget", "True") {
        _ if status.reason.is_some() && status.phase.as_deref() == Some("Failed") => (&status.reason, &status.message),
        Some(target) => (&target.reason, &target.message),
        None => return None,
    };
    let reason = clip(reason.as_deref().unwrap_or("Disrupted"), 64);
    Some(Disturbance::Disrupted(reason, brief(message.as_deref().unwrap_or_default())))
}

fn waiting(spec: &core::PodSpec, status: &PodStatus) -> Option<(Reason, String)> {
    let because = |reason: Reason, label: &str, message: &Option<String>| {
        Some((reason, brief(&format!("{label}: {}", message.as_deref().unwrap_or("no details")))))
    };
    if spec.node_name.is_none() {
        return match condition(status, "PodScheduled", "False") {
            Some(held) => because(Reason::Unschedulable, "cannot be scheduled", &held.message),
            None => Some((Reason::WaitingForDriver, "waits for the scheduler".into())),
        };
    }
    let inits = || status.init_container_statuses.iter().flatten();
    for container in inits().chain(status.container_statuses.iter().flatten()) {
        let Some(wait) = container.state.as_ref().and_then(|state| state.waiting.as_ref()) else { continue };
        match wait.reason.as_deref().unwrap_or_default() {
            "" | "ContainerCreating" | "PodInitializing" => {}
            reason if reason.contains("Image") || reason == "RegistryUnavailable" => {
                return because(Reason::ImagePull, &format!("cannot pull {}", container.image), &wait.message);
            }
            _ => return because(Reason::ContainerConfig, &format!("cannot start {}", container.name), &wait.message),
        }
    }
    let running = inits().rfind(|init| init.state.as_ref().is_some_and(|state| state.running.is_some()))?;
    Some((Reason::WaitingForDriver, format!("waits for its init container {}", running.name)))
}
