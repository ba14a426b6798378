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
    /// The classes and namespaces that wait for the request budget.
    pub(super) delayed: BTreeSet<(Class, String)>,
    /// The runs whose logs are on their way to the archive.
    uploads: Vec<String>,
}

impl Delays {
    pub fn new(delayed: BTreeSet<(Class, String)>, uploads: impl IntoIterator<Item = String>) -> Self {
        let (delayed, uploads) =
            (delayed.into_iter().take(MAX_EACH).collect(), uploads.into_iter().take(MAX_EACH).collect());
        Self { of: String::new(), delayed, uploads }
    }

    pub fn is_uploading(&self, run_id: &str) -> bool {
        self.uploads.len() == MAX_EACH || self.uploads.iter().any(|id| id == run_id)
    }
}
