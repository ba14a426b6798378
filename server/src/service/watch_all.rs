//! WatchAll. It queues names and no events, and reads each name's runs from the caches when its reader is ready.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::Stream;
use sparkgate_core::name::Name;
use sparkgate_proto::{self as api, Problem, WatchAllQuery, WatchEvent};

use super::{Service, filter::Filter, problems::unavailable};
use crate::{access::Caller, store::PackedRun};

/// A run on its way from the cache of slots to that of SparkRuns is in neither, so this many missing runs are remembered.
const SLACK: usize = 64;
/// Stands for the sequence of a verdict, which is the last word even if a restore of etcd has lowered its sequence.
const VERDICT: i64 = i64::MAX;

/// The sequence and staleness last sent of each of a name's runs.
type Sent = HashMap<Box<str>, (i64, bool)>;

impl Service {
    pub async fn watch_all(
        self: &Arc<Self>,
        caller: &Caller,
        params: WatchAllQuery,
    ) -> Result<impl Stream<Item = Result<WatchEvent, Problem>> + use<>, Problem> {
        let filter =
            self.filter(caller, "watch", params.namespace.as_deref(), params.label_selector.as_deref()).await?;
        let filter = filter.with_key_prefix(params.key_prefix.unwrap_or_default());
        if let Some(fault) = filter.scopes().find_map(|scope| self.store.retired_fault(scope)) {
            return Err(unavailable(fault));
        }
        let (this, reader, needs) = (self.clone(), caller.clone(), filter.needs("watch"));
        let events = async_stream::try_stream! {
            let (backlog, mut health) = (this.changes.follow_all(), this.changes.health());
            let mut due = BTreeSet::from_iter(this.store.last_seen_names_with_runs());
            let (mut sent, mut synced) = (HashMap::<Name, Sent>::new(), false);
            loop {
                for name in due.into_iter().filter(|name| filter.covers(&name.namespace)) {
                    let mut of_name = sent.remove(&name).unwrap_or_default();
                    for run in this.news(&reader, &name, &filter, &mut of_name).await {
                        yield WatchEvent::Run(Box::new(run));
                    }
                    sent.extend((!of_name.is_empty()).then_some((name, of_name)));
                    tokio::task::consume_budget().await;
                }
                if !std::mem::replace(&mut synced, true) {
                    yield WatchEvent::Synced;
                }
                let unfinished = || this.store.last_seen_slots(|slot| slot.holder().is_some()).into_iter();
                let next = tokio::select! {
                    biased;
                    () = this.stopping.cancelled() => Err(unavailable("this replica is stopping")),
                    _ = health.changed() => Ok(unfinished().map(|(name, _)| name).collect()),
                    names = backlog.take() => Ok(names.into_iter().collect()),
                };
                due = next?;
            }
        };
        Ok(caller.guard(needs, events))
    }

    /// The name's runs that have changed since they were sent, oldest first.
    async fn news(&self, caller: &Caller, name: &Name, filter: &Filter, sent: &mut Sent) -> Vec<api::Run> {
        let cached = self.store.last_seen_runs_of(name);
        let is_unsent = |run: &PackedRun| sent.get(&*run.id).is_none_or(|last| last.0 < VERDICT);
        let runs = cached.runs(|retired| is_unsent(retired) && filter.matches_retired(&name.namespace, retired));
        let mut news = Vec::new();
        for run in &Vec::from_iter(runs.filter(|run| filter.matches(run))) {
            let rank = if run.is_final() { VERDICT } else { run.sequence };
            let (id, now) = (run.id.as_str(), (rank, self.is_stale(run)));
            if sent.get(id).is_none_or(|last| now.0 >= last.0 && now != *last) {
                sent.insert(id.into(), now);
                news.push(api::Run { stale: now.1, ..self.present(caller, run).await });
            }
        }
        let present = if sent.is_empty() { HashSet::new() } else { cached.ids() };
        let missing = sent.keys().filter(|id| !present.contains(&***id)).count();
        if missing == sent.len() || missing > SLACK {
            sent.retain(|id, _| present.contains(&**id));
        }
        news.sort_by_key(|run| run.accepted_at);
        news
    }
}
