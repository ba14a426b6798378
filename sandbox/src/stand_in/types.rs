//! The kinds of object that the stand-ins read and write.

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};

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
