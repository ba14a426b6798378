//! A pod, trimmed to what decides a run's status.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{self as core, PodStatus};
use serde_json::Value;
use sparkgate_text::{brief, clip};

use super::{
    Exit, Waiting,
    containers::{Containers, condition},
};
use crate::{
    adapter::Kind,
    cause::{self, Cause},
    object::{RETRY_LABEL, RUN_ID_LABEL, label, retry_number},
};

/// How far a node's clock may differ from the API server's.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(10);
const SET_UP: &str = "PodReadyToStartContainers";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub created: Timestamp,
    /// The application that it is labelled as belonging to.
    pub application: Option<String>,
    /// The kind of that application.
    pub kind: Option<Kind>,
    pub run_id: Option<String>,
    /// Which of that run's retries it belongs to.
    pub retry: usize,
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
    /// Its Spark container has been started more than once.
    pub restarted: bool,
    /// It has no status for its Spark container.
    pub is_blank: bool,
    /// Its volumes are mounted, and it has its network.
    pub is_set_up: bool,
    /// Why a driver's Spark container has not started. This and the next are boxed, since most pods have none.
    pub waiting: Option<Box<Waiting>>,
    pub exit: Option<Box<Exit>>,
    /// What a driver that has failed says of that, outside its log.
    pub stated_cause: Option<Box<Cause>>,
    /// The kubelet has stopped all of it and published the exit. Its next write has the phase, and any cause.
    pub closing: bool,
    /// The kubelet may have stopped Spark, and said so only in an Event.
    pub may_be_stopped_quietly: bool,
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Disturbance {
    Deleted,
    /// Its end and its deletion were seen at once, and their dates are too close to tell which came first.
    DeletedNearItsEnd,
    /// Kubernetes ended it, with this reason and message.
    Disrupted(String, String),
}

impl Disturbance {
    /// The kubelet publishes its own doing only after the exit. All others mark a pod before they delete it.
    fn is_the_kubelets(&self) -> bool {
        let others =
            ["EvictionByEvictionAPI", "PreemptionByScheduler", "DeletionByTaintManager", "DeletionByPodGC", "NodeLost"];
        matches!(self, Self::Disrupted(reason, _) if !others.contains(&reason.as_str()))
    }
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
        let is_late_cause = earlier.closing
            && earlier.disturbance.is_none()
            && self.disturbance.as_ref().is_some_and(Disturbance::is_the_kubelets);
        let is_undecided = matches!(self.disturbance, None | Some(Disturbance::DeletedNearItsEnd));
        if (!earlier.may_run() && !is_late_cause) || (earlier.deleting && is_undecided) {
            self.disturbance = earlier.disturbance.clone();
        }
        if self.is_blank && earlier.started.is_some() {
            // A restarted kubelet that no longer admits a pod wipes its status, stops it, and later reports a plain exit.
            (self.started, self.may_be_stopped_quietly) = (earlier.started, true);
        }
        self.closing &= earlier.may_run() || earlier.closing;
        self.may_be_stopped_quietly =
            earlier.may_be_stopped_quietly || (earlier.may_run() && self.may_be_stopped_quietly);
        if earlier.exit.is_some() {
            // A kubelet that has lost a finished container overwrites its real exit with 137.
            (self.exit, self.stated_cause) = (earlier.exit.clone(), earlier.stated_cause.clone());
        }
    }

    /// Whether its last state is still evidence after it is deleted.
    pub fn outlives_deletion(&self) -> bool {
        self.role == Role::Driver && self.run_id.is_some()
    }

    /// The application that an object is labelled as belonging to, or "".
    pub fn application_of(object: &Value) -> &str {
        Kind::all().find_map(|kind| label(object, kind.adapter().name_label())).unwrap_or_default()
    }

    /// `now` stands in for a start time that the kubelet has left out.
    pub fn read(pod: core::Pod, now: Timestamp) -> Self {
        let (meta, spec, status) = (pod.metadata, pod.spec.unwrap_or_default(), pod.status.unwrap_or_default());
        let labels = meta.labels.unwrap_or_default();
        let kind = Kind::all().find(|kind| labels.contains_key(kind.adapter().name_label()));
        let adapter = kind.map(Kind::adapter);
        let name = meta.name.unwrap_or_default();
        let spark_role = labels.get("spark-role").map_or("", String::as_str);
        let role = match spark_role {
            "driver" | "master" => Role::Driver,
            "executor" | "worker" => Role::Executor,
            _ => Role::Other,
        };
        let containers = Containers::of(&spec, &status, spark_role);
        // A cluster's master is restarted in place, so no exit is its end. It has started once it is ready.
        let is_master = spark_role == "master";
        let state = containers.sparks_status().and_then(|container| container.state.as_ref());
        let state = state.filter(|_| !is_master || condition(&status, "Ready", "True").is_some());
        let exit = containers.exit().filter(|_| !is_master);
        let annotation = meta.annotations.as_ref().and_then(|all| all.get(cause::ANNOTATION)).map(String::as_str);
        let has_failed = role == Role::Driver && exit.as_ref().is_some_and(|exit| exit.code != 0);
        let stated_cause = has_failed.then(|| Cause::stated(annotation, containers.termination_message())).flatten();
        let completed = match status.phase.as_deref() {
            Some("Succeeded") => Some(true),
            Some("Failed") => Some(false),
            _ => None,
        };
        let is_set_up = condition(&status, SET_UP, "True").is_some();
        let lost_its_sandbox =
            state.is_some_and(|state| state.running.is_some()) && condition(&status, SET_UP, "False").is_some();
        let is_edited = meta.generation.is_some_and(|generation| generation > 1);
        let grace = meta.deletion_grace_period_seconds.unwrap_or(0);
        let deleted_at =
            meta.deletion_timestamp.map(|due| due.0.checked_sub(SignedDuration::from_secs(grace)).unwrap_or(due.0));
        let (mark, ended) = (disruption(&status), exit.as_ref().and_then(|exit| exit.at));
        let deleted = deleted_at.and_then(|at| deletion(at, ended));
        let is_after_the_end = match &mark {
            Some(mark) if mark.is_the_kubelets() => ended.is_some_and(|ended| containers.outlived(ended, CLOCK_MARGIN)),
            // Such a mark stops nothing. The deletion that follows it does.
            Some(_) => exit.is_some() && deleted != Some(Disturbance::Deleted),
            None => false,
        };
        Self {
            uid: meta.uid.unwrap_or_default(),
            version: meta.resource_version.and_then(|version| version.parse().ok()).unwrap_or(0),
            created: meta.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            application: adapter.and_then(|adapter| labels.get(adapter.name_label()).cloned()),
            kind,
            run_id: labels.get(RUN_ID_LABEL).cloned(),
            retry: retry_number(labels.get(RETRY_LABEL).map(String::as_str)),
            submission: adapter.and_then(|adapter| adapter.submission_of(&name, &labels)),
            spark_application_id: labels.get("spark-app-selector").filter(|_| role == Role::Driver).cloned(),
            role,
            executor_id: labels.get("spark-exec-id").cloned(),
            container: containers.spark.map(|container| container.name.clone()).unwrap_or_default(),
            deleting: deleted_at.is_some(),
            graceless: deleted_at.is_some() && grace == 0,
            completed,
            started: state
                .and_then(|state| match (&state.running, &state.terminated) {
                    (Some(running), _) => Some(running.started_at.as_ref().map_or(now, |time| time.0)),
                    (_, Some(ended)) => ended.started_at.as_ref().map(|time| time.0),
                    _ => None,
                })
                .filter(|time| *time > Timestamp::UNIX_EPOCH),
            restarted: containers.sparks_status().is_some_and(|container| container.restart_count > 0),
            is_blank: containers.sparks_status().is_none(),
            is_set_up,
            waiting: if role == Role::Driver { Waiting::read(&containers).map(Box::new) } else { None },
            closing: exit.is_some() && completed.is_none() && !is_set_up && !containers.any_runs(),
            may_be_stopped_quietly: containers.has_checks() || lost_its_sandbox || is_edited || is_after_the_end,
            disturbance: mark.filter(|_| !is_after_the_end).or(deleted),
            exit: exit.map(Box::new),
            stated_cause: stated_cause.map(Box::new),
            node: spec.node_name.clone(),
            name,
        }
    }
}

/// What a deletion was to the pod, going by the dates alone.
fn deletion(deleted: Timestamp, ended: Option<Timestamp>) -> Option<Disturbance> {
    match ended.map(|ended| deleted.duration_since(ended)) {
        Some(gap) if gap > CLOCK_MARGIN => None,
        Some(gap) if gap >= -CLOCK_MARGIN => Some(Disturbance::DeletedNearItsEnd),
        _ => Some(Disturbance::Deleted),
    }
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
