//! Makes the cluster match the slots. [`decide`] is the pure core; this module is its thin driver.
//!
//! Each name with work in hand has a task of its own, so one name's steps never overlap and never delay another's.

pub mod decide;
#[cfg(test)]
mod model;
mod observe;
mod perform;
mod retention;
mod schedules;
#[cfg(test)]
mod simulation;
mod step;
mod tend;
mod urgency;
mod witness;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::SignedDuration;
use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet};

use crate::{
    adapter::Kind,
    cluster::{
        Cluster, Lease,
        budget::{Class, Work},
    },
    lock::Locks,
    logs::Keeper,
    name::Name,
};

/// How often a replica that does not lead checks whether it does.
const STANDBY: Duration = Duration::from_millis(500);

pub struct Settings {
    pub driver_grace: SignedDuration,
    pub retention: SignedDuration,
    pub max_retained_runs: usize,
}

pub struct Reconciler {
    cluster: Arc<Cluster>,
    lease: Arc<Lease>,
    locks: Arc<Locks>,
    logs: Arc<Keeper>,
    settings: Settings,
    retention_cutoffs: Mutex<retention::Cutoffs>,
}

impl Reconciler {
    pub fn new(
        cluster: Arc<Cluster>,
        lease: Arc<Lease>,
        locks: Arc<Locks>,
        logs: Arc<Keeper>,
        settings: Settings,
    ) -> Arc<Self> {
        Arc::new(Self { cluster, lease, locks, logs, settings, retention_cutoffs: Mutex::default() })
    }

    /// Stops acting, and waits for the requests in flight: a create that is cut off may yet land.
    pub async fn resign(&self) {
        self.lease.resign();
        self.cluster.connection.budget.no_steps().await;
    }

    /// Work that only the leader may do, for as long as `is_current` holds too.
    fn as_leader(&self, class: Class, is_current: impl Fn() -> bool + Send + Sync + 'static) -> Work {
        let (lease, cover) = (self.lease.clone(), self.lease.clone());
        Work::new(class).wanted_while(move || lease.is_held() && is_current()).allowed_while(move || cover.covers())
    }

    /// Reconciles the names that arrive, while this replica leads. Dropping the future stops all work.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        let mut busy: HashMap<Name, Arc<Notify>> = HashMap::new();
        let mut health = self.cluster.connection.changes.health();
        let mut chores = std::pin::pin!(futures::future::join(self.clone().sweep(), self.clone().tend_schedules()));
        let (mut leading, mut witnesses) = (false, witness::Witnesses::default());
        loop {
            let mut due = Vec::new();
            tokio::select! {
                names = self.cluster.connection.changes.work.take() => due.extend(names),
                Some(ended) = tasks.join_next() => {
                    let name: Name = ended.expect("a name's task contains its panics");
                    // A signal that came as the task was ending must not be lost.
                    if busy.remove(&name).is_some_and(|signal| futures::FutureExt::now_or_never(signal.notified()).is_some()) {
                        due.push(name);
                    }
                }
                _ = health.changed() => {}
                // The Lease can lapse and be renewed between two of the elector's reports.
                () = tokio::time::sleep(STANDBY), if !leading => {}
                _ = &mut chores => {}
            }
            let was_leading = std::mem::replace(&mut leading, self.lease.is_held());
            if leading && !was_leading {
                due.extend(self.known_names());
            }
            for name in due {
                self.cluster.slots.last_seen(&name).inspect(|slot| self.cluster.rivals.check(&slot.metadata));
                match busy.get(&name) {
                    _ if !leading => self.witness(name, &mut witnesses),
                    Some(signal) => signal.notify_one(),
                    None => drop(tasks.spawn(self.clone().tend(name.clone(), busy.entry(name).or_default().clone()))),
                }
            }
        }
    }

    fn known_names(&self) -> Vec<Name> {
        let held = Kind::all().flat_map(|kind| self.cluster.applications(kind).objects.find(|it| it.held()));
        self.cluster.slots.groups().into_iter().chain(held.map(|(name, _)| name)).collect()
    }
}
