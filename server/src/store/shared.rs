//! The store's caches, and the watches that fill them.

use std::sync::Arc;

use futures::future::join_all;
use sparkgate_core::{name::Name, run::Run, schedule::ScheduleSlot, slot::Slot};
use sparkgate_crds::{API_VERSION, Format, Stored};
use tokio::{sync::Notify, task::JoinSet};

use super::{
    PackedRun, SeenProfile, SeenQueue, SeenTarget, events::Events, lines::Lines, optional::Optional,
    other_gateways::OtherGateways,
};
use crate::{
    concurrency::{Lock, Locks},
    kubernetes::{Cache, Collection, Connection},
};

pub struct Store {
    pub(super) connection: Connection,
    pub(super) lease_namespace: String,
    pub(super) slots: Arc<Cache<Stored<Slot>>>,
    pub(super) retired: Arc<Cache<PackedRun>>,
    pub(super) schedule_slots: Arc<Cache<Stored<ScheduleSlot>>>,
    pub profiles: Optional<SeenProfile>,
    pub queues: Optional<SeenQueue>,
    pub targets: Optional<SeenTarget>,
    pub lines: Arc<Lines>,
    pub(super) other_gateways: OtherGateways,
    pub(super) events: Arc<Events>,
    schedule_changed: Arc<Notify>,
    profile_changed: Arc<Notify>,
    target_changed: Arc<Notify>,
    writers: Locks<(WriteQueue, Name)>,
}

/// The queues in which this replica's writers of one name wait, so that they do not all lose the same
/// compare-and-swap. Correctness never rests on these: the slot is the lock.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum WriteQueue {
    Slot,
    /// Cancels and heartbeats have their own, so that they overtake a name's backlog.
    Cancel,
    Schedule,
}

pub(super) fn plural<T: Format>() -> String {
    <T::Object as kube::Resource>::plural(&()).into()
}

impl Store {
    /// The Lease is in the connection's own namespace, unless another is given.
    pub fn new(connection: Connection, lease_namespace: Option<String>) -> Arc<Self> {
        let changes = &connection.changes;
        let announce = || {
            let changes = changes.clone();
            move |name| {
                changes.announce(&name);
                changes.reconcile(name);
            }
        };
        let schedule_changed = Arc::new(Notify::new());
        let changed = schedule_changed.clone();
        let lease_namespace = lease_namespace.unwrap_or_else(|| connection.default_namespace.clone());
        let (lines, profile_changed) = (Lines::new(changes, announce()), Arc::new(Notify::new()));
        let (of_queues, of_profiles) = (lines.clone(), profile_changed.clone());
        let target_changed = Arc::new(Notify::new());
        let of_targets = target_changed.clone();
        Arc::new(Self {
            slots: lines.slots.clone(),
            profiles: Optional::new(&connection, "sparkprofiles", &lease_namespace, move |_| of_profiles.notify_one()),
            queues: Optional::new(&connection, "sparkqueues", &lease_namespace, move |_| of_queues.note_change()),
            targets: Optional::new(&connection, "sparktargets", &lease_namespace, move |_| of_targets.notify_one())
                .only_own(),
            target_changed,
            lines,
            profile_changed,
            retired: Cache::new(changes, announce()),
            schedule_slots: Cache::new(changes, move |_| changed.notify_one()),
            other_gateways: OtherGateways::new(&lease_namespace),
            events: Arc::new(Events::new()),
            writers: Locks::default(),
            schedule_changed,
            lease_namespace,
            connection,
        })
    }

    /// Starts the sending of Events, and all watches but that of SparkRuns, as tasks of the set.
    pub fn start(&self, tasks: &mut JoinSet<()>) {
        let connection = &self.connection;
        for scope in self.scopes() {
            // This also lets the cache take in the runs that are read one by one meanwhile.
            self.retired
                .set_fault(scope, Some("this replica has just started, and is still listing finished runs".into()));
        }
        tasks.extend(connection.watches(&self.slots, API_VERSION, &plural::<Slot>(), &[]));
        tasks.extend(connection.watches(&self.schedule_slots, API_VERSION, &plural::<ScheduleSlot>(), &[]));
        self.profiles.start(tasks);
        self.queues.start(tasks);
        self.targets.start(tasks);
        tasks.spawn(self.events.clone().publish(connection.clone()));
    }

    /// Never ends.
    pub async fn watch_retired(&self) {
        join_all(self.connection.watches(&self.retired, API_VERSION, &plural::<Run>(), &[])).await;
    }

    /// The objects that hold this kind of value, in one namespace or with "" in all.
    pub(super) fn objects<T: Format>(&self, namespace: &str) -> Collection {
        self.connection.collection(API_VERSION, &plural::<T>(), namespace)
    }

    pub(super) fn leases(&self) -> Collection {
        self.connection.collection("coordination.k8s.io/v1", "leases", &self.lease_namespace)
    }

    /// The served namespaces, or "" alone for all.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.connection.scopes()
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.connection.serves(namespace)
    }

    pub async fn lock(&self, queue: WriteQueue, name: &Name) -> Lock<'_, (WriteQueue, Name)> {
        self.writers.lock((queue, name.clone())).await
    }

    pub async fn profile_changed(&self) {
        self.profile_changed.notified().await;
    }

    pub async fn target_changed(&self) {
        self.target_changed.notified().await;
    }

    /// Returns once any schedule's slot has changed.
    pub async fn schedule_changed(&self) {
        self.schedule_changed.notified().await;
    }
}
