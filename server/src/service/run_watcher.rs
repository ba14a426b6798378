//! One run's changes, for Watch and for a Get that waits.

use std::{sync::Arc, time::Duration};

use futures::{Stream, stream};
use sparkgate_core::{name::Name, slot::RunRef};
use sparkgate_proto::{Problem, Run};
use tokio::time::timeout;

use super::{Service, problems::unavailable};
use crate::{access::Caller, concurrency::Subscription};

/// No write tells of a run's moving up in its queue.
const POSITION_EVERY: Duration = Duration::from_secs(15);

impl Service {
    /// The run, and then each change, until its verdict.
    pub(super) fn follow(
        self: Arc<Self>,
        caller: Caller,
        name: Name,
        run: Run,
    ) -> impl Stream<Item = Result<Run, Problem>> {
        let changes = self.changes.subscribe(&name);
        let watcher = Box::new(RunWatcher { service: self, caller, name, changes, run, is_sent: false });
        stream::try_unfold(watcher, |mut watcher| async { Ok(watcher.next().await?.map(|run| (run, watcher))) })
    }
}

struct RunWatcher {
    service: Arc<Service>,
    caller: Caller,
    name: Name,
    changes: Subscription,
    run: Run,
    is_sent: bool,
}

impl RunWatcher {
    async fn next(&mut self) -> Result<Option<Run>, Problem> {
        if std::mem::replace(&mut self.is_sent, true) {
            if self.run.is_final {
                return Ok(None);
            }
            // Boxed, so that an idle watcher holds only what it waits with.
            while !Box::pin(self.catch_up()).await? {
                let is_in_line = self.run.queue.as_ref().is_some_and(|queue| queue.position.is_some());
                let changed = timeout(if is_in_line { POSITION_EVERY } else { Duration::MAX }, self.changes.changed());
                let changed = self.service.stopping.run_until_cancelled(changed).await.map(drop);
                changed.ok_or_else(|| unavailable("this replica is stopping"))?;
            }
        }
        Ok(Some(self.run.clone()))
    }

    /// Returns whether there is news.
    async fn catch_up(&mut self) -> Result<bool, Problem> {
        let run = self.service.find_run(&self.name, &RunRef::Id(self.run.run_id.clone())).await?;
        let next = self.service.present(&self.caller, &run).await;
        // After a restore of etcd, a verdict can have a lower sequence than what was sent before.
        if next.sequence > self.run.sequence
            || next.is_final
            || (next.sequence == self.run.sequence && next != self.run)
        {
            self.run = next;
            return Ok(true);
        }
        Ok(std::mem::replace(&mut self.run.stale, next.stale) != next.stale)
    }
}
