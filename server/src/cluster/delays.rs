//! What the leader is behind with. It puts this on its Lease, so that every replica can tell callers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Cluster, budget::Class};

/// Keeps the Lease small.
const MAX_EACH: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delays {
    /// The replica that wrote this. A leader of an earlier release leaves it in place.
    pub of: String,
    /// The classes and namespaces that wait for the request budget.
    pub held_up: BTreeSet<(Class, String)>,
    /// The runs whose logs are on their way to the archive.
    uploads: Vec<String>,
}

impl Delays {
    pub fn of(cluster: &Cluster, identity: &str) -> Self {
        let held_up = cluster.connection.budget.held_up().into_iter().take(MAX_EACH).collect();
        Self { of: identity.into(), held_up, uploads: cluster.uploads.lock().iter().take(MAX_EACH).cloned().collect() }
    }

    pub fn is_uploading(&self, run_id: &str) -> bool {
        self.uploads.len() == MAX_EACH || self.uploads.iter().any(|id| id == run_id)
    }
}
