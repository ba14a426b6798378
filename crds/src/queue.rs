//! A queue: its caps, which a platform team writes, and its ledger, which the leader does.

use std::collections::BTreeSet;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sparkgate_core::queue::{Caps, Claim, Counts, Ledger, MAX_CAP};

/// Caps on how many Spark runs go on, start and wait at once.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkQueue",
    namespaced,
    status = "QueueStatus",
    doc = "Caps on how many Spark runs go on, start and wait at once. One in the gateway's namespace is shared by all.",
    printcolumn = r#"{"name":"Queued","type":"integer","jsonPath":".status.queued"}"#,
    printcolumn = r#"{"name":"Starting","type":"integer","jsonPath":".status.starting"}"#,
    printcolumn = r#"{"name":"Running","type":"integer","jsonPath":".status.running"}"#,
    printcolumn = r#"{"name":"Paused","type":"boolean","jsonPath":".spec.paused"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct QueueSpec {
    /// The most runs between their admission and their verdict.
    #[schemars(range(min = 0, max = MAX_CAP))]
    pub max_running: Option<i64>,
    /// The most runs between their admission and their driver's start.
    #[schemars(range(min = 0, max = MAX_CAP))]
    pub max_starting: Option<i64>,
    /// The most runs that may wait. Any more are refused.
    #[schemars(range(min = 0))]
    pub max_queued: Option<i64>,
    /// Admit no new run.
    pub paused: Option<bool>,
}

/// Written by sparkgate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QueueStatus {
    pub queued: i64,
    pub starting: i64,
    /// It includes those that are starting.
    pub running: i64,
    /// The runs that count against maxRunning, if that is set.
    pub places: Vec<String>,
    /// The attempts that count against maxStarting.
    pub turns: Vec<String>,
}

impl QueueSpec {
    pub fn caps(&self) -> Caps {
        let count = |cap: Option<i64>| cap.map(|cap| cap.max(0) as usize);
        let [max_running, max_starting, max_queued] = [self.max_running, self.max_starting, self.max_queued].map(count);
        Caps { max_running, max_starting, max_queued, paused: self.paused == Some(true) }
    }
}

impl QueueStatus {
    pub fn new(Counts { queued, starting, running }: Counts, ledger: &Ledger) -> Self {
        let lines = |claims: &BTreeSet<Claim>| claims.iter().map(Claim::to_string).collect();
        let [queued, starting, running] = [queued, starting, running].map(|count| count as i64);
        Self { queued, starting, running, places: lines(&ledger.places), turns: lines(&ledger.turns) }
    }

    pub fn counts(&self) -> Counts {
        let [queued, starting, running] = [self.queued, self.starting, self.running].map(|count| count.max(0) as usize);
        Counts { queued, starting, running }
    }

    /// A line that names no run is left out.
    pub fn ledger(&self) -> Ledger {
        let claims = |lines: &[String]| lines.iter().flat_map(|line| line.parse()).collect();
        Ledger { places: claims(&self.places), turns: claims(&self.turns) }
    }
}
