//! Ends the retention of finished runs: by age, and by count to protect etcd.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::sleep;

use super::Reconciler;
use crate::{clock, telemetry::METRICS};

/// A sweep reads only the caches, so it costs the API server nothing while nothing is due.
const SWEEP_EVERY: Duration = Duration::from_secs(5);

impl Reconciler {
    pub(super) async fn sweep(self: Arc<Self>) {
        loop {
            if self.lease.is_held() && self.cluster.is_synced() {
                self.sweep_once().await;
            }
            self.logs.sweep();
            sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep_once(&self) {
        let (slots, archive) = (self.cluster.slots.all(), self.cluster.archive.all());
        let latest = slots.iter().filter_map(|(_, slot)| slot.spec.latest());
        let records = latest.chain(archive.iter().map(|(_, run)| &run.record));
        let by_age = clock::now() - self.settings.retention;
        let by_count = count_cutoff(
            records.filter_map(|record| record.run.finished_at).collect(),
            self.settings.max_retained_runs,
        );
        let cutoff = by_age.max(by_count.unwrap_or(by_age));
        *self.retention_cutoff.lock() = cutoff;
        let mut early = 0;
        for (id, run) in archive.iter().filter(|(_, run)| run.record.run.finished_at < Some(cutoff)) {
            if !self.lease.is_held() {
                return;
            }
            if let Err(error) = self.cluster.archive_in(&id.namespace).delete(&id.name, &run.uid, None, false).await {
                tracing::warn!("cannot delete the SparkRun {id}: {error}");
            }
            early += usize::from(run.record.run.finished_at >= Some(by_age));
        }
        for (name, slot) in slots {
            if let Some(since) = slot.spec.idle_since().filter(|since| *since < cutoff) {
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

/// The time before which runs must go for `limit` to remain, if there are more than that.
fn count_cutoff(mut finishes: Vec<Timestamp>, limit: usize) -> Option<Timestamp> {
    let excess = finishes.len().checked_sub(limit).filter(|excess| *excess > 0 && limit > 0)?;
    Some(*finishes.select_nth_unstable(excess).1)
}
