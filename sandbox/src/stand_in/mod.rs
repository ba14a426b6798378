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
mod scope;
mod trouble;
mod types;

pub use apache::apache;
pub use driver::{QUICK_JVM, SparkSubmit};
pub use job::PREFIX;
pub use node::{NODE, node};
pub use pods::{DRIVER_CONTAINER, SIMULATED_IMAGE, create};
pub use scope::Scope;
pub use types::{
    APACHE_APPLICATION, APACHE_CLUSTER, CONFIG_MAP, EVENT, KUBEFLOW_APPLICATION, KUBEFLOW_SCHEDULE, POD, SERVICE,
    STATEFUL_SET, Type,
};

pub use crate::crds::Kubeflow;
