//! A profile, as a platform team writes it.

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sparkgate_core::{name::Name, profile as core};

/// Defaults, overrides and limits for Spark jobs.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkProfile",
    namespaced,
    status = "ProfileStatus",
    doc = "Defaults, overrides and limits for Spark jobs. One named default applies to its whole namespace.",
    printcolumn = r#"{"name":"Valid","type":"boolean","jsonPath":".status.valid"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct ProfileSpec {
    /// What is added to the manifests of each kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<ProfileEntry>,
    pub limits: Option<ProfileLimits>,
    pub run: Option<ProfileRun>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileEntry {
    /// The entry covers every version of this group.
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "piece", description = "What a manifest gets unless it says otherwise.")]
    pub defaults: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "piece", description = "What a manifest gets whatever it says.")]
    pub overrides: Value,
}

fn piece(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn quantity(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true})
}

/// The most that one job may ask for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ProfileLimits {
    /// How many executors, or workers, it may have.
    #[schemars(range(min = 0))]
    pub executors: Option<i64>,
    /// For the driver and all executors together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantity")]
    pub cores: Option<Value>,
    /// For the driver and all executors together, with overhead, such as 512Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantity")]
    pub memory: Option<Value>,
    /// The images that it may use. A * stands for any text.
    pub images: Option<Vec<String>>,
}

/// Defaults for the options of Submit and Replace.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileRun {
    #[schemars(range(min = 0, max = 20))]
    pub retries: Option<i64>,
    #[schemars(range(min = 0, max = 600))]
    pub retry_delay_seconds: Option<i64>,
    #[schemars(range(min = 1.1, max = 4))]
    pub oom_memory_factor: Option<f64>,
    #[schemars(range(min = 1, max = 31536000))]
    pub timeout_seconds: Option<i64>,
    #[schemars(range(min = 1, max = 31536000))]
    pub start_timeout_seconds: Option<i64>,
    /// How long a finished application stays, if its manifest has no time to live.
    #[schemars(range(min = 60))]
    pub ttl_seconds: Option<i64>,
    /// It is looked for in the run's namespace, and then in the gateway's.
    #[schemars(length(min = 1, max = 253))]
    pub queue: Option<String>,
    #[schemars(range(min = -1000000, max = 1000000))]
    pub priority: Option<i64>,
    /// The labels of the SparkTargets that its runs may go to, as for kubectl -l.
    #[schemars(length(min = 1, max = 1024))]
    pub cluster_selector: Option<String>,
}

/// Written by sparkgate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileStatus {
    /// The generation that this is about.
    pub observed_generation: Option<i64>,
    /// Runs that would use an invalid profile are refused.
    pub valid: Option<bool>,
    pub message: Option<String>,
}

impl ProfileSpec {
    pub fn into_profile(self, name: Name) -> core::Profile {
        let entry = |ProfileEntry { api_version, kind, defaults, overrides }| core::Entry {
            api_version,
            kind,
            defaults,
            overrides,
        };
        let text = |quantity: Value| quantity.as_str().map_or_else(|| quantity.to_string(), Into::into);
        let (ProfileLimits { executors, cores, memory, images }, run) =
            (self.limits.unwrap_or_default(), self.run.unwrap_or_default());
        core::Profile {
            name,
            manifests: self.manifests.into_iter().map(entry).collect(),
            limits: core::Limits { executors, cores: cores.map(text), memory: memory.map(text), images },
            run: core::RunDefaults {
                retries: run.retries,
                retry_delay_seconds: run.retry_delay_seconds,
                oom_memory_factor: run.oom_memory_factor,
                timeout_seconds: run.timeout_seconds,
                start_timeout_seconds: run.start_timeout_seconds,
                ttl_seconds: run.ttl_seconds,
                queue: run.queue,
                priority: run.priority,
                cluster_selector: run.cluster_selector,
            },
        }
    }
}
