//! What this replica can see of the store and the target, and what it is behind with.

mod hearing;

use std::sync::Arc;

use sparkgate_core::{adapter::Kind, observed::Unreadable};

pub use self::hearing::{CHECK_EVERY, Hearing};
use crate::{
    concurrency::Changes,
    logs::Uploads,
    store::{
        Store,
        lease::{BlindSpots, Delays, Replica},
    },
    target::{Target, WORKLOAD},
};

pub struct Health {
    pub store: Arc<Store>,
    pub target: Arc<Target>,
    pub changes: Arc<Changes>,
    pub uploads: Arc<Uploads>,
    pub hearing: Arc<Hearing>,
}

impl Health {
    /// Why the runs of this namespace, and of this kind if one is given, may have moved on unseen.
    pub fn fault(&self, namespace: &str, kind: Option<Kind>) -> Option<Unreadable> {
        self.store.slots_fault(namespace).or_else(|| self.target.fault(namespace, kind))
    }

    /// Whether every cache that decisions rest on has been filled, apart from namespaces that we are locked out of.
    pub fn is_synced(&self) -> bool {
        let fault = |scope| self.store.runs_fault(scope).or_else(|| self.target.fault(scope, None));
        let faults: Vec<Option<Unreadable>> = self.store.scopes().map(fault).collect();
        self.target.knows_its_crds()
            && faults.contains(&None)
            && faults.iter().flatten().all(|fault| matches!(fault, Unreadable::Forbidden(_)))
    }

    /// Profiles and queues that cannot be listed do not hold this up. They fail only the calls that need them.
    pub async fn until_synced(&self) {
        let mut changes = self.changes.health();
        let is_ready = || self.is_synced() && self.store.profiles.has_tried() && self.store.queues.has_tried();
        while !is_ready() && changes.changed().await.is_ok() {}
    }

    pub fn is_uploading(&self, run_id: &str) -> bool {
        self.uploads.run_ids().iter().any(|id| id == run_id)
    }
}

impl Replica for Health {
    fn blind_spots(&self) -> BlindSpots {
        let broken_watches = self.store.scopes().flat_map(|scope| {
            let kinds = Kind::all().filter(|kind| self.fault(scope, Some(*kind)).is_some()).map(Kind::resource);
            kinds.chain(self.target.workloads_fault(scope).map(|_| WORKLOAD)).map(move |resource| (scope, resource))
        });
        BlindSpots::new(broken_watches.collect(), self.changes.blind_names())
    }

    fn delays(&self) -> Delays {
        Delays::new(self.target.budget().delayed(), self.uploads.run_ids())
    }
}
