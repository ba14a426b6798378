//! A cluster that runs jobs, as a platform team describes it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A cluster that runs Spark jobs.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkTarget",
    namespaced,
    doc = "A cluster that runs Spark jobs. Only those in the gateway's namespace count. The one named home is the gateway's own.",
    printcolumn = r#"{"name":"Context","type":"string","jsonPath":".spec.context"}"#,
    printcolumn = r#"{"name":"Weight","type":"integer","jsonPath":".spec.weight"}"#,
    printcolumn = r#"{"name":"Cordoned","type":"string","jsonPath":".spec.cordoned"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct TargetSpec {
    /// A context in the file --targets-kubeconfig. Home needs none.
    #[schemars(length(min = 1, max = 512))]
    pub context: Option<String>,
    /// Its share of the runs, 1 by default. With 0 it takes only those that name it.
    #[schemars(range(min = 0, max = 1000))]
    pub weight: Option<i64>,
    /// The namespaces whose runs it takes. All by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")))]
    pub namespaces: Vec<String>,
    /// Why it takes no new run.
    #[schemars(length(max = 1024))]
    pub cordoned: Option<String>,
    /// While it is cordoned, finished applications are removed too, so that their names are free when it goes down.
    pub draining: Option<bool>,
}
