//! The target's caches, the watches that fill them, and whether those are sound.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use sparkgate_core::{
    adapter::{Kind, ResourceType},
    name::Name,
    observed::{Application, Observation, Pod, PodEvent, Role, Unreadable, Workload},
    schedule,
};
use tokio::{sync::watch, task::JoinSet};

use super::{Definition, custom_resource::CustomResource};
use crate::{
    concurrency::Batches,
    kubernetes::{
        ApiError, Cache, Connection,
        budget::{Budget, Class},
    },
};

pub const WORKLOAD: ResourceType = ResourceType { group: "kueue.x-k8s.io", kind: "Workload", plural: "workloads" };
/// Every Spark pod has this label, so no other pod is watched.
const SPARK_POD_LABEL: &str = "spark-role";

/// Each pod comes with its application's name. One that cannot be decoded affects only that name.
type PodList = Result<Vec<(String, Result<Pod, Unreadable>)>, ApiError>;

pub struct Target {
    /// As in a `Site`: empty for home.
    pub uid: String,
    pub(super) connection: Connection,
    /// The namespaces that are watched, or "" alone for all. Home's never change.
    pub(super) scopes: watch::Sender<BTreeSet<String>>,
    /// The namespaces that exist. Home's are not watched.
    pub(super) namespaces: Arc<Cache<()>>,
    /// It has not answered the last probe, which notices that sooner than a watch does.
    pub(super) is_silent: AtomicBool,
    pub(super) pods: Arc<Cache<Pod>>,
    pub(super) pod_events: Arc<Cache<PodEvent>>,
    /// Live lists in flight, by their namespace, the kind of their pods, and their urgency.
    pub(super) pod_lists: Batches<(String, Kind, Class), PodList>,
    pub(super) workloads: Arc<CustomResource<Workload>>,
    /// Only the CRD is watched.
    pub(super) schedules: Arc<CustomResource<()>>,
    pub(super) applications: Vec<(Kind, Arc<CustomResource<Application>>)>,
}

impl Target {
    pub fn new(connection: Connection, uid: &str) -> Arc<Self> {
        let changes = &connection.changes;
        let reconcile = || {
            let changes = changes.clone();
            move |name| changes.reconcile(name)
        };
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
        let of_kind = |kind: Kind| (kind, CustomResource::new(&connection, kind.resource(), reconcile()));
        Arc::new(Self {
            uid: uid.into(),
            scopes: watch::Sender::new(connection.scopes().map(Into::into).collect()),
            namespaces: Cache::new(changes, drop),
            is_silent: AtomicBool::new(false),
            applications: Kind::all().map(of_kind).collect(),
            workloads: CustomResource::new(&connection, WORKLOAD, reconcile()),
            schedules: CustomResource::new(&connection, schedule::RESOURCE, drop),
            pod_lists: Batches::new(),
            pods,
            pod_events,
            connection,
        })
    }

    /// Starts the watches as tasks of the set.
    pub fn start(&self, tasks: &mut JoinSet<()>) {
        let connection = self.connection.within(self.scopes());
        tasks.extend(connection.watches(&self.pods, "v1", "pods", &[("labelSelector", SPARK_POD_LABEL)]));
        tasks.extend(connection.watches(&self.pod_events, "v1", "events", &[("fieldSelector", PodEvent::SELECTOR)]));
        tasks.extend(self.applications.iter().map(|(_, resource)| resource.clone().run(connection.clone())));
        tasks.spawn(self.workloads.clone().run(connection));
        tasks.spawn(self.schedules.clone().follow_definition());
    }

    pub(super) fn applications(&self, kind: Kind) -> &CustomResource<Application> {
        let found = self.applications.iter().find(|(known, _)| *known == kind);
        &found.expect("every kind is watched").1
    }

    pub fn scopes(&self) -> BTreeSet<String> {
        self.scopes.borrow().clone()
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.connection.budget
    }

    /// The CRD of a kind of application, or of schedules. It is read live unless the cached one serves this version.
    pub async fn definition(
        &self,
        resource: ResourceType,
        api_version: &str,
    ) -> Result<Option<Arc<Definition>>, ApiError> {
        match Kind::all().find(|kind| kind.resource() == resource) {
            Some(kind) => self.applications(kind).definition(api_version).await,
            None => self.schedules.definition(api_version).await,
        }
    }

    /// The same as it was last seen, unless the cluster lacked it.
    pub fn last_seen_definition(&self, resource: ResourceType) -> Option<Arc<Definition>> {
        match Kind::all().find(|kind| kind.resource() == resource) {
            Some(kind) => self.applications(kind).last_seen_definition(),
            None => self.schedules.last_seen_definition(),
        }
    }

    /// Whether the cluster has this kind's CRD, or may have.
    pub fn may_have(&self, kind: Kind) -> bool {
        self.applications(kind).api_version() != Observation::Absent
    }

    /// Whether it is known if the cluster has Kueue, and if it has schedules.
    pub fn knows_its_crds(&self) -> bool {
        self.workloads.api_version().known().is_ok() && self.schedules.api_version().known().is_ok()
    }

    /// Why the namespace's jobs, of this kind if one is given, may have moved on unseen.
    pub fn fault(&self, namespace: &str, kind: Option<Kind>) -> Option<Unreadable> {
        let mut kinds = Kind::all().filter(|known| kind.is_none_or(|kind| kind == *known));
        let silence = self.is_silent.load(Ordering::Relaxed).then(|| "the cluster does not answer".into());
        silence
            .or_else(|| self.pods_fault(namespace))
            .or_else(|| kinds.find_map(|kind| self.applications(kind).fault(namespace)))
    }

    pub fn pods_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.pods.fault(namespace)
    }

    /// Whether the first try to list the namespace's pods is over, however it went.
    pub fn has_tried_pods(&self, namespace: &str) -> bool {
        self.pods.has_tried(namespace)
    }

    pub fn workloads_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.workloads.fault(namespace)
    }
}
