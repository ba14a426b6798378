//! One name's task: observe, decide, take the step, and wait for a reason to do so again.

use std::{sync::Arc, time::Duration};

use sparkgate_crds::{Slot, SparkSlot};
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use super::{
    Reconciler,
    decide::{Action, Memory, Step, decide},
    observe::{self, Confirmation},
    perform,
    turns::Work,
};
use crate::{
    clock,
    cluster::api::{ApiError, without_values},
    name::Name,
};

/// The event that follows a write normally wakes the name. This is for one that no watch reports.
const AFTER_WRITE: Duration = Duration::from_millis(500);
/// A watch that trails the live reads for longer than this has stopped, whatever its connection says.
const MAX_LAG: Duration = Duration::from_secs(3);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

/// When a name is to be looked at again, if nothing changes first.
enum Next {
    Now,
    After(Duration),
    /// When the watches have caught up with a live read.
    CaughtUp,
    OnChange,
}

enum Setback {
    Read(String),
    Write(ApiError),
}

impl Reconciler {
    /// Works on one name until it has no unfinished run and nothing is due.
    pub(super) async fn tend(self: Arc<Self>, name: Name, signal: Arc<Notify>) -> Name {
        let changes = &self.cluster.connection.changes;
        let (mut memory, mut backoff, mut behind_since) = (Memory::default(), FIRST_BACKOFF, None);
        loop {
            // Without the Lease the task idles, so that nothing is forgotten if this replica regains it.
            let turn = if self.lease.is_held() {
                Box::pin(self.turn(&name, &mut memory)).await
            } else {
                Ok(Next::After(MAX_BACKOFF))
            };
            behind_since = matches!(turn, Ok(Next::CaughtUp)).then(|| behind_since.unwrap_or_else(Instant::now));
            let turn = match behind_since {
                Some(since) if since.elapsed() > MAX_LAG => Err(Setback::Read("a watch has fallen behind".into())),
                Some(_) => Ok(Next::After(AFTER_WRITE)),
                None => turn,
            };
            let news = changes.set_blind(&name, matches!(turn, Err(Setback::Read(_))));
            let next = match turn {
                Ok(next) => {
                    backoff = FIRST_BACKOFF;
                    next
                }
                Err(setback) => {
                    match setback {
                        Setback::Read(cause) if news && self.cluster.is_synced() => {
                            tracing::warn!(%name, "cannot see: {}", without_values(&cause))
                        }
                        Setback::Write(error) if !error.is_conflict() => {
                            tracing::warn!(%name, "a write failed: {}", error.for_log())
                        }
                        _ => {}
                    }
                    backoff = MAX_BACKOFF.min(backoff * 2);
                    Next::After(backoff)
                }
            };
            let unfinished = self.cluster.slots.last_seen(&name).is_some_and(|slot| slot.spec.holder().is_some());
            match next {
                Next::Now => {}
                Next::After(delay) if unfinished || self.lease.is_held() => {
                    drop(timeout(delay, signal.notified()).await)
                }
                Next::OnChange if unfinished => signal.notified().await,
                _ => return name,
            }
        }
    }

    async fn turn(&self, name: &Name, memory: &mut Memory) -> Result<Next, Setback> {
        let slot = self.cluster.slots.get(name).known().map_err(Setback::Read)?;
        let slot = slot.as_deref();
        slot.into_iter().for_each(|slot| self.logs.capture(name, &slot.spec));
        let stepped = self.step(name, slot, memory).await;
        // Archiving needs nothing but the slot, and a name that is busy or blind needs it most.
        let archived = match slot {
            Some(slot) if slot.spec.retired().next().is_some() && !matches!(stepped, Ok(Next::Now)) => {
                Box::pin(self.archive(name, slot)).await
            }
            _ => Ok(()),
        };
        stepped.and_then(|next| archived.map(|()| next).map_err(Setback::Write))
    }

    /// Requests are boxed, so that a name which waits for its turn holds little.
    async fn step(&self, name: &Name, slot: Option<&SparkSlot>, memory: &mut Memory) -> Result<Next, Setback> {
        let cutoff = self.retention_cutoffs.lock().of(&name.namespace);
        let mut seen = observe::cached(&self.cluster, name, cutoff);
        let mut permit = None;
        loop {
            let now = clock::now();
            let step = decide(slot.map(|slot| &slot.spec), &seen, memory, self.settings.driver_grace, now);
            if permit.is_none() && !matches!(step, Step::Wait(_) | Step::Blind(_)) {
                let work = match slot.and_then(|slot| Some(&slot.spec.runs[slot.spec.holder()?])) {
                    Some(holder) if holder.stop.is_some() => Work::Stop,
                    Some(holder) if holder.object_uid.is_none() => Work::Start,
                    _ if matches!(step, Step::Confirm | Step::ReadEvents(_)) => Work::Proof,
                    _ => Work::Status,
                };
                permit = Some(self.turns.take(name, work).await);
            }
            return match step {
                Step::Wait(None) => Ok(Next::OnChange),
                Step::Wait(Some(until)) => Ok(Next::After(until.duration_since(now).unsigned_abs())),
                Step::Blind(cause) => Err(Setback::Read(cause)),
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
                Step::Confirm => match Box::pin(observe::confirm(&self.cluster, name, slot, seen)).await {
                    Ok(Confirmation::Agrees(confirmed)) => {
                        seen = *confirmed;
                        continue;
                    }
                    Ok(Confirmation::Behind) => Ok(Next::CaughtUp),
                    Err(error) => Err(Setback::Read(error.to_string())),
                },
                _ if !self.lease.is_held() => Ok(Next::Now),
                Step::Store(after) => Box::pin(self.store(name, slot, after)).await,
                Step::Act(action) => Box::pin(self.act(name, slot, action, memory)).await,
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
        memory.note_result(&action, done.as_ref().err().filter(|error| !error.is_conflict()).map(ToString::to_string));
        done.map(|()| if watched { Next::After(AFTER_WRITE) } else { Next::Now }).map_err(Setback::Write)
    }

    /// Copies finished runs to SparkRuns, and only then removes them from the slot, so a key is always in one.
    async fn archive(&self, name: &Name, slot: &SparkSlot) -> Result<(), ApiError> {
        let turn = self.turns.take(name, Work::Status).await;
        let retired: Vec<_> = slot.spec.retired().collect();
        for record in &retired {
            self.cluster.archive_run(name, record).await?;
        }
        drop(turn);
        // Under the name's lock, so that a stream of calls cannot starve this write.
        let _lock = self.locks.lock(name.clone()).await;
        let Some(current) = self.cluster.slots.last_seen(name) else { return Ok(()) };
        let mut after = current.spec.clone();
        after.runs.retain(|record| retired.iter().all(|gone| gone.run.run_id != record.run.run_id));
        after.last_archived = retired.last().map(|record| record.run.run_id.clone());
        after.last_archived_finish =
            retired.iter().map(|gone| gone.run.finished_at).fold(after.last_archived_finish, Ord::max);
        self.cluster.commit(name, Some(&current), after).await.map(drop)
    }
}
