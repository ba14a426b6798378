//! A profile, and what it has changed.

use serde_json::Value;
use sparkgate_text::clip;

use crate::{
    adapter::Kind,
    name::Name,
    refusal::{Refusal, RefusalReason},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub name: Name,
    pub manifests: Vec<Entry>,
    pub limits: Limits,
    pub run: RunDefaults,
}

/// What a profile adds to the manifests of one kind, whatever their version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub api_version: String,
    pub kind: String,
    pub defaults: Value,
    pub overrides: Value,
}

/// `cores` and `memory` are quantities, for the driver and the most executors together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub executors: Option<i64>,
    pub cores: Option<String>,
    pub memory: Option<String>,
    /// Patterns, in which `*` stands for any text.
    pub images: Option<Vec<String>>,
}

/// For a run whose caller has left these out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunDefaults {
    pub retries: Option<i64>,
    pub retry_delay_seconds: Option<i64>,
    pub oom_memory_factor: Option<f64>,
    pub timeout_seconds: Option<i64>,
    pub start_timeout_seconds: Option<i64>,
    pub ttl_seconds: Option<i64>,
    pub queue: Option<String>,
    pub priority: Option<i64>,
    pub cluster_selector: Option<String>,
}

/// One value that a profile has put into a manifest, or given to an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub profile: String,
    pub field: String,
    /// As JSON. A long one is cut short.
    pub value: String,
    /// It has taken the place of another value.
    pub overrides: bool,
}

impl Entry {
    pub fn kind(&self) -> Option<Kind> {
        Kind::of(&self.api_version, &self.kind)
    }
}

impl Profile {
    pub fn change(&self, field: &str, value: &Value, overrides: bool) -> Change {
        Change {
            profile: self.name.to_string(),
            field: clip(field, 300),
            value: clip(&value.to_string(), 300),
            overrides,
        }
    }

    /// The refusal of a run that would use this profile, which has this fault.
    pub fn invalid(&self, fault: &str) -> Refusal {
        RefusalReason::Rejected.because(format!("the profile {} is invalid: {fault}", self.name))
    }
}
