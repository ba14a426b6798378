//! A run's manifest, in an object that no replica watches, so that it takes no memory.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One run's manifest, kept for the run's retention.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkManifest",
    namespaced,
    doc = "The manifest of a Spark run, kept so that it can be read and rerun. Written once, by sparkgate only."
)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a SparkManifest never changes"}]))]
pub struct KeptManifest {
    /// The version of the stored format.
    pub format: i32,
    /// Base64 of gzip of a JSON object: `sent` is the caller's text, and `prepared` the object after intake.
    pub packed: String,
}
