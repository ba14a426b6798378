//! The one way in which a call changes anything: read a slot, work out the change, and store it by compare-and-swap.

use std::{sync::Arc, time::Instant};

use futures::future::OptionFuture;
use sparkgate_core::{
    name::Name,
    run::Run,
    slot::{self, Outcome, RunRef, Slot},
};
use sparkgate_crds::Stored;
use sparkgate_proto::{Problem, RunResult};

use super::{Answer, Service, problems::from_cluster};
use crate::{
    access::Caller,
    kubernetes::{View, budget::Work},
    store::{SlotKind, WriteQueue},
    telemetry::{Effect, METRICS},
};

/// A change that has been worked out, and the answer that holds if it is stored.
pub struct Draft<T, A> {
    pub before: Option<Arc<Stored<T>>>,
    /// `None` if there is nothing to store.
    pub after: Option<T>,
    pub answer: A,
}

impl Service {
    /// Stores what `draft` gives, and asks it again whenever another writer came first. It is told whether one has.
    pub(super) async fn transact<T: SlotKind, A, F: Future<Output = Result<Draft<T, A>, Problem>>>(
        &self,
        queue: WriteQueue,
        name: &Name,
        draft: impl Fn(bool) -> F,
    ) -> Result<A, Problem>
    where
        Stored<T>: View,
    {
        let began = Instant::now();
        let _lock = self.store.lock(queue, name).await;
        METRICS.lock_wait_seconds.observe(began.elapsed().as_secs_f64());
        let _writer = self.clusters.home.budget().writer();
        let mut has_lost_race = false;
        loop {
            let Draft { before, after, answer } = draft(has_lost_race).await?;
            let Some(after) = after else { return Ok(answer) };
            // A webhook can make the write outlast the call. The repeated call is then a replay.
            let (store, id) = (self.store.clone(), name.clone());
            match Work::finish_once_sent(async move { store.commit(&id, before.as_deref(), after).await }).await {
                Ok(()) => return Ok(answer),
                Err(error) if error.is_lost_race(&name.name) => has_lost_race = true,
                Err(error) => return Err(from_cluster(name, error)),
            }
        }
    }

    /// A transaction on an application's slot. `change` also gets the run that the call means, if that has retired.
    pub(super) async fn change_slot(
        &self,
        caller: &Caller,
        queue: WriteQueue,
        name: &Name,
        which: &RunRef,
        change: impl Fn(&mut Slot, Option<&Run>) -> Result<Outcome, Problem>,
    ) -> Result<Answer, Problem> {
        let draft = |before: Option<Arc<Stored<Slot>>>, retired: Option<Run>| {
            let (empty, retired) = (Slot::default(), retired.as_ref());
            let old = before.as_ref().map_or(&empty, |slot| &slot.value);
            let mut new = old.clone();
            let outcome = change(&mut new, retired)?;
            slot::assign_sequences(old, &mut new);
            let run = new.by_id(&outcome.run_id).or(retired).map(|run| Run { manifest: None, ..run.clone() });
            let after = (new != *old).then_some(new);
            let effect = effect(&outcome, after.is_some());
            Ok::<_, Problem>(Draft { before, after, answer: (outcome, run, effect) })
        };
        let read_and_draft = async |has_lost_race: bool| {
            // A name that looks new is simply created. The create fails if it is not, and nothing else is decided
            // on the guess. SparkRuns never outlast their slot's retention, so a new slot has no keys to miss.
            if !has_lost_race
                && self.store.looks_new(name)
                && let Ok(create @ Draft { after: Some(_), .. }) = draft(None, None)
            {
                return Ok(create);
            }
            let (slot, retired) = self.look_up(name, which).await?;
            draft(slot, retired)
        };
        let (outcome, run, effect) = self.transact(queue, name, read_and_draft).await?;
        let Outcome { run_id, replayed, kept, accepted, warning } = outcome;
        let run = OptionFuture::from(run.as_ref().map(|run| self.present(caller, run))).await;
        let mut note = caller.record.note();
        (note.effect, note.run_id) = (Some(effect), Some(run_id));
        let result = RunResult { run, replayed, kept, warnings: Vec::from_iter(warning), ..RunResult::default() };
        Ok(Answer { result, accepted })
    }
}

fn effect(outcome: &Outcome, is_change: bool) -> Effect {
    match outcome {
        Outcome { replayed: true, .. } => Effect::Replayed,
        Outcome { accepted: true, .. } => Effect::Accepted,
        Outcome { kept: true, .. } => Effect::Kept,
        _ if is_change => Effect::Recorded,
        _ => Effect::Unchanged,
    }
}
