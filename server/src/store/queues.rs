//! SparkQueues.

use std::{error::Error, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use sparkgate_core::{
    name::Name,
    object::version_of,
    queue::{Caps, Claim, Counts, Ledger},
};
use sparkgate_crds::{QueueSpec, QueueStatus};

use super::Store;
use crate::kubernetes::{ApiError, View};

pub struct SeenQueue {
    pub caps: Caps,
    pub ledger: Ledger,
    /// As its status has them, if it has one.
    pub counts: Option<Counts>,
    version: u64,
}

impl View for SeenQueue {
    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        let status = Option::<QueueStatus>::deserialize(&object["status"])?;
        Ok(Self {
            caps: Option::<QueueSpec>::deserialize(&object["spec"])?.unwrap_or_default().caps(),
            ledger: status.as_ref().map(QueueStatus::ledger).unwrap_or_default(),
            counts: status.as_ref().map(QueueStatus::counts),
            version: version_of(&object),
        })
    }
}

impl Store {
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
    pub fn last_seen_turns(&self, name: &Name) -> Vec<Claim> {
        let slot = self.last_seen_slot(name);
        let waiting = slot.iter().flat_map(|slot| &slot.value.runs).filter(|run| run.awaits_turn());
        let given = waiting.filter_map(|run| {
            self.queues.cache.last_seen(&run.queue.as_ref()?.queue)?.ledger.turns.get(&Claim::turn_of(run)).cloned()
        });
        given.collect()
    }
}
