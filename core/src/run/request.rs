//! What callers have asked of a run.

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Verb {
    #[default]
    Submit,
    Replace,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub verb: Verb,
    /// SHA-256 of the manifest after intake, without the values that the CRD has as defaults.
    pub manifest_hash: String,
    /// The same with those values, if the manifest spells any out. An upgrade of the CRD does not change it.
    pub spelt_hash: Option<String>,
    pub start_timeout_seconds: i64,
    /// The name that the operator will give the first driver pod.
    pub driver_name: String,
    /// The manifest's time to live, which the gateway enforces in the operator's place.
    pub ttl_seconds: Option<i64>,
    /// The CRDs whose objects the caller may not delete. The run waits for those, and does not drain them.
    pub may_not_delete: Vec<String>,
}

/// A Cancel that takes effect later, unless a higher fence arrives first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DelayedCancel {
    pub at: Timestamp,
    pub fence: Option<i64>,
    pub message: Option<String>,
    pub force: bool,
}

/// Where the manifest is that callers can read back, and rerun.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum KeptManifest {
    /// In an object of its own, if anywhere.
    #[default]
    Apart,
    /// Here, compressed, until the leader has moved it. So the one write that accepts a run keeps its manifest too.
    InSlot(String),
    TooLarge,
}

impl KeptManifest {
    /// The most that one may take, compressed and as text.
    pub const MAX_BYTES: usize = 48 * 1024;

    pub fn in_slot(&self) -> Option<&str> {
        if let Self::InSlot(packed) = self { Some(packed) } else { None }
    }
}
