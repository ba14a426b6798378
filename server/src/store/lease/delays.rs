//! What the leader is behind with. It puts this on its Lease, so that every replica can tell callers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::kubernetes::budget::Class;

/// Keeps the Lease small.
const MAX_EACH: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delays {
    /// The replica that wrote this. A leader of an earlier release leaves it in place.
    pub(super) of: String,
    /// The classes and places that wait for a request budget.
    pub(super) delayed: BTreeSet<(Class, String)>,
    /// The runs whose logs are on their way to the archive.
    uploads: Vec<String>,
    /// The runs with a driver that has ended, and whose log is still being read for the archive.
    #[serde(default)]
    pub(super) copies: Vec<String>,
}

impl Delays {
    pub fn new(delayed: BTreeSet<(Class, String)>, mut uploads: Vec<String>, mut copies: Vec<String>) -> Self {
        uploads.truncate(MAX_EACH);
        copies.truncate(MAX_EACH);
        Self { of: String::new(), delayed: delayed.into_iter().take(MAX_EACH).collect(), uploads, copies }
    }

    /// A namespace in the cluster with this UID, which is empty for home.
    pub fn place(cluster: &str, namespace: &str) -> String {
        if cluster.is_empty() { namespace.into() } else { format!("{cluster}/{namespace}") }
    }

    pub fn is_uploading(&self, run_id: &str) -> bool {
        self.uploads.len() == MAX_EACH || self.uploads.iter().any(|id| id == run_id)
    }
}
