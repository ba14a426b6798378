//! One step for one name: the reads that the core asks for, and then its one write.

use std::time::Duration;

use jiff::Timestamp;
use sparkgate_core::{
    action::Action,
    decide::{CreateFailure, Memory, Step},
    evidence::{Comparison, Evidence},
    name::Name,
    run::Run,
    slot::Slot,
};
use sparkgate_crds::Stored;

use super::{
    Reconciler,
    post::Post,
    task::{AFTER_WRITE, Next, Setback},
};
use crate::{
    kubernetes::{
        ApiError, WRITE_TIMEOUT,
        budget::{Ticket, Work},
    },
    telemetry,
    time::{backoff::jitter, clock},
};

/// When to decide again after a `Wait`, or the setback that a `Blind` is.
pub(super) fn idle(step: Step, now: Timestamp) -> Result<Next, Setback> {
    match step {
        Step::Blind(cause) => Err(Setback::Read(cause)),
        Step::Wait(Some(until)) => Ok(Next::After(until.duration_since(now).unsigned_abs())),
        _ => Ok(Next::OnChange),
    }
}

impl Reconciler {
    /// The ticket is used up only by a write, so a read that has to be made again does not go to the end of the line.
    pub(super) async fn step(
        &self,
        name: &Name,
        post: &Post,
        slot: Option<&Stored<Slot>>,
        memory: &mut Memory,
        ticket: &mut Option<Ticket>,
    ) -> Result<Next, Setback> {
        let mut evidence = Evidence::Cached(self.observe(name, post, slot.map(|slot| &slot.value)));
        let failed_read = |error: ApiError| Setback::Read(error.into());
        loop {
            let now = clock::now();
            match self.decide(post, slot.map(|slot| &slot.value), &evidence, memory, now) {
                step @ (Step::Wait(_) | Step::Blind(_)) => return idle(step, now),
                Step::LookFor(pod) => {
                    evidence.add_stranger(Box::pin(post.target.read_stranger(name, &pod)).await.map_err(failed_read)?)
                }
                Step::ReadEvents(uid) => evidence
                    .add_events(Box::pin(post.target.read_events(&name.namespace, &uid)).await.map_err(failed_read)?),
                Step::Confirm => {
                    let confirming = Box::pin(self.confirm(name, post, slot, evidence.into_seen()));
                    match Work::current().if_wanted(confirming).await.transpose().map_err(Setback::Read)? {
                        Some(Comparison::Agrees(confirmed)) => evidence = Evidence::Confirmed(*confirmed),
                        Some(Comparison::Behind) => return Ok(Next::CaughtUp),
                        Some(Comparison::Overtaken) | None => return Ok(Next::Now),
                    }
                }
                _ if !self.lease.is_leader() => return Ok(Next::Now),
                Step::Store(after) => {
                    let stored = Box::pin(self.store_slot(name, post, slot, after)).await;
                    if stored.as_ref().is_err_and(ApiError::is_failure) {
                        memory.wait_anew_for_heartbeats();
                    }
                    stored.map_err(Setback::Write)?;
                    memory.note_stored();
                    *ticket = None;
                    return Ok(Next::Now);
                }
                Step::Act(action) => {
                    let next = Box::pin(self.act(name, post, slot, action, memory)).await.map_err(Setback::Write)?;
                    *ticket = None;
                    return Ok(next);
                }
            }
        }
    }

    async fn store_slot(
        &self,
        name: &Name,
        post: &Post,
        slot: Option<&Stored<Slot>>,
        mut after: Slot,
    ) -> Result<(), ApiError> {
        if let Some(before) = slot {
            self.logs.explain_failures(&post.target, name, &before.value, &mut after).await;
        }
        self.drop_copied_manifests(&mut after);
        self.store.commit(name, slot, after).await
    }

    async fn act(
        &self,
        name: &Name,
        post: &Post,
        slot: Option<&Stored<Slot>>,
        action: Action,
        memory: &mut Memory,
    ) -> Result<Next, ApiError> {
        if matches!(action, Action::Delete(_) | Action::DeletePods(_)) {
            self.logs.settle(&post.target, name).await;
            if !self.lease.is_leader() {
                return Ok(Next::Now);
            }
        }
        let sent = clock::now();
        if let Action::Create(run) = &action
            && memory.create_failure_of(&run.id).is_none()
        {
            telemetry::runs::drained(run);
        }
        let done = self.perform(&post.target, name, slot, &action).await;
        if let Action::Create(run) = &action
            && !matches!(done, Err(ApiError::NotSent))
        {
            note_create(memory, run, sent, done.err());
            return Ok(Next::Now);
        }
        memory.note_result(&action, done.as_ref().err().filter(|error| error.is_failure()).map(ToString::to_string));
        let is_watched = !matches!(action, Action::DeleteLeftover(_));
        done.map(|()| if is_watched { Next::After(AFTER_WRITE) } else { Next::Now })
    }
}

/// A create that fails is no setback of the task's. The core decides when to try again, and tells the caller why.
fn note_create(memory: &mut Memory, run: &Run, sent: Timestamp, error: Option<ApiError>) {
    let code = |error: &ApiError| error.code().map_or("no answer".into(), |code| code.to_string());
    telemetry::runs::created(run, sent, error.as_ref().map(code));
    if error.as_ref().is_some_and(|error| error.is_in_doubt() && error.code().is_none()) {
        memory.note_create_in_flight(&run.id, clock::now().max(sent + WRITE_TIMEOUT));
    }
    let earlier = memory.create_failure_of(&run.id);
    let retries = earlier.as_ref().map_or(0, |earlier| earlier.retries + 1);
    memory.create_failure = error.map(|error| CreateFailure {
        run_id: run.id.clone(),
        message: error.to_string(),
        refused: error.is_refusal(),
        retries,
        at: clock::now() + jitter(Duration::from_millis(50 << retries.min(6))),
        unanswered_at: error.is_in_doubt().then(clock::now).or(earlier.and_then(|earlier| earlier.unanswered_at)),
    });
}
