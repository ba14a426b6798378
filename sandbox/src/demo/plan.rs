//! The shape of `night.yaml`, and the manifests of its jobs.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};
use sparkgate_sandbox::stand_in::PREFIX;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub troubles: BTreeMap<String, Trouble>,
    pub jobs: Vec<Job>,
    pub schedules: Vec<Schedule>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Trouble {
    pub reason: String,
    pub message: String,
    pub exit_code: i32,
    /// How long the driver had run.
    pub after: SignedDuration,
    pub cause: Option<String>,
    pub retryable: bool,
    /// A second attempt has succeeded.
    pub retried: bool,
    /// What the run's manifest had in place of the usual, by JSON pointer.
    pub change: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Job {
    pub namespace: String,
    pub name: String,
    pub job: String,
    pub team: String,
    pub every: SignedDuration,
    pub last: SignedDuration,
    pub takes: SignedDuration,
    pub executors: u32,
    pub mishaps: BTreeMap<i32, String>,
    pub is_suspended: bool,
    pub now: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Schedule {
    pub namespace: String,
    pub name: String,
    team: String,
    cron: String,
    runs_for: String,
}

impl Plan {
    pub fn read() -> anyhow::Result<Self> {
        Ok(serde_saphyr::from_str(include_str!("night.yaml"))?)
    }
}

fn spec(name: &str, executors: u32, runs_for: &str) -> Value {
    json!({
        "type": "Python", "mode": "cluster", "sparkVersion": "4.0.1", "image": "registry.example/jobs:4.12.2",
        "mainApplicationFile": format!("local:///opt/jobs/{}.py", name.replace('-', "_")),
        "driver": {"cores": 2, "memory": "8g", "annotations": {format!("{PREFIX}runs-for"): runs_for}},
        "executor": {"instances": executors, "cores": 4, "memory": "16g"},
    })
}

impl Job {
    pub fn manifest(&self) -> Value {
        json!({
            "apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": {"team": self.team}},
            "spec": spec(&self.name, self.executors, &format!("{}s", self.takes.as_secs())),
        })
    }
}

impl Schedule {
    pub fn manifest(&self) -> Value {
        json!({
            "apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "ScheduledSparkApplication",
            "metadata": {"labels": {"team": self.team}},
            "spec": {"schedule": self.cron, "concurrencyPolicy": "Forbid", "template": spec(&self.name, 1, &self.runs_for)},
        })
    }
}
