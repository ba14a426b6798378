//! The size of a model of one name, and the protection that it lacks, if any.

use std::collections::HashSet;

use parking_lot::Mutex;

/// What the model can do without, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// Pods are waited for after their object has gone.
    Drain,
    /// A submission that may be in flight is waited for.
    SubmitWait,
    Finalizer,
    UidPrecondition,
    /// The operator does not get the manifest's time to live.
    TtlRule,
    /// A key that is cancelled before it arrives is stored in the slot, and not straight as a SparkRun.
    SlotFirst,
    /// The caches are compared with a live read.
    LiveRead,
    /// Pods say which attempt they belong to.
    RetryLabel,
}

pub struct Scenario {
    /// Kubeflow 1.x, and not 2.x.
    pub is_old: bool,
    pub keys: usize,
    pub faults: u8,
    /// How many the first key asks the gateway for.
    pub retries: u8,
    pub without: Option<Protection>,
    /// The states that are known to settle.
    pub settling: Mutex<HashSet<u64>>,
}

impl Scenario {
    pub fn lacks(&self, protection: Protection) -> bool {
        self.without == Some(protection)
    }
}
