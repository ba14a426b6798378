//! Gathers the core's evidence from the store and one cluster.

use sparkgate_core::{
    evidence::{CacheRead, Comparison, ReadPlan, compare},
    name::Name,
    observed::{Observed, Unreadable},
    run::Run,
    slot::{RunRef, Slot},
};
use sparkgate_crds::Stored;

use super::{Reconciler, post::Post};

impl Reconciler {
    pub(super) fn observe(&self, name: &Name, post: &Post, slot: Option<&Slot>) -> Observed {
        let mut seen = post.target.observe(name);
        let run_ids = seen.present_applications().map(|application| &application.run_id);
        let mut retired: Vec<String> =
            run_ids.chain(seen.present_pods().iter().map(|pod| &pod.run_id)).flatten().cloned().collect();
        retired.dedup();
        retired.retain(|id| self.store.last_seen_retired(name, &RunRef::Id(id.clone())).is_some());
        (seen.retired, seen.retention_cutoff) = (retired, self.retention_cutoffs.lock().of(&name.namespace));
        seen.stopwatch = self.health.hearing.stopwatch(&name.namespace);
        seen.turns = self.store.last_seen_turns(name);
        seen.is_emptying = self.clusters.is_emptying(&post.site);
        let awaits_cluster =
            |run: &&Run| run.is_unplaced() && run.goes_on() && !run.awaits_turn() && !post.is_elsewhere;
        seen.destination =
            slot.and_then(|slot| Some(self.clusters.destination(slot, slot.holding_run().filter(awaits_cluster)?)));
        seen
    }

    /// Checks what was observed against a live read.
    pub(super) async fn confirm(
        &self,
        name: &Name,
        post: &Post,
        slot: Option<&Stored<Slot>>,
        seen: Observed,
    ) -> Result<Comparison, Unreadable> {
        let plan = ReadPlan::new(name, slot.map(|slot| &slot.value).filter(|_| !post.is_elsewhere), &seen);
        let live_version = async { Ok(self.store.read_slot::<Slot>(name).await?.and_then(|slot| slot.version())) };
        let live = post.target.read_live(name, &plan, live_version).await?;
        let slot_version = self.store.last_seen_slot(name).and_then(|slot| slot.version());
        let after = CacheRead { slot_version, seen: post.target.observe(name) };
        compare(name, CacheRead { slot_version: slot.and_then(Stored::version), seen }, &after, live)
    }
}
