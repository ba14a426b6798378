//! What the gateway knows about one name's objects, in terms that no longer depend on the operator.

mod containers;
mod event;
mod pod;
mod waiting;
mod workload;

use std::sync::Arc;

use jiff::Timestamp;
use sparkgate_crds::{SeenDriver, Verdict};

pub use containers::{DRIVER_CONTAINER, Exit};
pub use event::{Happening, PodEvent};
pub use pod::{Disturbance, Pod, Role};
pub use waiting::Waiting;
pub use workload::{QUEUE_LABEL, Workload};

use crate::adapter::Kind;

/// The result of a read. A failed read says nothing about whether the object exists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Observation<T> {
    Present(T),
    #[default]
    Absent,
    Unreadable(String),
}

impl<T> Observation<T> {
    /// The object if it exists, or why that is unknown.
    pub fn known(self) -> Result<Option<T>, String> {
        match self {
            Self::Present(value) => Ok(Some(value)),
            Self::Absent => Ok(None),
            Self::Unreadable(cause) => Err(cause),
        }
    }
}

impl<T, E: ToString> From<Result<Option<T>, E>> for Observation<T> {
    fn from(read: Result<Option<T>, E>) -> Self {
        match read {
            Ok(Some(value)) => Self::Present(value),
            Ok(None) => Self::Absent,
            Err(error) => Self::Unreadable(error.to_string()),
        }
    }
}

/// Everything of one name, at one moment.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The operator's object, for each kind that the cluster has.
    pub applications: Vec<(Kind, Observation<Arc<Application>>)>,
    /// The pods labelled as this name's.
    pub pods: Observation<Vec<Arc<Pod>>>,
    /// The last state of drivers that were deleted lately, oldest first.
    pub departed: Vec<Arc<Pod>>,
    /// Rises whenever the watch on pods may have missed one.
    pub pod_watch_gaps: u64,
    /// The Events about drivers, present or departed. Some things are reported nowhere else.
    pub events: Vec<Arc<PodEvent>>,
    /// The watch on Events is broken, or has not begun.
    pub misses_events: bool,
    /// A live list has added to `events` all there are about the run's last driver.
    pub has_read_events: bool,
    /// Kueue's Workloads for objects of this name. `Absent` if the cluster has no Kueue.
    pub workloads: Observation<Vec<Arc<Workload>>>,
    /// The run ids on the objects above that belong to SparkRuns.
    pub archived: Vec<String>,
    /// Runs that finished before this time are past their retention.
    pub retention_cutoff: Timestamp,
    /// A live read agreed with all of the above. Only then are the fields below filled in.
    pub confirmed: bool,
    /// Only `strangers` is filled in.
    pub has_looked: bool,
    /// Pods that are not this name's, yet hold the name of one of its drivers.
    pub strangers: Vec<Arc<Pod>>,
    /// Objects that a new submission would trip over, or that would bring drained pods back.
    pub leftovers: Observation<Vec<Leftover>>,
}

/// An operator's object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Application {
    pub kind: Kind,
    pub uid: String,
    pub version: u64,
    pub run_id: Option<String>,
    /// It asks for a place in one of Kueue's queues.
    pub queued: bool,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub report: Report,
}

impl Application {
    /// Whether it carries our finalizer.
    pub fn held(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == sparkgate_crds::FINALIZER)
    }

    /// All but the details, which an operator can rewrite many times a second, and on which no action rests.
    pub fn essence(&self) -> Self {
        let report = Report {
            state: None,
            spark_application_id: None,
            ui_url: None,
            executors_finished: 0,
            executors_failed: 0,
            ..self.report.clone()
        };
        Self { version: 0, report, ..self.clone() }
    }

    /// Whether it is at work or may yet be. The operator can call it failed while its driver runs.
    pub fn is_live(&self, pods: &[Arc<Pod>]) -> bool {
        let mut own = pods.iter().filter(|pod| pod.kind.is_none_or(|kind| kind == self.kind));
        let driver_runs = own.any(|pod| pod.role == Role::Driver && pod.may_run() && !pod.deleting);
        !self.deleting && (!self.report.phase.is_over() || driver_runs)
    }
}

/// What an operator says about its object, and what its restart policy allows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Report {
    pub phase: Phase,
    /// The operator's own word for the state.
    pub state: Option<String>,
    /// The operator may be creating a driver at this moment.
    pub submitting: bool,
    /// The submission has succeeded, and the operator has not seen its driver end.
    pub awaits_driver: bool,
    /// The operator would run the job again after a successful driver.
    pub repeats: bool,
    /// The operator would run the job again after a failed driver.
    pub retries: bool,
    /// It is a service, which has no end of its own.
    pub endless: bool,
    /// How long the operator waits before it runs the job again.
    pub retry_delay_seconds: i64,
    pub executions: i32,
    /// Names the submission that this report is about, as in [`Pod::submission`].
    pub submission: Option<String>,
    /// Every attempt has the same `submission`, so only `executions` tells them apart.
    pub submission_repeats: bool,
    pub driver_name: String,
    pub driver_container: String,
    pub spark_application_id: Option<String>,
    pub ui_url: Option<String>,
    pub executors_finished: i32,
    pub executors_failed: i32,
}

impl Report {
    /// Whether it is about the submission that made this driver.
    pub fn is_about(&self, driver: &SeenDriver) -> bool {
        self.submission == driver.submission && !(self.submission_repeats && self.executions > driver.attempt)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    /// The operator has reported nothing.
    #[default]
    New,
    Suspended,
    /// The operator follows a driver.
    Active,
    /// The operator is going to submit again, for this reason.
    Restarting(String),
    Succeeded,
    Failed(Failure, Verdict),
}

impl Phase {
    /// Whether the operator is done with the application.
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(..))
    }
}

/// What an operator's failure rests on, which decides how far to believe it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// It did not find the driver, perhaps only because its cache lagged.
    DriverMissing,
    /// A pod held the driver's name, perhaps the run's own driver.
    Collision,
    /// It saw the driver fail.
    Driver,
    /// Its own decision, such as a failed submission.
    Operator,
}

/// An object of a predecessor's, besides its pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leftover {
    pub api_version: &'static str,
    pub plural: &'static str,
    pub name: String,
    pub uid: String,
    pub deleting: bool,
}
