//! Gathers the core's evidence from the store and the target.

use sparkgate_core::{
    evidence::{CacheRead, Comparison, ReadPlan, compare},
    name::Name,
    observed::{Observed, Unreadable},
    slot::{RunRef, Slot},
};
use sparkgate_crds::Stored;

use super::Reconciler;

impl Reconciler {
    pub(super) fn observe(&self, name: &Name) -> Observed {
        let mut seen = self.target.observe(name);
        let run_ids = seen.present_applications().map(|application| &application.run_id);
        let mut retired: Vec<String> =
            run_ids.chain(seen.present_pods().iter().map(|pod| &pod.run_id)).flatten().cloned().collect();
        retired.dedup();
        retired.retain(|id| self.store.last_seen_retired(name, &RunRef::Id(id.clone())).is_some());
        (seen.retired, seen.retention_cutoff) = (retired, self.retention_cutoffs.lock().of(&name.namespace));
        seen.stopwatch = self.health.hearing.stopwatch(&name.namespace);
        seen.turns = self.store.last_seen_turns(name);
        seen
    }

    /// Checks what was observed against a live read.
    pub(super) async fn confirm(
        &self,
        name: &Name,
        slot: Option<&Stored<Slot>>,
        seen: Observed,
    ) -> Result<Comparison, Unreadable> {
        let plan = ReadPlan::new(name, slot.map(|slot| &slot.value), &seen);
        let live_version = async { Ok(self.store.read_slot::<Slot>(name).await?.and_then(|slot| slot.version())) };
        let live = self.target.read_live(name, &plan, live_version).await?;
        let slot_version = self.store.last_seen_slot(name).and_then(|slot| slot.version());
        let after = CacheRead { slot_version, seen: self.observe(name) };
        compare(name, CacheRead { slot_version: slot.and_then(Stored::version), seen }, &after, live)
    }
}
