//! Get and Watch. "The latest run" is always read live: a cached one could be the predecessor.

use std::{sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use sparkgate_crds::{Record, SparkSlot};
use sparkgate_proto::{ErrorReason, GetParams, Problem, Run, State, Until};

use super::{Service, in_time, unavailable, within};
use crate::{
    access::{Caller, Need},
    adapter::kind_of,
    cluster::Archived,
    name::{Key, Name},
    slot::Target,
};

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

fn no_run(name: &Name) -> Problem {
    ErrorReason::NotFound.because(format!("{name} has no retained run"))
}

fn archive_name(name: &Name, target: &Target) -> Option<String> {
    match target {
        Target::Id(id) => name.archive_of_id(id),
        Target::Key(key) => Some(name.archive_of_key(key)),
    }
}

fn pick(slot: Option<Arc<SparkSlot>>, archived: Option<Arc<Archived>>, target: &Target) -> Option<Record> {
    let mut records = slot.iter().flat_map(|slot| &slot.spec.runs).chain(archived.as_ref().map(|run| &run.record));
    records.find(|record| target.is(record)).cloned()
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

    pub(super) fn cached(&self, name: &Name, target: &Target) -> Option<Record> {
        let slot = self.cluster.slots.last_seen(name);
        let object = archive_name(name, target).map(|object| Name::new(&name.namespace, &object));
        pick(slot, object.and_then(|object| self.cluster.archive.last_seen(&object)), target)
    }

    pub(super) fn is_known(&self, name: &Name, run_id: &str) -> bool {
        self.cached(name, &Target::Id(run_id.into())).is_some()
    }

    /// A cache miss is confirmed by a live read.
    pub(super) async fn find_record(&self, name: &Name, target: &Target) -> Result<Record, Problem> {
        if let Some(record) = self.cached(name, target) {
            return Ok(record);
        }
        let (slot, archived) = Box::pin(in_time(self.look_up(name, target))).await?;
        pick(slot, archived, target).ok_or_else(|| target.not_found(name))
    }

    /// The target, or else the latest run.
    pub(super) async fn resolve_record(&self, name: &Name, target: Option<Target>) -> Result<Record, Problem> {
        if let Some(target) = target {
            return self.find_record(name, &target).await;
        }
        let slot = in_time(async { self.cluster.read_slot(name).await.map_err(unavailable) }).await?;
        slot.and_then(|slot| slot.spec.latest().cloned()).ok_or_else(|| no_run(name))
    }

    /// The same, where a run of a kind that the caller may not see does not exist. Also gives the right that was used.
    async fn resolve_for(
        &self,
        caller: &Caller,
        verb: &'static str,
        name: &Name,
        target: Option<Target>,
    ) -> Result<(Run, Vec<Need>), Problem> {
        let record = self.resolve_record(name, target.clone()).await?;
        let needs = Vec::from_iter(kind_of(&record).map(|kind| Need::new(verb, kind.resource(), name)));
        if !needs.is_empty() && !caller.may(&needs).await? {
            return Err(target.map_or_else(|| no_run(name), |target| target.not_found(name)));
        }
        caller.report.note().run_id = Some(record.run.run_id.clone());
        Ok((self.present(&record), needs))
    }

    pub async fn get(
        self: &Arc<Self>,
        caller: &Caller,
        namespace: &str,
        name: &str,
        run_id: Option<String>,
        params: GetParams,
    ) -> Result<Run, Problem> {
        let name = self.enter(caller, namespace, name, |name| Need::on_any_kind("get", name)).await?;
        let wait = within("waitSeconds", params.wait_seconds, 0..=60)?;
        if wait.is_some() && params.until.is_none() {
            return Err(Problem::invalid("until", "waitSeconds needs until=running or until=final"));
        }
        let (mut run, needs) = self.resolve_for(caller, "get", &name, target(run_id, params.idempotency_key)?).await?;
        let Some(until) = params.until else { return Ok(run) };
        caller.report.begins_to_wait();
        let time_up = tokio::time::sleep(Duration::from_secs(wait.unwrap_or(DEFAULT_WAIT_SECONDS) as u64));
        let mut changes =
            std::pin::pin!(caller.guard(needs, self.clone().follow(name, run.clone())).take_until(time_up));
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
        caller: &Caller,
        namespace: &str,
        name: &str,
        run_id: Option<String>,
        after: Option<i64>,
    ) -> Result<impl Stream<Item = Result<Run, Problem>> + use<>, Problem> {
        let name = self.enter(caller, namespace, name, |name| Need::on_any_kind("watch", name)).await?;
        let (run, needs) = self.resolve_for(caller, "watch", &name, target(run_id, None)?).await?;
        let is_old = move |run: &Run| !run.is_final && Some(run.sequence) < after;
        let changes =
            self.clone().follow(name, run).filter(move |item| std::future::ready(!item.as_ref().is_ok_and(is_old)));
        Ok(caller.guard(needs, changes))
    }
}
