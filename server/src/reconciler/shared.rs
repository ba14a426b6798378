//! What all of the reconciler's tasks share.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use crate::{
    clusters::Clusters,
    concurrency::Changes,
    health::Health,
    kubernetes::budget::{Class, Work},
    logs::Collector,
    store::{Store, lease::Lease},
};

pub struct Settings {
    pub driver_grace: SignedDuration,
    pub retention: SignedDuration,
    pub max_retained_runs: usize,
}

pub struct Reconciler {
    pub(super) store: Arc<Store>,
    pub(super) clusters: Arc<Clusters>,
    pub(super) changes: Arc<Changes>,
    pub(super) health: Arc<Health>,
    pub(super) lease: Arc<Lease>,
    pub(super) logs: Arc<Collector>,
    pub(super) settings: Settings,
    pub(super) retention_cutoffs: Mutex<Cutoffs>,
    /// The ids of runs whose manifests are in SparkManifests, and in their slots still.
    pub(super) copied_manifests: Mutex<HashSet<String>>,
}

/// Runs that finished before these times are past their retention.
#[derive(Clone, Default)]
pub struct Cutoffs {
    pub by_age: Timestamp,
    pub by_count: HashMap<String, Timestamp>,
}

impl Cutoffs {
    pub fn of(&self, namespace: &str) -> Timestamp {
        self.by_count.get(namespace).map_or(self.by_age, |by_count| self.by_age.max(*by_count))
    }
}

impl Reconciler {
    pub fn new(health: Arc<Health>, lease: Arc<Lease>, logs: Arc<Collector>, settings: Settings) -> Arc<Self> {
        let (store, clusters, changes) = (health.store.clone(), health.clusters.clone(), health.changes.clone());
        Arc::new(Self {
            store,
            clusters,
            changes,
            health,
            lease,
            logs,
            settings,
            retention_cutoffs: Mutex::default(),
            copied_manifests: Mutex::default(),
        })
    }

    /// Stops acting, and waits for the requests in flight: a create that is cut off may yet land.
    pub async fn resign(&self) {
        self.lease.resign();
        for target in self.clusters.targets() {
            target.budget().no_steps().await;
        }
    }

    /// Work that only the leader may do, for as long as `is_current` holds too.
    pub(super) fn as_leader(&self, class: Class, is_current: impl Fn() -> bool + Send + Sync + 'static) -> Work {
        let (lease, cover) = (self.lease.clone(), self.lease.clone());
        Work::new(class)
            .wanted_while(move || lease.is_leader() && is_current())
            .allowed_while(move || cover.is_unexpired())
    }
}
