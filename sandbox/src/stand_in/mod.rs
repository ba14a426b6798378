//! Stand-ins for a node and for the operators. They imitate behaviour, bugs included, and share no code with
//! the server. Each is a future that serves one namespace, or all, until it is dropped.

mod apache;
mod container;
mod driver;
mod executors;
mod job;
mod kubeflow;
mod kubeflow_schedule;
mod kubelet;
mod node;
mod pod_status;
mod pods;
mod trouble;

use std::time::Duration;

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::controller::Action,
};

pub use apache::apache;
pub use driver::{QUICK_JVM, SparkSubmit};
pub use job::PREFIX;
pub use kubeflow::Kubeflow;
pub use node::{NODE, node};
pub use pods::{DRIVER_CONTAINER, SIMULATED_IMAGE, create};

/// The part of a cluster that a stand-in serves.
#[derive(Clone)]
pub struct Scope {
    pub client: Client,
    pub namespace: Option<String>,
    /// What an operator calls for jobs that are not simulated. It takes a real node.
    pub spark: Option<SparkSubmit>,
}

/// A kind of object, by API version and kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type(pub &'static str, pub &'static str);

pub const POD: Type = Type("v1", "Pod");
pub const EVENT: Type = Type("v1", "Event");
pub const CONFIG_MAP: Type = Type("v1", "ConfigMap");
pub const SERVICE: Type = Type("v1", "Service");
pub const STATEFUL_SET: Type = Type("apps/v1", "StatefulSet");
pub const APACHE_APPLICATION: Type = Type("spark.apache.org/v1", "SparkApplication");
pub const APACHE_CLUSTER: Type = Type("spark.apache.org/v1", "SparkCluster");
pub const KUBEFLOW_SCHEDULE: Type = Type("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication");
pub const KUBEFLOW_APPLICATION: Type = Type("sparkoperator.k8s.io/v1beta2", "SparkApplication");

impl Type {
    pub fn resource(self) -> ApiResource {
        let (group, version) = self.0.split_once('/').unwrap_or(("", self.0));
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, self.1))
    }

    pub fn within(self, client: &Client, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(client.clone(), namespace, &self.resource())
    }
}

impl Scope {
    pub fn new(client: &Client, namespace: Option<&str>) -> Self {
        Self { client: client.clone(), namespace: namespace.map(Into::into), spark: None }
    }

    fn all(&self, kind: Type) -> Api<DynamicObject> {
        match &self.namespace {
            Some(namespace) => kind.within(&self.client, namespace),
            None => Api::all_with(self.client.clone(), &kind.resource()),
        }
    }
}

fn try_again<K, C>(_: std::sync::Arc<K>, error: &kube::Error, _: std::sync::Arc<C>) -> Action {
    tracing::debug!("a stand-in will try again: {error}");
    Action::requeue(Duration::from_millis(100))
}

/// The current time as Kubernetes stores it.
fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
