//! One step for one name: the reads that the core asks for, and then its one write.

use std::time::Duration;

use jiff::Timestamp;
use sparkgate_crds::{Slot, SparkSlot};

use super::{
    Reconciler,
    decide::{Action, Memory, Step, decide},
    observe::{self, Confirmation},
    perform,
};
use crate::{
    clock,
    cluster::{
        api::ApiError,
        budget::{Ticket, Work},
    },
    name::Name,
};

/// The event that follows a write normally wakes the name. This is for one that no watch reports.
pub(super) const AFTER_WRITE: Duration = Duration::from_millis(500);

/// When a name is to be looked at again, if nothing changes first.
pub(super) enum Next {
    Now,
    After(Duration),
    /// When the watches have caught up with a live read.
    CaughtUp,
    OnChange,
}

pub(super) enum Setback {
    Read(String),
    Write(ApiError),
}

/// What follows from a step that is none.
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
        slot: Option<&SparkSlot>,
        memory: &mut Memory,
        ticket: &mut Option<Ticket>,
    ) -> Result<Next, Setback> {
        let mut seen = self.observe(name);
        loop {
            let now = clock::now();
            return match decide(slot.map(|slot| &slot.spec), &seen, memory, self.settings.driver_grace, now) {
                step @ (Step::Wait(_) | Step::Blind(_)) => idle(step, now),
                Step::LookFor(pod) => {
                    let found = Box::pin(observe::stranger(&self.cluster, name, &pod)).await;
                    seen.strangers.extend(found.map_err(|error| Setback::Read(error.to_string()))?);
                    seen.has_looked = true;
                    continue;
                }
                Step::ReadEvents(uid) => {
                    let found = Box::pin(observe::live_events(&self.cluster, name, &uid)).await;
                    seen.events.extend(found.map_err(|error| Setback::Read(error.to_string()))?);
                    seen.has_read_events = true;
                    continue;
                }
                Step::Confirm => {
                    match Work::current().if_wanted(Box::pin(observe::confirm(&self.cluster, name, slot, seen))).await {
                        Some(Ok(Confirmation::Agrees(confirmed))) => {
                            seen = *confirmed;
                            continue;
                        }
                        Some(Ok(Confirmation::Behind)) => Ok(Next::CaughtUp),
                        Some(Ok(Confirmation::Overtaken)) | None => Ok(Next::Now),
                        Some(Err(error)) => Err(Setback::Read(error.to_string())),
                    }
                }
                _ if !self.lease.is_held() => Ok(Next::Now),
                Step::Store(after) => {
                    let next = Box::pin(self.store(name, slot, after)).await?;
                    memory.note_stored();
                    *ticket = None;
                    Ok(next)
                }
                Step::Act(action) => Box::pin(self.act(name, slot, action, memory)).await.inspect(|_| *ticket = None),
            };
        }
    }

    async fn store(&self, name: &Name, slot: Option<&SparkSlot>, mut after: Slot) -> Result<Next, Setback> {
        if let Some(before) = slot {
            self.logs.add_last_lines(name, &before.spec, &mut after).await;
        }
        self.cluster.commit(name, slot, after).await.map(|_| Next::Now).map_err(Setback::Write)
    }

    async fn act(
        &self,
        name: &Name,
        slot: Option<&SparkSlot>,
        action: Action,
        memory: &mut Memory,
    ) -> Result<Next, Setback> {
        if matches!(action, Action::Delete(_) | Action::DeletePods(_)) {
            self.logs.settle(name).await;
            if !self.lease.is_held() {
                return Ok(Next::Now);
            }
        }
        let watched = !matches!(action, Action::Create(_) | Action::DeleteLeftover(_));
        let done = perform::perform(&self.cluster, &self.lease, name, slot, action.clone(), memory).await;
        let failure = done.as_ref().err().filter(|error| !error.is_conflict() && !matches!(error, ApiError::NotSent));
        memory.note_result(&action, failure.map(ToString::to_string));
        done.map(|()| if watched { Next::After(AFTER_WRITE) } else { Next::Now }).map_err(Setback::Write)
    }
}
