//! Ends the retention of finished runs: by age, and by count to protect etcd.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use sparkgate_crds::Record;
use tokio::time::sleep;

use super::Reconciler;
use crate::{clock, cluster::budget::Class, telemetry::METRICS};

/// A sweep reads only the caches, so it costs the API server nothing while nothing is due.
const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// Runs that finished before these times are past their retention.
#[derive(Clone, Default)]
pub struct Cutoffs {
    by_age: Timestamp,
    by_count: HashMap<String, Timestamp>,
}

impl Cutoffs {
    pub fn of(&self, namespace: &str) -> Timestamp {
        self.by_count.get(namespace).map_or(self.by_age, |by_count| self.by_age.max(*by_count))
    }
}

impl Reconciler {
    pub(super) async fn sweep(self: Arc<Self>) {
        loop {
            if self.lease.is_held() && self.cluster.is_synced() {
                self.as_leader(Class::Start, || true).run(self.sweep_once()).await;
            }
            self.logs.sweep();
            sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep_once(&self) {
        let (slots, archive) = (self.cluster.slots.all(), self.cluster.archive.all());
        let latest = slots.iter().filter_map(|slot| slot.spec.latest());
        let records = latest.chain(archive.iter().map(|run| &run.record));
        let by_age = clock::now() - self.settings.retention;
        let mut finishes: HashMap<&str, Vec<Timestamp>> = HashMap::new();
        records.for_each(|Record { run, .. }| finishes.entry(&run.namespace).or_default().extend(run.finished_at));
        let cutoffs = Cutoffs { by_age, by_count: count_cutoffs(finishes, self.settings.max_retained_runs) };
        *self.retention_cutoffs.lock() = cutoffs.clone();
        let mut early = 0;
        let is_due = |Record { run, .. }: &Record| run.finished_at < Some(cutoffs.of(&run.namespace));
        for (id, run) in self.cluster.archive.find(|run| is_due(&run.record)) {
            if !self.lease.is_held() {
                return;
            }
            if let Err(error) = self.cluster.archive_in(&id.namespace).delete(&id.name, &run.uid, None, false).await {
                tracing::warn!("cannot delete the SparkRun {id}: {error}");
            }
            early += usize::from(run.record.run.finished_at >= Some(by_age));
        }
        let latest_cutoff = cutoffs.by_count.values().copied().fold(by_age, Ord::max);
        for (name, slot) in
            self.cluster.slots.find(|slot| slot.spec.idle_since().is_some_and(|since| since < latest_cutoff))
        {
            if let Some(since) = slot.spec.idle_since().filter(|since| *since < cutoffs.of(&name.namespace)) {
                early += usize::from(since >= by_age);
                self.cluster.connection.changes.reconcile(name);
            }
        }
        METRICS.early_evictions.inc_by(early as u64);
        if early > 0 {
            tracing::warn!(
                "{early} runs go before their retention ends, to stay within --max-retained-runs; their keys will not replay"
            );
        }
    }
}

/// For each namespace that has too many, the time before which its runs must go for `limit` to remain in all.
/// The namespaces that have most give way, so that one's flood cannot make another forget its keys.
fn count_cutoffs(finishes: HashMap<&str, Vec<Timestamp>>, mut limit: usize) -> HashMap<String, Timestamp> {
    let mut smallest_first = Vec::from_iter(finishes);
    smallest_first.sort_by_key(|(namespace, times)| (times.len(), *namespace));
    let (count, mut cutoffs) = (smallest_first.len(), HashMap::new());
    for (at, (namespace, mut times)) in smallest_first.into_iter().enumerate() {
        let kept = times.len().min((limit / (count - at)).max(1));
        limit = limit.saturating_sub(kept);
        if let excess @ 1.. = times.len() - kept {
            cutoffs.insert(namespace.into(), *times.select_nth_unstable(excess).1);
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
        let finishes =
            || [("quiet", vec![at(1), at(2)]), ("none", vec![]), ("flood", (100..200).map(at).collect())].into();
        assert_eq!(count_cutoffs(finishes(), 102), HashMap::new());
        assert_eq!(count_cutoffs(finishes(), 12), [("flood".into(), at(190))].into());
        assert_eq!(count_cutoffs(finishes(), 1), [("flood".into(), at(199)), ("quiet".into(), at(2))].into());
    }
}
