//! What sparkgate stores in Kubernetes, and typed views of what it reads there.

pub mod apache;
pub mod kubeflow;
mod record;
mod schedule;
mod slot;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use record::*;
pub use schedule::*;
pub use slot::*;

/// The version of the stored format. A server leaves objects of a later one alone.
pub const FORMAT: i32 = 1;

/// On an operator's object and on every pod of it: the run that it belongs to.
pub const RUN_ID_LABEL: &str = "sparkgate.dev/run-id";

/// On a SparkRun: the application's name.
pub const NAME_LABEL: &str = "sparkgate.dev/name";

/// On an operator's object until its verdict is stored, so that "no object" means "never created".
pub const FINALIZER: &str = "sparkgate.dev/verdict";

/// The CRDs that a cluster needs.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    vec![SparkSlot::crd(), SparkRun::crd(), SparkScheduleSlot::crd()]
}
