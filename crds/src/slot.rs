//! What is stored for an application. Neither kind has a status subresource, so one compare-and-swap covers all of an object.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Abandoned, Record, Site};

/// The lock on one application name, and its recent runs.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkSlot",
    namespaced,
    doc = "The lock on one Spark application name, and its recent runs. Written by sparkgate only.",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".spec.runs[-1:].run.state"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.runs[-1:].run.reason"}"#,
    printcolumn = r#"{"name":"Run","type":"string","jsonPath":".spec.runs[-1:].run.runId"}"#,
    printcolumn = r#"{"name":"Accepted","type":"date","jsonPath":".spec.runs[-1:].run.acceptedAt"}"#,
    printcolumn = r#"{"name":"Target","type":"string","priority":1,"jsonPath":".spec.site.target"}"#,
    printcolumn = r#"{"name":"Key","type":"string","priority":1,"jsonPath":".spec.runs[-1:].run.idempotencyKey"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".spec.runs[-1:].run.message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    /// The version of the stored format.
    pub format: i32,
    /// The latest run comes last. At most two are unfinished: one that is stopping, and its successor.
    pub runs: Vec<Record>,
    /// Ids of runs whose pods are to be deleted without grace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forced: Vec<String>,
    /// When a run was last accepted. It only rises, so it orders runs whatever the replicas' clocks say.
    pub last_accepted_at: Timestamp,
    /// When the last of the runs moved to SparkRuns had finished. The slot outlives them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_archived_finish: Option<Timestamp>,
    /// The id of the run whose SparkRun was created last. A watch that has seen that one has seen them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_archived: Option<String>,
    /// The one cluster in which the name's runs can have pods, unless that is home. Format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub abandoned: Vec<Abandoned>,
}

/// A finished run, kept so that its key replays.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkRun",
    namespaced,
    doc = "A finished Spark run, kept so that its idempotency key replays. Written once, by sparkgate only.",
    printcolumn = r#"{"name":"Application","type":"string","jsonPath":".spec.record.run.name"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".spec.record.run.state"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.record.run.reason"}"#,
    printcolumn = r#"{"name":"Key","type":"string","jsonPath":".spec.record.run.idempotencyKey"}"#,
    printcolumn = r#"{"name":"Finished","type":"date","jsonPath":".spec.record.run.finishedAt"}"#,
    printcolumn = r#"{"name":"Run","type":"string","priority":1,"jsonPath":".spec.record.run.runId"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a SparkRun never changes"}]))]
pub struct RetiredRun {
    /// The version of the stored format.
    pub format: i32,
    pub record: Record,
}
