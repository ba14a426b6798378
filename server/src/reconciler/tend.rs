//! One name's task: wait for its turn, take a step, and wait for a reason to do so again.

use std::{sync::Arc, time::Duration};

use sparkgate_crds::{Slot, SparkSlot};
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use super::{
    Reconciler,
    decide::{Memory, Step, decide},
    observe,
    step::{AFTER_WRITE, Next, Setback, idle},
    urgency,
};
use crate::{
    backoff::Backoff,
    clock,
    cluster::{
        api::{ApiError, WRITE_TIMEOUT, without_values},
        budget::{Class, Ticket},
    },
    name::Name,
    observed::Observed,
    panics,
};

/// A watch that trails the live reads for longer than this has stopped, whatever its connection says.
const MAX_LAG: Duration = Duration::from_secs(3);
/// What was read at the start of a step is not acted on after this long.
pub(super) const MAX_STEP: Duration = Duration::from_secs(60);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

impl Reconciler {
    /// Works on one name until it has no unfinished run and nothing is due.
    pub(super) async fn tend(self: Arc<Self>, name: Name, signal: Arc<Notify>) -> Name {
        let changes = &self.cluster.connection.changes;
        let (mut memory, mut ticket, mut behind_since) = (Memory::default(), None, None);
        let mut backoff = Backoff::new(Duration::from_millis(200), MAX_BACKOFF);
        loop {
            // Without the Lease the task idles, so that nothing is forgotten if this replica regains it.
            let turn = if self.lease.is_held() {
                let turn = Box::pin(self.turn(&name, &mut memory, &mut ticket, &signal));
                panics::contain_async(turn).await.unwrap_or_else(|cause| Err(Setback::Read(cause)))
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
                    backoff.reset();
                    next
                }
                Err(setback) => {
                    match setback {
                        Setback::Read(cause) if news && self.cluster.is_synced() => {
                            tracing::warn!(%name, "cannot see: {}", without_values(&cause))
                        }
                        Setback::Write(error) if !error.is_conflict() && !matches!(error, ApiError::NotSent) => {
                            tracing::warn!(%name, "a write failed: {}", error.for_log())
                        }
                        _ => {}
                    }
                    Next::After(backoff.pause())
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

    async fn turn(
        &self,
        name: &Name,
        memory: &mut Memory,
        ticket: &mut Option<Ticket>,
        signal: &Notify,
    ) -> Result<Next, Setback> {
        let stepped = self.wait_and_step(name, memory, ticket, signal).await;
        // Archiving needs nothing but the slot, and a name that is busy or blind needs it most.
        let archived = match self.slot(name) {
            Ok(Some(slot)) if slot.spec.retired().next().is_some() && !matches!(stepped, Ok(Next::Now)) => {
                Box::pin(self.as_leader(Class::Verdict, || true).run(self.archive(name, &slot))).await
            }
            _ => Ok(()),
        };
        stepped.and_then(|next| archived.map(|()| next).map_err(Setback::Write))
    }

    fn slot(&self, name: &Name) -> Result<Option<Arc<SparkSlot>>, Setback> {
        self.cluster.slots.get(name).known().map_err(Setback::Read)
    }

    pub(super) fn observe(&self, name: &Name) -> Observed {
        let cutoff = self.retention_cutoffs.lock().of(&name.namespace);
        observe::cached(&self.cluster, name, cutoff)
    }

    /// Only a step that needs the cluster waits for the budget. It holds nothing meanwhile, and is decided anew after.
    async fn wait_and_step(
        &self,
        name: &Name,
        memory: &mut Memory,
        ticket: &mut Option<Ticket>,
        signal: &Notify,
    ) -> Result<Next, Setback> {
        let ((class, need), bytes, patience) = {
            let (slot, seen) = (self.slot(name)?, self.observe(name));
            let (slot, now) = (slot.as_ref().map(|slot| &slot.spec), clock::now());
            if let Some(slot) = slot {
                self.logs.capture(name, slot);
                self.allow_for_last_leader(slot, memory);
            }
            match decide(slot, &seen, memory, self.settings.driver_grace, now) {
                step @ (Step::Wait(_) | Step::Blind(_)) => {
                    *ticket = None;
                    return idle(step, now);
                }
                step => {
                    let rises = slot
                        .and_then(|slot| urgency::rises_at(slot, now))
                        .map(|at| at.duration_since(now).unsigned_abs());
                    // A name that waits in line is no longer held up by its last failed read.
                    let recovers = self.cluster.connection.changes.is_blind(name).then_some(MAX_BACKOFF);
                    let patience = rises.into_iter().chain(recovers).min().unwrap_or(Duration::MAX);
                    (urgency::of(slot, &seen, &step, now), slot.map_or(0, Slot::manifest_bytes), patience)
                }
            }
        };
        let budget = &self.cluster.connection.budget;
        let place = tokio::select! {
            biased;
            place = budget.step(class, need, &name.namespace, bytes, *ticket.get_or_insert_with(|| budget.ticket())) => place,
            // A Cancel may have come, which goes into another line. The ticket keeps its place in this one.
            _ = timeout(patience, signal.notified()) => return Ok(Next::After(Duration::ZERO)),
        };
        let (slot, began) = (self.slot(name)?, Instant::now());
        let version = |slot: &Option<Arc<SparkSlot>>| slot.as_ref()?.metadata.resource_version.clone();
        let (slots, id, judged) = (self.cluster.slots.clone(), name.clone(), version(&slot));
        let work =
            self.as_leader(class, move || version(&slots.last_seen(&id)) == judged && began.elapsed() < MAX_STEP);
        match place.take(work.clone(), Box::pin(self.step(name, slot.as_deref(), memory, ticket))).await {
            Err(Setback::Read(_) | Setback::Write(ApiError::NotSent)) if !work.is_wanted() => Ok(Next::Now),
            stepped => stepped,
        }
    }

    /// A leader that vanished may have sent this run's create, and a webhook may still hold it.
    fn allow_for_last_leader(&self, slot: &Slot, memory: &mut Memory) {
        let holder = slot.holder().map(|at| &slot.runs[at].run);
        if let Some((run, at)) = holder.zip(self.lease.taken_over_at()).filter(|(run, at)| run.accepted_at <= *at) {
            memory.note_create_in_flight(&run.run_id, at + WRITE_TIMEOUT);
        }
    }

    /// Copies finished runs to SparkRuns, and only then removes them from the slot, so a key is always in one.
    async fn archive(&self, name: &Name, slot: &SparkSlot) -> Result<(), ApiError> {
        let retired: Vec<_> = slot.spec.retired().collect();
        for record in &retired {
            self.cluster.archive_run(name, record).await?;
        }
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
