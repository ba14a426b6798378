//! Keeps a cache in step with the API server, and marks it unreliable whenever it may not be.
//!
//! kube's watcher shows neither a recovery nor a silent connection, and both decide `stale`. Here each watch
//! asks the API server to end it after a set time, so one that ends early was cut and one that overruns is silent.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, TryStreamExt};
use kube::core::WatchEvent;
use serde_json::Value;
use sparkgate_core::{object::version_of, observed::Unreadable};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    ApiError,
    budget::{Class, Work},
    cache::{Cache, Entry, View},
    collection::{Collection, LIST_TIMEOUT},
};
use crate::{concurrency::Changes, time::backoff::Backoff};

/// After a fault, a watch this long must end cleanly, which also catches the cache up.
const PROBE_SECONDS: u64 = 1;
/// A list that reaches this many, which is a full page, counts as long.
const MANY_OBJECTS: usize = 500;

pub struct Watch<T> {
    pub cache: Arc<Cache<T>>,
    pub changes: Arc<Changes>,
    pub collection: Collection,
    /// The collection's namespace, or "".
    pub scope: String,
    pub filter: Vec<(&'static str, String)>,
    /// How long each watch lasts. Silence is noticed within one and a half times this.
    pub period: Duration,
    /// A cluster may lack the resource, and then has no objects of it. That is asked again after each period.
    pub is_optional: bool,
}

impl<T: View> Watch<T> {
    pub async fn run(self) {
        let filter: Vec<(&str, &str)> = self.filter.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let (mut version, mut healthy, mut restores) = (None, true, self.changes.restores());
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(2));
        loop {
            let round = tokio::select! {
                biased;
                _ = restores.changed() => None,
                round = Work::new(Class::Verdict).run(self.round(&filter, &mut version, healthy)) => Some(round),
            };
            let Some(round) = round else {
                self.cache.set_fault(&self.scope, Some("etcd has been restored".into()));
                (version, healthy) = (None, false);
                continue;
            };
            match round {
                Ok(()) => {
                    healthy = true;
                    backoff.reset();
                }
                Err(error) if self.is_optional && self.collection.is_not_installed(&error).await => {
                    self.cache.clear(&self.scope);
                    (version, healthy) = (None, true);
                    sleep(self.period).await;
                }
                Err(error) => {
                    self.collection.endpoint.count_error("WATCH", &error);
                    // The version is too old, or from an etcd that has since been restored.
                    if error.code() == Some(410) || error.says("Too large resource version") {
                        version = None;
                    }
                    let fault = format!("cannot watch {}: {error}", self.collection.path());
                    let fault = if error.code() == Some(403) {
                        Unreadable::Forbidden(fault)
                    } else {
                        Unreadable::Failed(fault)
                    };
                    if self.cache.set_fault(&self.scope, Some(fault.clone())) {
                        tracing::warn!(cluster = self.changes.target(), "{fault}");
                    }
                    sleep(backoff.pause()).await;
                    healthy = false;
                }
            }
        }
    }

    async fn round(&self, filter: &[(&str, &str)], version: &mut Option<u64>, healthy: bool) -> Result<(), ApiError> {
        let newest = if healthy && version.is_some() { 0 } else { self.cache.newest(&self.scope) };
        // A watch from a version that a restored etcd has yet to reach is accepted, and delivers nothing.
        if !healthy && version.is_some() && self.collection.probe(filter).await? < newest {
            *version = None;
        }
        if !healthy && version.is_some() && self.has_lost_a_write(filter).await? {
            self.changes.note_restore();
            *version = None;
        }
        if version.is_none() {
            let mut entries = Vec::new();
            let keep = |object| {
                entries.push(Entry::new(object));
                if entries.len() == MANY_OBJECTS {
                    self.cache.note_many(&self.scope);
                }
            };
            let listed = self.collection.list(filter, LIST_TIMEOUT, keep).await?;
            self.cache.replace(&self.scope, entries, listed, newest);
            *version = Some(listed);
            if healthy {
                self.cache.set_fault(&self.scope, None);
            }
        }
        let seconds = if healthy { self.period.as_secs().max(PROBE_SECONDS) } else { PROBE_SECONDS };
        let (version, asked) = (version.get_or_insert(0), Duration::from_secs(seconds));
        let silent = |_| ApiError::WatchSilent;
        let began = Instant::now();
        let opening = Work::new(Class::Lease).run(self.collection.watch(filter, *version, seconds));
        let events = timeout(asked + self.period / 2, opening).await.map_err(silent)??;
        let deadline = Instant::now() + asked + self.period / 2;
        timeout_at(deadline, self.follow(events, version)).await.map_err(silent)??;
        // The end is read late if this process was frozen, and anything may have happened since.
        if Instant::now() > deadline {
            return Err(ApiError::WatchSilent);
        }
        if began.elapsed() < asked.mul_f32(0.9) {
            return Err(ApiError::WatchCut);
        }
        if !healthy && self.cache.set_fault(&self.scope, None) {
            tracing::info!(cluster = self.changes.target(), "watching {} again", self.collection.path());
        }
        Ok(())
    }

    /// Whether etcd lacks a write that the cache has. That shows a restore even after its revision has caught up again.
    async fn has_lost_a_write(&self, filter: &[(&str, &str)]) -> Result<bool, ApiError> {
        for write in self.cache.last_writes(&self.scope) {
            let is_kept = match self.collection.version_at(filter, &write.id, write.version).await {
                Ok(version) => version == (!write.is_deletion).then_some(write.version),
                // Too old to ask about. If the watch's own version is too, the watch fails and a list follows.
                Err(error) if error.code() == Some(410) => true,
                Err(error) => return Err(error),
            };
            if !is_kept {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn follow(
        &self,
        events: impl Stream<Item = Result<WatchEvent<Value>, ApiError>>,
        version: &mut u64,
    ) -> Result<(), ApiError> {
        let mut events = pin!(events);
        while let Some(event) = events.try_next().await? {
            let (object, deleted) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(bookmark) => {
                    *version = bookmark.metadata.resource_version.parse().unwrap_or(0).max(*version);
                    continue;
                }
                WatchEvent::Error(status) => return Err(ApiError::Status(status)),
            };
            *version = version_of(&object);
            self.cache.apply(&self.scope, Entry::new(object), deleted);
        }
        self.cache.bookmark(&self.scope, *version);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
