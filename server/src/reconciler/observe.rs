//! Gathers the core's evidence from the store and one cluster.

use std::collections::BTreeSet;

use sparkgate_core::{
    evidence::{CacheRead, Comparison, ReadPlan, compare},
    name::Name,
    observed::{Observed, Unreadable},
    run::Run,
    slot::{RunRef, Slot},
};
use sparkgate_crds::Stored;

use super::{Reconciler, post::Post};

/// The runs that the name's applications and pods are labelled with.
fn run_ids(seen: &Observed) -> Vec<String> {
    let of_applications = seen.present_applications().map(|application| &application.run_id);
    let all = of_applications.chain(seen.present_pods().iter().map(|pod| &pod.run_id)).flatten();
    BTreeSet::from_iter(all).into_iter().cloned().collect()
}

/// Those of them that are neither in the slot nor known to have retired.
pub(super) fn unknown_runs(seen: &Observed, slot: Option<&Slot>) -> Vec<String> {
    let mut ids = run_ids(seen);
    ids.retain(|id| !seen.retired.contains(id) && slot.is_none_or(|slot| slot.by_id(id).is_none()));
    ids
}

impl Reconciler {
    pub(super) fn observe(&self, name: &Name, post: &Post, slot: Option<&Slot>) -> Observed {
        let mut seen = post.target.observe(name);
        let mut retired = run_ids(&seen);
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

    /// Whether any of these runs has a SparkRun, which the cache then has too. Without this, what a retired run has
    /// left would pass for someone else's for as long as that cache is behind.
    pub(super) async fn read_retired(&self, name: &Name, ids: Vec<String>) -> Result<bool, Unreadable> {
        for id in ids {
            if self.store.read_retired(name, &RunRef::Id(id)).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Checks what was observed against a live read.
    pub(super) async fn confirm(
        &self,
        name: &Name,
        post: &Post,
        slot: Option<&Stored<Slot>>,
        seen: Observed,
    ) -> Result<Comparison, Unreadable> {
        if self.read_retired(name, unknown_runs(&seen, slot.map(|slot| &slot.value))).await? {
            return Ok(Comparison::Behind);
        }
        let plan = ReadPlan::new(name, slot.map(|slot| &slot.value).filter(|_| !post.is_elsewhere), &seen);
        let live_version = async { Ok(self.store.read_slot::<Slot>(name).await?.and_then(|slot| slot.version())) };
        let live = post.target.read_live(name, &plan, live_version).await?;
        let slot_version = self.store.last_seen_slot(name).and_then(|slot| slot.version());
        let after = CacheRead { slot_version, seen: post.target.observe(name) };
        compare(name, CacheRead { slot_version: slot.and_then(Stored::version), seen }, &after, live)
    }
}
