//! The gateway's writes to profiles and queues, and what it reads from a queue's ledger.

use std::sync::Arc;

use serde_json::json;
use sparkgate_core::{
    name::Name,
    queue::{Counts, Ledger},
    run::Run,
};
use sparkgate_crds::{ProfileStatus, QueueStatus};

use super::{SeenProfile, SeenQueue, Store};
use crate::kubernetes::ApiError;

impl Store {
    pub async fn set_profile_status(&self, seen: &SeenProfile, status: &ProfileStatus) -> Result<(), ApiError> {
        self.profiles.set_status(&seen.profile.name, seen.version, json!(status)).await
    }

    /// Stores the ledger if neither it nor the caps have changed since they were seen.
    pub async fn commit_ledger(
        &self,
        name: &Name,
        seen: &SeenQueue,
        ledger: &Ledger,
        counts: Counts,
    ) -> Result<(), ApiError> {
        self.queues.set_status(name, seen.version, json!(QueueStatus::new(counts, ledger))).await
    }

    /// `None` if there is no such queue.
    pub async fn set_paused(&self, name: &Name, paused: bool) -> Result<Option<Arc<SeenQueue>>, ApiError> {
        self.queues.patch(name, &json!({"spec": {"paused": paused}})).await
    }

    /// The turns that the name's runs have been given, and have yet to take. A ledger that is behind is safe to go by: a turn
    /// is struck out only once its run can no longer take it.
    pub fn last_seen_turns(&self, name: &Name) -> Vec<(String, usize)> {
        let given = |run: &Run| self.queues.cache.last_seen(&run.queue.as_ref()?.queue)?.ledger.turn_for(run);
        self.last_seen_slot(name).iter().flat_map(|slot| &slot.value.runs).filter_map(given).collect()
    }
}
