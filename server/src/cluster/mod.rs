//! The gateway's only door to Kubernetes: one shared watch for each resource, and live requests.

pub mod api;
mod blind_spots;
pub mod budget;
mod cache;
mod census;
mod changes;
pub mod connect;
mod delays;
mod error;
mod events;
mod index;
mod lease;
mod optional;
mod rivals;
mod schedules;
mod store;
mod views;
mod watch;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sparkgate_crds::{SparkScheduleSlot, SparkSlot};
use tokio::{sync::Notify, task::JoinSet};

pub use cache::{Cache, View};
pub use changes::{Changes, Subscription};
pub use lease::Lease;
pub use optional::Optional;
pub use views::{Archived, Definition};

use self::{api::Collection, budget::Budget, census::Census, events::Events, rivals::Rivals, watch::Watch};
use crate::{
    adapter::{Kind, Type},
    name::Name,
    observed::{Application, Pod, PodEvent, Role, Workload},
    schedule,
};

const OUR_API: &str = "sparkgate.dev/v1";
const WORKLOAD: Type = Type { group: "kueue.x-k8s.io", kind: "Workload", plural: "workloads" };

/// A client, and the part of the cluster that it serves.
#[derive(Clone)]
pub struct Connection {
    pub client: kube::Client,
    pub budget: Arc<Budget>,
    /// The API server's URL.
    pub server: String,
    /// Empty for all.
    pub namespaces: BTreeSet<String>,
    pub lease_namespace: String,
    pub watch_period: Duration,
    pub changes: Arc<Changes>,
}

impl Connection {
    /// A namespace's objects, or with "" those of all.
    pub fn collection(&self, api_version: &str, plural: &str, namespace: &str) -> Collection {
        Collection::new(&self.client, &self.budget, api_version, plural, namespace)
    }

    pub fn definitions(&self) -> Collection {
        self.collection("apiextensions.k8s.io/v1", "customresourcedefinitions", "")
    }

    pub fn leases(&self) -> Collection {
        self.collection("coordination.k8s.io/v1", "leases", &self.lease_namespace)
    }

    /// The served namespaces, or "" alone for all.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(String::as_str).chain(self.namespaces.is_empty().then_some(""))
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.scopes().any(|scope| scope.is_empty() || scope == namespace)
    }

    fn watch<T>(
        &self,
        cache: &Arc<Cache<T>>,
        collection: Collection,
        scope: &str,
        filter: Vec<(&'static str, String)>,
    ) -> Watch<T> {
        let changes = self.changes.clone();
        Watch { cache: cache.clone(), changes, collection, scope: scope.into(), filter, period: self.watch_period }
    }

    fn watches<T: View>(
        &self,
        cache: &Arc<Cache<T>>,
        api_version: &str,
        plural: &str,
        filter: &[(&'static str, &str)],
    ) -> Vec<impl Future<Output = ()> + Send + use<T>> {
        let filter: Vec<_> = filter.iter().map(|(key, value)| (*key, (*value).to_owned())).collect();
        let watch = |scope| self.watch(cache, self.collection(api_version, plural, scope), scope, filter.clone());
        self.scopes().map(|scope| watch(scope).run()).collect()
    }
}

pub struct Cluster {
    pub connection: Connection,
    pub slots: Arc<Cache<SparkSlot>>,
    pub archive: Arc<Cache<Archived>>,
    pub pods: Arc<Cache<Pod>>,
    pub pod_events: Arc<Cache<PodEvent>>,
    pub workloads: Arc<Optional<Workload>>,
    pub schedules: Arc<Optional<()>>,
    pub schedule_slots: Arc<Cache<SparkScheduleSlot>>,
    pub schedule_changed: Arc<Notify>,
    pub rivals: Rivals,
    /// The runs whose logs this replica has yet to upload, once for each log.
    pub uploads: Mutex<Vec<String>>,
    applications: Vec<(Kind, Arc<Optional<Application>>)>,
    census: Census,
    events: Events,
}

impl Cluster {
    /// Every Spark pod has this label, so no other pod is watched.
    const SPARK_POD_LABEL: &str = "spark-role";

    /// Starts the watches as tasks of the set.
    pub fn start(connection: Connection, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let changes = &connection.changes;
        let reconcile = || {
            let changes = changes.clone();
            move |name| changes.reconcile(name)
        };
        let announce = || {
            let changes = changes.clone();
            move |name| {
                changes.announce(&name);
                changes.reconcile(name);
            }
        };
        let (slots, archive) = (Cache::new(changes, announce()), Cache::new(changes, announce()));
        let pods: Arc<Cache<Pod>> = Cache::new(changes, reconcile());
        let pod_events = Cache::new(changes, {
            let (pods, reconcile) = (pods.clone(), reconcile());
            move |pod: Name| {
                let driver = pods.last_seen(&pod).filter(|pod| pod.role == Role::Driver);
                if let Some(application) = driver.and_then(|pod| pod.application.clone()) {
                    reconcile(Name::new(&pod.namespace, &application));
                }
            }
        });
        spawn_all(tasks, connection.watches(&slots, OUR_API, "sparkslots", &[]));
        spawn_all(tasks, connection.watches(&archive, OUR_API, "sparkruns", &[]));
        spawn_all(tasks, connection.watches(&pods, "v1", "pods", &[("labelSelector", Self::SPARK_POD_LABEL)]));
        spawn_all(tasks, connection.watches(&pod_events, "v1", "events", &[("fieldSelector", PodEvent::SELECTOR)]));
        let optional = |kind: Kind| (kind, Optional::new(&connection, kind.resource(), reconcile()));
        let applications: Vec<_> = Kind::all().map(optional).collect();
        spawn_all(tasks, applications.iter().map(|(_, optional)| optional.clone().run()));
        let (workloads, schedules) =
            (Optional::new(&connection, WORKLOAD, reconcile()), Optional::new(&connection, schedule::RESOURCE, drop));
        tasks.spawn(workloads.clone().run());
        tasks.spawn(schedules.clone().follow_definition());
        let schedule_changed = Arc::new(Notify::new());
        let schedule_slots = Cache::new(changes, {
            let changed = schedule_changed.clone();
            move |_| changed.notify_one()
        });
        spawn_all(tasks, connection.watches(&schedule_slots, OUR_API, "sparkscheduleslots", &[]));
        let (events, queued) = Events::new();
        tasks.spawn(events::publish(connection.clone(), queued));
        Arc::new(Self {
            rivals: Rivals::new(&connection.lease_namespace),
            uploads: Mutex::default(),
            connection,
            slots,
            archive,
            pods,
            pod_events,
            workloads,
            schedules,
            schedule_slots,
            schedule_changed,
            applications,
            census: Census::new(),
            events,
        })
    }

    pub fn applications(&self, kind: Kind) -> &Optional<Application> {
        let found = self.applications.iter().find(|(known, _)| *known == kind);
        &found.expect("every kind is watched").1
    }

    pub fn pods_in(&self, namespace: &str) -> Collection {
        self.connection.collection("v1", "pods", namespace)
    }

    /// Why the runs of this namespace, and of this kind if one is given, may have moved on unseen.
    pub fn fault(&self, namespace: &str, kind: Option<Kind>) -> Option<String> {
        let mut kinds = Kind::all().filter(|known| kind.is_none_or(|kind| kind == *known));
        let own = self.slots.fault(namespace).or_else(|| self.pods.fault(namespace));
        own.or_else(|| kinds.find_map(|kind| self.applications(kind).fault(namespace)))
    }

    /// Whether every cache that decisions rest on has been filled, apart from namespaces that we are locked out of.
    pub fn is_synced(&self) -> bool {
        let crds = [self.workloads.api_version(), self.schedules.api_version()];
        let fault = |scope| self.fault(scope, None).or_else(|| self.archive.fault(scope));
        let faults: Vec<Option<String>> = self.connection.scopes().map(fault).collect();
        crds.into_iter().all(|crd| crd.known().is_ok())
            && faults.contains(&None)
            && faults.iter().flatten().all(|fault| fault.ends_with("(403)"))
    }
}

fn spawn_all(tasks: &mut JoinSet<()>, futures: impl IntoIterator<Item = impl Future<Output = ()> + Send + 'static>) {
    futures.into_iter().for_each(|future| drop(tasks.spawn(future)));
}
