//! `/metrics`.

use sparkgate_core::run::Run;

use super::Service;
use crate::telemetry::{self, METRICS};

impl Service {
    /// Every metric, with the gauges set as of now.
    pub fn metrics(&self) -> String {
        let (slots, retired) = (self.store.last_seen_all_slots(), self.store.retired_count());
        let (finished, unfinished): (Vec<&Run>, Vec<_>) =
            slots.iter().flat_map(|slot| &slot.value.runs).partition(|run| run.is_final());
        METRICS.retained_runs.set((finished.len() + retired) as i64);
        METRICS.waiting_manifest_bytes.set(self.store.manifest_bytes("").1 as i64);
        self.clusters.home.budget().report();
        METRICS.history_failing.set(self.history.is_failing().into());
        METRICS.leader.set(self.lease.is_leader().into());
        let invalid = self.store.profiles.cache.find(|seen| seen.status.valid == Some(false));
        METRICS.invalid_profiles.set(invalid.len() as i64);
        // A queue that was deleted is reported for as long as runs wait in it.
        let caps = |name: &_| self.store.queues.cache.last_seen(name).map(|seen| seen.caps).unwrap_or_default();
        let mut names = self.store.lines.queues();
        names.extend(self.store.queues.cache.groups());
        let queues = Vec::from_iter(names.iter().map(|name| self.present_queue(name, &caps(name))));
        let all = if self.clusters.are_defined() || self.clusters.targets().len() > 1 {
            self.clusters.all_counted()
        } else {
            Vec::new()
        };
        let clusters = Vec::from_iter(
            self.present_clusters(&all).into_iter().zip(all.iter().map(|it| it.target.budget().limit())),
        );
        telemetry::runs::scrape(unfinished.into_iter().map(|run| (run, self.is_stale(run))), &queues, &clusters)
    }
}
