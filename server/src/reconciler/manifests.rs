//! Moves kept manifests out of their slots, into SparkManifests.
//!
//! It runs beside the names' tasks, so no run waits for it. Removing the slot's copy mostly shares a write that the run needs anyway.

use std::{collections::HashSet, sync::Arc, time::Duration};

use sparkgate_core::{
    run::{KeptManifest, Run, State},
    slot::Slot,
};
use tokio::time::sleep;

use super::Reconciler;
use crate::kubernetes::{ApiError, budget::Class};

const EVERY: Duration = Duration::from_secs(2);

impl Reconciler {
    pub(super) async fn move_manifests(self: Arc<Self>) {
        let mut failing = HashSet::new();
        loop {
            sleep(EVERY).await;
            if self.lease.is_leader() {
                failing = self.as_leader(Class::Event, || true).run(self.move_manifests_once(&failing)).await;
            }
        }
    }

    /// Returns the namespaces in which that has failed.
    async fn move_manifests_once(&self, failed_before: &HashSet<String>) -> HashSet<String> {
        let mut slots = self.store.last_seen_slots(|slot| slot.kept_manifest_bytes() > 0);
        slots.sort_by_key(|(_, slot)| slot.value.last_accepted_at);
        let waiting = slots.iter().flat_map(|(_, slot)| &slot.value.runs).map(|run| &run.id).collect::<HashSet<_>>();
        self.copied_manifests.lock().retain(|id| waiting.contains(id));
        let (names, mut failing) = (Vec::from_iter(slots.into_iter().map(|(name, _)| name)), HashSet::new());
        for name in names {
            let Some(slot) = self.store.last_seen_slot(&name).filter(|_| !failing.contains(&name.namespace)) else {
                continue;
            };
            let moved = async {
                let mut after = slot.value.clone();
                self.drop_copied_manifests(&mut after);
                let is_written_soon =
                    |run: &Run| matches!(run.state, State::Pending | State::Starting | State::Stopping);
                if after != slot.value && !after.runs.iter().any(is_written_soon) {
                    return self.store.commit(&name, Some(&slot), after).await;
                }
                for run in after.runs.iter().filter(|run| run.kept_manifest.in_slot().is_some()) {
                    self.store.keep_manifest(run).await?;
                    self.copied_manifests.lock().insert(run.id.clone());
                }
                Ok::<_, ApiError>(())
            };
            if let Some(error) = moved.await.err().filter(ApiError::is_failure) {
                if !failed_before.contains(&name.namespace) {
                    tracing::warn!(%name, "cannot move a manifest into a SparkManifest yet: {}", error.for_log());
                }
                failing.insert(name.namespace);
            }
        }
        failing
    }

    pub(super) fn drop_copied_manifests(&self, slot: &mut Slot) {
        let copied = self.copied_manifests.lock();
        for run in slot.runs.iter_mut().filter(|run| copied.contains(&run.id)) {
            run.kept_manifest = KeptManifest::Apart;
        }
    }
}
