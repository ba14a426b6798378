//! What sparkgate stores in Kubernetes, and its conversion to and from the core's types.
//!
//! The doc comments of the stored types become the CRDs' descriptions.

mod convert;
mod format;
mod manifest;
mod notes;
mod packing;
mod placement;
mod profile;
mod queue;
mod record;
mod recovery;
mod run;
mod schedule;
mod slot;
mod target;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use self::{
    format::*, manifest::*, packing::*, placement::*, profile::*, queue::*, record::*, recovery::*, run::*,
    schedule::*, slot::*, target::*,
};

pub const API_VERSION: &str = "sparkgate.dev/v1";

/// On a SparkRun and a SparkManifest: the application's name.
pub const NAME_LABEL: &str = "sparkgate.dev/name";

/// The CRDs that a cluster needs.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    vec![
        SparkSlot::crd(),
        SparkRun::crd(),
        SparkScheduleSlot::crd(),
        SparkManifest::crd(),
        SparkProfile::crd(),
        SparkQueue::crd(),
        SparkTarget::crd(),
    ]
}
