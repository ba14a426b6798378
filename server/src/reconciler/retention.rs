//! Ends the retention of finished runs: by age, and by count to protect etcd.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::sleep;

use super::{Reconciler, shared::Cutoffs};
use crate::{kubernetes::budget::Class, store::PackedRun, telemetry::METRICS, time::clock};

/// A sweep reads only the caches, so it costs the API server nothing while nothing is due.
const SWEEP_EVERY: Duration = Duration::from_secs(5);

impl Reconciler {
    pub(super) async fn sweep(self: Arc<Self>) {
        loop {
            let has_all = || !self.store.scopes().any(|scope| self.store.is_listing_many_retired(scope));
            if self.lease.is_leader() && self.health.is_synced() && has_all() {
                self.as_leader(Class::Start, || true).run(self.sweep_once()).await;
            }
            self.logs.sweep(&self.clusters.targets());
            sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep_once(&self) {
        let (slots, mut finishes) = (self.store.last_seen_all_slots(), self.store.last_seen_retired_finishes());
        for run in slots.iter().filter_map(|slot| slot.value.latest()) {
            finishes.entry(run.name.namespace.clone()).or_default().extend(run.finished_at);
        }
        let by_age = clock::now() - self.settings.retention;
        let cutoffs = Cutoffs { by_age, by_count: count_cutoffs(finishes, self.settings.max_retained_runs) };
        *self.retention_cutoffs.lock() = cutoffs.clone();
        let mut early = 0;
        let is_due = |namespace: &str, run: &PackedRun| run.finished_at < Some(cutoffs.of(namespace));
        for (id, retired) in self.store.last_seen_retired_where(is_due) {
            if !self.lease.is_leader() {
                return;
            }
            if let Err(error) = self.store.delete_retired(&id, &retired).await {
                tracing::warn!("cannot delete the SparkRun {id}: {error}");
            }
            early += usize::from(retired.finished_at >= Some(by_age));
        }
        let latest_cutoff = cutoffs.by_count.values().copied().fold(by_age, Ord::max);
        for (name, slot) in
            self.store.last_seen_slots(|slot| slot.idle_since().is_some_and(|since| since < latest_cutoff))
        {
            if let Some(since) = slot.value.idle_since().filter(|since| *since < cutoffs.of(&name.namespace)) {
                early += usize::from(since >= by_age);
                self.changes.reconcile(name);
            }
        }
        self.forget_abandoned(by_age).await;
        METRICS.early_evictions.inc_by(early as u64);
        if early > 0 {
            tracing::warn!(
                "{early} runs go before their retention ends, to stay within --max-retained-runs; their keys will not replay"
            );
        }
    }

    /// What was abandoned in a cluster that has since been removed is not waited for beyond the retention.
    async fn forget_abandoned(&self, before: Timestamp) {
        let removed = self.clusters.all().into_iter().filter(|it| it.is_removed && !it.is_reachable());
        for site in Vec::from_iter(removed.filter_map(|it| it.site)) {
            for (name, slot) in
                self.store.last_seen_slots(|slot| slot.abandoned_in(&site).is_some_and(|it| it.at < before))
            {
                let mut after = slot.value.clone();
                after.abandoned.retain(|it| !it.site.is(&site));
                if let Err(error) = self.store.commit(&name, Some(&slot), after).await {
                    tracing::debug!(%name, "cannot forget what was abandoned yet: {}", error.for_log());
                }
            }
        }
    }
}

/// For each namespace that has too many, the time before which its runs must go for `limit` to remain in all.
/// The namespaces that have most give way, so that one's flood cannot make another forget its keys.
fn count_cutoffs(finishes: HashMap<String, Vec<Timestamp>>, mut limit: usize) -> HashMap<String, Timestamp> {
    let mut smallest_first = Vec::from_iter(finishes);
    smallest_first.sort_by_key(|(namespace, times)| (times.len(), namespace.clone()));
    let (count, mut cutoffs) = (smallest_first.len(), HashMap::new());
    for (at, (namespace, mut times)) in smallest_first.into_iter().enumerate() {
        let kept = times.len().min((limit / (count - at)).max(1));
        limit = limit.saturating_sub(kept);
        if let excess @ 1.. = times.len() - kept {
            cutoffs.insert(namespace, *times.select_nth_unstable(excess).1);
        }
    }
    cutoffs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_in_one_namespace_evicts_nothing_of_a_small_ones() {
        let at = |second| Timestamp::constant(second, 0);
        let finishes = || {
            [("quiet", vec![at(1), at(2)]), ("none", vec![]), ("flood", (100..200).map(at).collect())]
                .map(|(namespace, times)| (namespace.into(), times))
                .into()
        };
        assert_eq!(count_cutoffs(finishes(), 102), HashMap::new());
        assert_eq!(count_cutoffs(finishes(), 12), [("flood".into(), at(190))].into());
        assert_eq!(count_cutoffs(finishes(), 1), [("flood".into(), at(199)), ("quiet".into(), at(2))].into());
    }
}
