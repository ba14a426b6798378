//! The steps of an application's name: see whether one is due, wait for the request budget, and take it.

use std::{sync::Arc, time::Duration};

use sparkgate_core::{
    decide::{Memory, Step},
    evidence::Evidence,
    name::Name,
    site::Site,
    slot::Slot,
};
use sparkgate_crds::Stored;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use super::{
    Reconciler,
    observe::unknown_runs,
    step::idle,
    task::{MAX_BACKOFF, MAX_STEP, Next, Setback, Steps},
    urgency,
};
use crate::{
    kubernetes::{
        ApiError, WRITE_TIMEOUT,
        budget::{Class, Need, Ticket},
    },
    time::clock,
};

pub struct NameSteps {
    reconciler: Arc<Reconciler>,
    name: Name,
    /// The cluster from which it removes remains, unless it follows the name.
    elsewhere: Option<Site>,
    memory: Memory,
    /// Its place in the budget's order, until it has written something.
    ticket: Option<Ticket>,
}

impl Steps for NameSteps {
    fn is_leader(&self) -> bool {
        self.reconciler.lease.is_leader()
    }

    fn is_unfinished(&self) -> bool {
        let slot = self.reconciler.store.last_seen_slot(&self.name);
        self.elsewhere.is_none() && slot.is_some_and(|slot| slot.value.holder().is_some())
    }

    async fn take(&mut self, signal: &Notify) -> Result<Next, Setback> {
        let mut stepped = self.wait_and_step(signal).await;
        if matches!(stepped, Ok(Next::OnChange | Next::After(_)))
            && self.reconciler.store.retired_fault(&self.name.namespace).is_some()
        {
            stepped = Box::pin(self.look_for_strays()).await.and(stepped);
        }
        // Retiring needs nothing but the slot, and a name that is busy or blind needs it most.
        let retired = match self.slot() {
            _ if self.elsewhere.is_some() => Ok(()),
            Ok(Some(slot)) if slot.value.due_to_retire().next().is_some() && !matches!(stepped, Ok(Next::Now)) => {
                let work = self.reconciler.as_leader(Class::Verdict, || true);
                Box::pin(work.run(self.reconciler.store.retire_runs(&self.name, &slot.value))).await
            }
            _ => Ok(()),
        };
        stepped.and_then(|next| retired.map(|()| next).map_err(Setback::Write))
    }

    fn report(&mut self, setback: Option<&Setback>) {
        let Self { reconciler, name, elsewhere, .. } = self;
        let is_news =
            elsewhere.is_none() && reconciler.changes.set_blind(name, matches!(setback, Some(Setback::Read(_))));
        match setback {
            Some(Setback::Read(cause)) if is_news && reconciler.health.is_synced() => {
                tracing::warn!(%name, "cannot see: {}", cause.for_log())
            }
            Some(Setback::Write(error)) if error.is_failure() => {
                tracing::warn!(%name, "a write failed: {}", error.for_log())
            }
            _ => {}
        }
    }
}

impl NameSteps {
    /// `elsewhere` is a cluster's UID.
    pub fn new(reconciler: Arc<Reconciler>, name: Name, elsewhere: Option<String>) -> Self {
        let elsewhere = elsewhere.map(|uid| Site { uid, ..Site::default() });
        Self { reconciler, name, elsewhere, memory: Memory::default(), ticket: None }
    }

    fn slot(&self) -> Result<Option<Arc<Stored<Slot>>>, Setback> {
        self.reconciler.store.slot(&self.name).known().map_err(Setback::Read)
    }

    /// Only a step that needs the cluster waits for the budget. It holds nothing meanwhile, and is decided anew after.
    async fn wait_and_step(&mut self, signal: &Notify) -> Result<Next, Setback> {
        let reconciler = self.reconciler.clone();
        let ((class, need), bytes, patience, budget) = {
            let slot = self.slot()?;
            let (slot, now) = (slot.as_ref().map(|slot| &slot.value), clock::now());
            let post = reconciler.post(slot, self.elsewhere.as_ref());
            let is_out_of_sight = !post.site.is_home() && post.target.pods_fault(&self.name.namespace).is_some();
            let evidence = Evidence::Cached(reconciler.observe(&self.name, &post, slot));
            if let Some(slot) = slot.filter(|_| !post.is_elsewhere) {
                reconciler.logs.capture(&post.target, &self.name, slot);
                self.allow_for_last_leader(slot);
            }
            let step = reconciler.decide(&post, slot, &evidence, &mut self.memory, now);
            if is_out_of_sight && matches!(step, Step::Blind(_)) {
                reconciler.clusters.park(&post.site, &self.name);
                self.ticket = None;
                return Ok(Next::OnChange);
            }
            if matches!(step, Step::Wait(_) | Step::Blind(_)) {
                self.ticket = None;
                return idle(step, now);
            }
            let rises = slot.and_then(|slot| urgency::rises_at(slot, now));
            let rises = rises.map(|at| at.duration_since(now).unsigned_abs());
            // A name that waits in line is no longer blind just because its last read failed.
            let recovers = reconciler.changes.is_blind(&self.name).then_some(MAX_BACKOFF);
            let patience = rises.into_iter().chain(recovers).min().unwrap_or(Duration::MAX);
            let urgency = if post.is_elsewhere {
                (Class::Stop, Need::Step)
            } else {
                urgency::of(slot, evidence.seen(), &step, now)
            };
            // Only the slot is written while its cluster is out of sight.
            let budget = if is_out_of_sight { &reconciler.clusters.home } else { &post.target }.budget().clone();
            (urgency, slot.map_or(0, Slot::manifest_bytes), patience, budget)
        };
        let ticket = *self.ticket.get_or_insert_with(|| budget.ticket());
        let place = tokio::select! {
            biased;
            place = budget.step(class, need, &self.name.namespace, bytes, ticket) => place,
            // A Cancel may have come, which goes into another line. The ticket keeps its place in this one.
            _ = timeout(patience, signal.notified()) => return Ok(Next::After(Duration::ZERO)),
        };
        let (slot, began) = (self.slot()?, Instant::now());
        let (store, name, judged) = (reconciler.store.clone(), self.name.clone(), slot.as_deref().map(Stored::version));
        let is_current = move || store.last_seen_slot(&name).as_deref().map(Stored::version) == judged;
        let work = reconciler.as_leader(class, move || is_current() && began.elapsed() < MAX_STEP);
        let post = reconciler.post(slot.as_ref().map(|slot| &slot.value), self.elsewhere.as_ref());
        let step = Box::pin(reconciler.step(&self.name, &post, slot.as_deref(), &mut self.memory, &mut self.ticket));
        match place.take(work.clone(), step).await {
            Err(Setback::Read(_) | Setback::Write(ApiError::NotSent)) if !work.is_wanted() => Ok(Next::Now),
            stepped => stepped,
        }
    }

    /// A stray is known by its run, which the cache of SparkRuns may lack. Finding that run wakes this task.
    async fn look_for_strays(&self) -> Result<(), Setback> {
        let Self { reconciler, name, .. } = self;
        let slot = self.slot()?;
        let slot = slot.as_ref().map(|slot| &slot.value);
        let post = reconciler.post(slot, self.elsewhere.as_ref());
        let unknown = unknown_runs(&reconciler.observe(name, &post, slot), slot);
        let reading = reconciler.as_leader(Class::Stop, || true).run(reconciler.read_retired(name, unknown));
        reading.await.map(drop).map_err(Setback::Read)
    }

    /// A leader that vanished may have sent this run's create, and a webhook may still hold it.
    fn allow_for_last_leader(&mut self, slot: &Slot) {
        let takeover = slot.holding_run().zip(self.reconciler.lease.taken_over_at());
        if let Some((run, at)) = takeover.filter(|(run, at)| run.accepted_at <= *at && !run.awaits_turn()) {
            self.memory.note_create_in_flight(&run.id, at + WRITE_TIMEOUT);
        }
    }
}
