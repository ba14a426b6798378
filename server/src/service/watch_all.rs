//! WatchAll. It queues names and no events, and reads each name's runs from the caches when its reader is ready.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::Stream;
use sparkgate_crds::Record;
use sparkgate_proto::{Problem, Run, WatchAllQuery, WatchEvent};

use super::{Service, list::Filter, unavailable};
use crate::{access::Caller, name::Name};

/// A run on its way from the slot's cache to the archive's is in neither, so this many missing runs are remembered.
const SLACK: usize = 64;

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
        if let Some(fault) = filter.scopes().find_map(|scope| self.cluster.archive.fault(scope)) {
            return Err(unavailable(fault));
        }
        let (this, needs) = (self.clone(), filter.needs("watch"));
        let events = async_stream::try_stream! {
            let (cluster, changes) = (&this.cluster, &this.cluster.connection.changes);
            let (backlog, mut health) = (changes.follow_all(), changes.health());
            let mut due: BTreeSet<Name> = this.names_matching(&filter);
            let (mut sent, mut synced) = (HashMap::<Name, Sent>::new(), false);
            loop {
                for name in due.into_iter().filter(|name| filter.covers(&name.namespace)) {
                    let mut of_name = sent.remove(&name).unwrap_or_default();
                    for run in this.news(&name, &filter, &mut of_name) {
                        yield WatchEvent::Run(Box::new(run));
                    }
                    sent.extend((!of_name.is_empty()).then_some((name, of_name)));
                    tokio::task::consume_budget().await;
                }
                if !std::mem::replace(&mut synced, true) {
                    yield WatchEvent::Synced;
                }
                let unfinished = || cluster.slots.find(|slot| slot.spec.holder().is_some()).into_iter();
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

    /// The slots come first, since a run moves from there to the archive.
    fn names_matching(&self, filter: &Filter) -> BTreeSet<Name> {
        let slots = self.cluster.slots.find(|slot| slot.spec.runs.iter().any(|record| filter.matches(record)));
        let archived = self.cluster.archive.find(|run| filter.matches(&run.record));
        let archived = archived.iter().map(|(id, run)| Name::new(&id.namespace, &run.record.run.name));
        slots.into_iter().map(|(name, _)| name).chain(archived).collect()
    }

    /// The name's runs that have changed since they were sent, oldest first.
    fn news(&self, name: &Name, filter: &Filter, sent: &mut Sent) -> Vec<Run> {
        let (slot, archived) = (self.cluster.slots.last_seen(name), self.cluster.archive.last_seen_group(name));
        let records = archived.iter().map(|run| &run.record).chain(slot.iter().flat_map(|slot| &slot.spec.runs));
        let records: Vec<&Record> = records.filter(|record| filter.matches(record)).collect();
        let mut news = Vec::new();
        for record in &records {
            // A verdict is always the last word, even if a restore of etcd has lowered its sequence.
            let rank = if record.run.is_final { i64::MAX } else { record.run.sequence };
            let (id, now) = (record.run.run_id.as_str(), (rank, self.is_stale(record)));
            if sent.get(id).is_none_or(|last| now.0 >= last.0 && now != *last) {
                sent.insert(id.into(), now);
                news.push(Run { stale: now.1, ..self.present(record) });
            }
        }
        if records.is_empty() || sent.len() > records.len() + SLACK {
            let present: BTreeSet<&str> = records.iter().map(|record| &*record.run.run_id).collect();
            sent.retain(|id, _| present.contains(&**id));
        }
        news.sort_by_key(|run| run.accepted_at);
        news
    }
}
