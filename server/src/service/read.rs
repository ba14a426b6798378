//! Get and Watch. "The latest run" is always read live: a cached one could be the predecessor.

use std::{sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use sparkgate_core::{
    adapter::kind_of,
    name::{Key, Name},
    run::Run,
    slot::{RunRef, Slot},
};
use sparkgate_crds::Stored;
use sparkgate_proto::{self as api, ErrorReason, GetParams, Problem, State, Until};

use super::{
    Service,
    problems::{in_time, refused, unavailable, within},
};
use crate::access::{Caller, Right};

const DEFAULT_WAIT_SECONDS: i64 = 30;

pub(super) fn run_ref(run_id: Option<String>, key: Option<String>) -> Result<Option<RunRef>, Problem> {
    match (run_id, key) {
        (Some(_), Some(_)) => Err(Problem::invalid("runId", "give a runId or an idempotencyKey, not both")),
        (Some(id), None) => Ok(Some(RunRef::Id(self::run_id(id)?))),
        (None, key) => key.map(|key| Key::parse(&key).map(RunRef::Key)).transpose().map_err(refused),
    }
}

/// An empty one is most likely an unset variable, so it must not come to mean the latest run.
pub(super) fn run_id(id: String) -> Result<String, Problem> {
    if id.is_empty() { Err(Problem::invalid("runId", "the runId is empty")) } else { Ok(id) }
}

fn no_run(name: &Name) -> Problem {
    ErrorReason::NotFound.because(format!("{name} has no retained run"))
}

impl Service {
    /// Reads the slot and then, unless that has the run, its SparkRun. A run moves only in that direction.
    pub(super) async fn look_up(
        &self,
        name: &Name,
        which: &RunRef,
    ) -> Result<(Option<Arc<Stored<Slot>>>, Option<Run>), Problem> {
        let slot = self.store.read_slot::<Slot>(name).await.map_err(unavailable)?;
        let in_slot = slot.as_ref().is_some_and(|slot| slot.value.runs.iter().any(|run| which.is(run)));
        let retired = if in_slot { None } else { self.store.read_retired(name, which).await.map_err(unavailable)? };
        Ok((slot, retired))
    }

    /// A cache miss is confirmed by a live read. Only then is the history asked.
    pub(super) async fn find_run(&self, name: &Name, which: &RunRef) -> Result<Run, Problem> {
        if let Some(run) = self.store.last_seen_run(name, which) {
            return Ok(run);
        }
        let found = Box::pin(in_time(async {
            let (slot, retired) = self.look_up(name, which).await?;
            let mut runs = slot.iter().flat_map(|slot| &slot.value.runs).chain(&retired);
            match runs.find(|run| which.is(run)) {
                Some(run) => Ok(Some(run.clone())),
                None => self.expired_run(name, which).await,
            }
        }));
        found.await?.ok_or_else(|| refused(which.not_found(name)))
    }

    /// The run that is named, or else the latest.
    pub(super) async fn resolve_run(&self, name: &Name, which: Option<RunRef>) -> Result<Run, Problem> {
        if let Some(which) = which {
            return self.find_run(name, &which).await;
        }
        let slot = in_time(async { self.store.read_slot::<Slot>(name).await.map_err(unavailable) }).await?;
        slot.and_then(|slot| slot.value.latest().cloned()).ok_or_else(|| no_run(name))
    }

    /// The same, where a run of a kind that the caller may not see does not exist. Also gives the right that was used.
    pub(super) async fn resolve_for(
        &self,
        caller: &Caller,
        verb: &'static str,
        name: &Name,
        which: Option<RunRef>,
    ) -> Result<(Run, Vec<Right>), Problem> {
        let run = self.resolve_run(name, which.clone()).await?;
        let needs = Vec::from_iter(kind_of(&run).map(|kind| Right::new(verb, kind.resource(), name)));
        if !needs.is_empty() && !caller.may(&needs).await? {
            return Err(which.map_or_else(|| no_run(name), |which| refused(which.not_found(name))));
        }
        caller.record.note().run_id = Some(run.id.clone());
        Ok((run, needs))
    }

    pub async fn get(
        self: &Arc<Self>,
        caller: &Caller,
        namespace: &str,
        name: &str,
        run_id: Option<String>,
        params: GetParams,
    ) -> Result<api::Run, Problem> {
        let name = self.enter(caller, namespace, name, |name| Right::on_any_kind("get", name)).await?;
        let wait = within("waitSeconds", params.wait_seconds, 0..=60)?;
        if wait.is_some() && params.until.is_none() {
            return Err(Problem::invalid("until", "waitSeconds needs until=running or until=final"));
        }
        let (stored, needs) = self.resolve_for(caller, "get", &name, run_ref(run_id, params.idempotency_key)?).await?;
        let mut run = self.present(caller, &stored).await;
        drop(stored);
        let Some(until) = params.until else { return Ok(run) };
        caller.record.begins_to_wait();
        let time_up = tokio::time::sleep(Duration::from_secs(wait.unwrap_or(DEFAULT_WAIT_SECONDS) as u64));
        let mut changes = std::pin::pin!(
            caller.guard(needs, self.clone().follow(caller.clone(), name, run.clone())).take_until(time_up)
        );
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
    ) -> Result<impl Stream<Item = Result<api::Run, Problem>> + use<>, Problem> {
        let name = self.enter(caller, namespace, name, |name| Right::on_any_kind("watch", name)).await?;
        let (run, needs) = self.resolve_for(caller, "watch", &name, run_ref(run_id, None)?).await?;
        let run = self.present(caller, &run).await;
        let is_old = move |run: &api::Run| !run.is_final && Some(run.sequence) < after;
        let changes = self
            .clone()
            .follow(caller.clone(), name, run)
            .filter(move |item| std::future::ready(!item.as_ref().is_ok_and(is_old)));
        Ok(caller.guard(needs, changes))
    }
}
