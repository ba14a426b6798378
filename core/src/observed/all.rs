//! Everything of one name, at one moment.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Application, Observation, Pod, PodEvent, Role, Workload};
use crate::{adapter::Kind, site::Site};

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
    pub retired: Vec<String>,
    /// Runs that finished before this time are past their retention.
    pub retention_cutoff: Timestamp,
    /// Pods that are not this name's, yet have the name of one of its drivers. Only a live read finds them.
    pub strangers: Vec<Arc<Pod>>,
    /// A live read has looked for such a pod.
    pub has_read_stranger: bool,
    pub stopwatch: Stopwatch,
    /// The attempts that their queues let begin, each by its run's id and its retry.
    pub turns: Vec<(String, usize)>,
    /// For a holder that has no cluster yet: the one that it is to go to, or why there is none.
    pub destination: Option<Result<Site, String>>,
    /// The cluster is being emptied, so it keeps nothing for inspection.
    pub is_emptying: bool,
}

/// Times since this replica started, which no change to a clock affects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stopwatch {
    pub now: SignedDuration,
    /// When a caller's heartbeat may last have gone unheard.
    pub last_deaf: SignedDuration,
}

impl Observed {
    /// The objects that are known to exist.
    pub fn present_applications(&self) -> impl Iterator<Item = &Application> {
        self.applications.iter().filter_map(|(_, seen)| match seen {
            Observation::Present(application) => Some(&**application),
            _ => None,
        })
    }

    /// The pods that are known to exist.
    pub fn present_pods(&self) -> &[Arc<Pod>] {
        if let Observation::Present(pods) = &self.pods { pods } else { &[] }
    }

    /// The drivers that exist, and then those that were deleted lately.
    pub fn drivers(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.present_pods().iter().chain(&self.departed).filter(|pod| pod.role == Role::Driver)
    }
}

/// An object besides the pods that a drain must remove, such as a predecessor's UI service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leftover {
    pub api_version: &'static str,
    pub plural: &'static str,
    pub name: String,
    pub uid: String,
    pub deleting: bool,
}
