//! What this replica can see of the store and the clusters, and what it is behind with.

mod hearing;

use std::{collections::BTreeMap, sync::Arc};

use sparkgate_core::{adapter::Kind, name::Name, observed::Unreadable, site::Site};

pub use self::hearing::{CHECK_EVERY, Hearing};
use crate::{
    clusters::Clusters,
    concurrency::Changes,
    logs::Uploads,
    store::{
        Store,
        lease::{BlindSpots, Delays, Replica},
    },
    target::WORKLOAD,
};

pub struct Health {
    pub store: Arc<Store>,
    pub clusters: Arc<Clusters>,
    pub changes: Arc<Changes>,
    pub uploads: Arc<Uploads>,
    /// The runs with a driver that has ended, and whose log is still being read for the archive.
    pub copies: Arc<Uploads>,
    pub hearing: Arc<Hearing>,
}

impl Health {
    /// Why the runs of this namespace, and of this kind if one is given, may have moved on unseen.
    pub fn fault(&self, site: &Site, namespace: &str, kind: Option<Kind>) -> Option<Unreadable> {
        self.store.slots_fault(namespace).or_else(|| self.clusters.target(site).fault(namespace, kind))
    }

    /// Whether every cache of home's that decisions rest on has been filled, apart from namespaces that we are locked out of.
    ///
    /// A long list of SparkRuns is not waited for. Until it is in, a decision reads the ones that it needs.
    pub fn is_synced(&self) -> bool {
        let fault = |scope| {
            let retired = || self.store.retired_fault(scope).filter(|_| !self.store.is_listing_many_retired(scope));
            self.store.slots_fault(scope).or_else(retired).or_else(|| self.clusters.home.fault(scope, None))
        };
        let faults: Vec<Option<Unreadable>> = self.store.scopes().map(fault).collect();
        self.clusters.home.knows_its_crds()
            && faults.contains(&None)
            && faults.iter().flatten().all(|fault| matches!(fault, Unreadable::Forbidden(_)))
    }

    /// Profiles, queues and SparkTargets that cannot be listed do not hold this up. They fail only the calls that need them.
    pub async fn until_synced(&self) {
        let mut changes = self.changes.health();
        let is_ready = || {
            let Store { profiles, queues, targets, .. } = &*self.store;
            self.is_synced() && profiles.has_tried() && queues.has_tried() && targets.has_tried()
        };
        while !is_ready() && changes.changed().await.is_ok() {}
    }

    /// Never ends. It begins after the lists of slots and pods, which a long list of SparkRuns would slow down.
    pub async fn watch_retired(self: Arc<Self>) {
        let mut changes = self.changes.health();
        let has_tried = |scope| self.store.has_tried_slots(scope) && self.clusters.home.has_tried_pods(scope);
        while !self.store.scopes().all(has_tried) && changes.changed().await.is_ok() {}
        self.store.watch_retired().await;
    }
}

impl Replica for Health {
    fn blind_spots(&self) -> BlindSpots {
        let targets = self.clusters.targets();
        let mut by_cluster = BTreeMap::<String, (Vec<_>, Vec<_>)>::new();
        for target in &targets {
            for scope in target.scopes() {
                let has_slots = self.store.slots_fault(&scope).is_none();
                let kinds = Kind::all().filter(|kind| !has_slots || target.fault(&scope, Some(*kind)).is_some());
                let broken = kinds.map(Kind::resource).chain(target.workloads_fault(&scope).map(|_| WORKLOAD));
                by_cluster
                    .entry(target.uid.clone())
                    .or_default()
                    .0
                    .extend(broken.map(|resource| (scope.clone(), resource)));
            }
        }
        for (uid, namespace) in self.clusters.awaited() {
            by_cluster.entry(uid).or_default().1.push(Name::new(&namespace, ""));
        }
        for name in self.changes.blind_names() {
            let uid = self.store.last_seen_slot(&name).map(|slot| slot.value.site.uid.clone());
            by_cluster.entry(uid.unwrap_or_default()).or_default().1.push(name);
        }
        let mut spots = BlindSpots::default();
        by_cluster.into_iter().for_each(|(uid, (broken_watches, names))| spots.add(&uid, broken_watches, names));
        self.clusters.all()[1..].iter().filter(|it| !it.is_reachable()).for_each(|it| spots.add_unreachable(it.name()));
        spots
    }

    fn delays(&self) -> Delays {
        let delayed = self.clusters.targets().into_iter().flat_map(|target| {
            let own = target.budget().delayed().into_iter();
            own.map(move |(class, namespace)| (class, Delays::place(&target.uid, &namespace)))
        });
        Delays::new(delayed.collect(), self.uploads.run_ids(), self.copies.run_ids())
    }
}
