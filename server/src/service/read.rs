//! Get, Watch and the lists. "The latest run" is always read live: a cached one could be the predecessor.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use sparkgate_crds::{Record, SparkSlot};
use sparkgate_proto::{ErrorReason, GetParams, ListParams, ListRunsParams, Problem, Run, RunPage, State, Until};

use super::{Service, in_time, selector::Selector, unavailable, within};
use crate::{
    cluster::Archived,
    name::{Key, Name, check_namespace},
    slot::Target,
};

const DEFAULT_PAGE: i64 = 100;
const MAX_PAGE: i64 = 1000;
const DEFAULT_WAIT_SECONDS: i64 = 30;

pub(super) fn target(run_id: Option<String>, key: Option<String>) -> Result<Option<Target>, Problem> {
    match (run_id, key) {
        (Some(_), Some(_)) => Err(Problem::invalid("runId", "give a runId or an idempotencyKey, not both")),
        // Most likely an unset variable, so it must not come to mean the latest run.
        (Some(id), None) if id.is_empty() => Err(Problem::invalid("runId", "the runId is empty")),
        (Some(id), None) => Ok(Some(Target::Id(id))),
        (None, key) => key.map(|key| Key::parse(&key).map(Target::Key)).transpose(),
    }
}

fn archive_name(name: &Name, target: &Target) -> Option<String> {
    match target {
        Target::Id(id) => name.archive_of_id(id),
        Target::Key(key) => Some(name.archive_of_key(key)),
    }
}

impl Service {
    /// Reads the slot and then, unless that has the run, its SparkRun. A run moves only in that direction.
    pub(super) async fn look_up(
        &self,
        name: &Name,
        target: &Target,
    ) -> Result<(Option<Arc<SparkSlot>>, Option<Arc<Archived>>), Problem> {
        let slot = self.cluster.read_slot(name).await.map_err(unavailable)?;
        let in_slot = slot.as_ref().is_some_and(|slot| slot.spec.runs.iter().any(|record| target.is(record)));
        let archived = match archive_name(name, target).filter(|_| !in_slot) {
            Some(object) => self.cluster.read_archived(name, &object).await.map_err(unavailable)?,
            None => None,
        };
        Ok((slot, archived.filter(|run| target.is(&run.record))))
    }

    fn pick(&self, slot: Option<Arc<SparkSlot>>, archived: Option<Arc<Archived>>, target: &Target) -> Option<Run> {
        let records = slot.iter().flat_map(|slot| &slot.spec.runs).chain(archived.as_ref().map(|run| &run.record));
        records.into_iter().find(|record| target.is(record)).map(|record| self.present(record))
    }

    fn cached(&self, name: &Name, target: &Target) -> Option<Run> {
        let slot = self.cluster.slots.last_seen(name);
        let archived = archive_name(name, target)
            .and_then(|object| self.cluster.archive.last_seen(&Name::new(&name.namespace, &object)));
        self.pick(slot, archived, target)
    }

    pub(super) fn is_known(&self, name: &Name, run_id: &str) -> bool {
        self.cached(name, &Target::Id(run_id.into())).is_some()
    }

    async fn find(&self, name: &Name, target: &Target) -> Result<Run, Problem> {
        if let Some(run) = self.cached(name, target) {
            return Ok(run);
        }
        let (slot, archived) = in_time(self.look_up(name, target)).await?;
        self.pick(slot, archived, target).ok_or_else(|| target.not_found(name))
    }

    async fn resolve(&self, name: &Name, target: Option<Target>) -> Result<Run, Problem> {
        if let Some(target) = target {
            return self.find(name, &target).await;
        }
        let slot = self.cluster.read_slot(name).await.map_err(unavailable)?;
        let latest = slot.as_ref().and_then(|slot| slot.spec.latest()).map(|record| self.present(record));
        latest.ok_or_else(|| ErrorReason::NotFound.because(format!("{name} has no retained run")))
    }

    pub async fn get(
        self: &Arc<Self>,
        namespace: &str,
        name: &str,
        run_id: Option<String>,
        params: GetParams,
    ) -> Result<Run, Problem> {
        let name = self.name(namespace, name)?;
        let wait = within("waitSeconds", params.wait_seconds, 0..=60)?;
        if wait.is_some() && params.until.is_none() {
            return Err(Problem::invalid("until", "waitSeconds needs until=running or until=final"));
        }
        let mut run = self.resolve(&name, target(run_id, params.idempotency_key)?).await?;
        let Some(until) = params.until else { return Ok(run) };
        let time_up = tokio::time::sleep(Duration::from_secs(wait.unwrap_or(DEFAULT_WAIT_SECONDS) as u64));
        let mut changes = std::pin::pin!(self.clone().follow(name, run.clone()).take_until(time_up));
        while !(run.is_final || until == Until::Running && run.state == State::Running) {
            match changes.next().await {
                Some(Ok(next)) => run = next,
                Some(Err(problem)) if !problem.retryable => return Err(problem),
                _ => break,
            }
        }
        Ok(run)
    }

    /// Nothing with a sequence below `after` is sent, so a replica that lags takes no caller back in time.
    pub async fn watch(
        self: &Arc<Self>,
        namespace: &str,
        name: &str,
        run_id: Option<String>,
        after: Option<i64>,
    ) -> Result<impl Stream<Item = Result<Run, Problem>> + use<>, Problem> {
        let name = self.name(namespace, name)?;
        let run = self.resolve(&name, target(run_id, None)?).await?;
        let is_old = move |run: &Run| !run.is_final && Some(run.sequence) < after;
        Ok(self.clone().follow(name, run).filter(move |item| std::future::ready(!item.as_ref().is_ok_and(is_old))))
    }

    /// The run, and then each change, until its verdict.
    fn follow(self: Arc<Self>, name: Name, mut run: Run) -> impl Stream<Item = Result<Run, Problem>> {
        async_stream::try_stream! {
            let mut changes = self.cluster.connection.changes.subscribe(&name);
            let target = Target::Id(run.run_id.clone());
            yield run.clone();
            while !run.is_final {
                let next = self.find(&name, &target).await?;
                if next.sequence > run.sequence {
                    run = next;
                } else if !next.is_final && next.stale != run.stale {
                    run.stale = next.stale;
                } else {
                    let changed = self.stopping.run_until_cancelled(changes.changed()).await;
                    changed.ok_or_else(|| unavailable("this replica is stopping"))?;
                    continue;
                }
                yield run.clone();
            }
        }
    }

    pub async fn list_runs(&self, namespace: &str, name: &str, params: ListRunsParams) -> Result<RunPage, Problem> {
        let name = self.name(namespace, name)?;
        let size = page_size(params.page_size)?;
        let before: Option<Timestamp> = read_token(params.page_token, |text| text.parse().ok())?;
        let (slot, archived) = in_time(async {
            let slot = self.cluster.read_slot(&name).await.map_err(unavailable)?;
            Ok((slot, self.cluster.list_archived(&name).await.map_err(unavailable)?))
        })
        .await?;
        let in_slot = slot.iter().flat_map(|slot| &slot.spec.runs);
        let mut records: Vec<&Record> = in_slot.chain(archived.iter().map(|run| &run.record)).collect();
        records.retain(|record| before.is_none_or(|before| record.run.accepted_at < before));
        records.sort_by_key(|record| std::cmp::Reverse(record.run.accepted_at));
        records.dedup_by(|a, b| a.run.run_id == b.run.run_id);
        Ok(self.page(&records, size, |run| run.accepted_at.to_string()))
    }

    pub fn list(&self, params: ListParams) -> Result<RunPage, Problem> {
        let size = page_size(params.page_size)?;
        let after = read_token(params.page_token, |text| {
            text.split_once('/').and_then(|(namespace, name)| Name::parse(namespace, name).ok())
        })?;
        let selector = Selector::parse(params.label_selector.as_deref().unwrap_or_default())?;
        let namespace = params.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        if let Some(namespace) = namespace {
            check_namespace(namespace).and_then(|()| self.check_served(namespace))?;
        }
        // A cache that is behind could show a predecessor's verdict as a name's latest.
        let mut scopes = self.cluster.connection.scopes().map(|scope| namespace.unwrap_or(scope));
        if let Some(fault) = scopes.find_map(|scope| self.cluster.slots.fault(scope)) {
            return Err(unavailable(fault));
        }
        let mut slots = self.cluster.slots.all();
        slots.retain(|(name, _)| {
            namespace.is_none_or(|namespace| name.namespace == namespace) && Some(name) > after.as_ref()
        });
        slots.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let wanted = |record: &&Record| {
            params.state.is_none_or(|state| record.run.state == state) && selector.matches(&record.run.labels)
        };
        let records: Vec<&Record> = slots.iter().filter_map(|(_, slot)| slot.spec.latest()).filter(wanted).collect();
        Ok(self.page(&records, size, |run| format!("{}/{}", run.namespace, run.name)))
    }

    /// A token names the last run of its page, so runs that come and go shift nothing.
    fn page(&self, records: &[&Record], size: usize, position: fn(&Run) -> String) -> RunPage {
        let runs: Vec<Run> = records.iter().take(size).map(|record| self.present(record)).collect();
        let last = runs.last().filter(|_| records.len() > size);
        RunPage { next_page_token: last.map(|run| BASE64_URL_SAFE_NO_PAD.encode(position(run))), runs }
    }
}

fn page_size(asked: Option<i64>) -> Result<usize, Problem> {
    let asked = within("pageSize", asked, 0..=i64::MAX)?.filter(|size| *size > 0);
    Ok(asked.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE) as usize)
}

fn read_token<T>(token: Option<String>, position: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Problem> {
    let read = |token: String| position(str::from_utf8(&BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?);
    let unknown = || Problem::invalid("pageToken", "the pageToken is not one that this call gave out");
    token.filter(|token| !token.is_empty()).map(|token| read(token).ok_or_else(unknown)).transpose()
}
