//! Keeps each queue's ledger, in a task of its own. A name's task takes the turn that it finds there.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use sparkgate_core::{
    name::Name,
    observed::{Observation, Unreadable},
    queue::{Claim, Ledger, admit},
    slot::Slot,
};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{Reconciler, task::MAX_BACKOFF};
use crate::{
    kubernetes::{ApiError, budget::Class},
    store::SeenQueue,
    telemetry::{METRICS, labels},
};

/// Changes that come within this time share one write.
const GATHER: Duration = Duration::from_millis(25);
/// For what no signal reports, such as a change of leader.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How often a status is written for the sake of its counts alone.
const COUNT_EVERY: Duration = Duration::from_secs(3);

impl Reconciler {
    pub(super) async fn run_queues(self: Arc<Self>) {
        let (mut tasks, mut kept, mut changes) = (JoinSet::new(), HashSet::new(), self.store.lines.changes());
        loop {
            for name in self.store.queues.cache.groups().into_iter().filter(|name| kept.insert(name.clone())) {
                tasks.spawn(self.clone().keep_queue(name));
            }
            tokio::select! {
                _ = changes.changed() => sleep(GATHER).await,
                Some(ended) = tasks.join_next() => drop(kept.remove(&ended.expect("a queue's task does not panic"))),
            }
        }
    }

    /// Returns once the queue is gone.
    async fn keep_queue(self: Arc<Self>, name: Name) -> Name {
        let (mut changes, mut announced) = (self.store.lines.changes(), BTreeSet::<Claim>::new());
        let (mut count_at, mut is_failing) = (Instant::now(), false);
        while self.store.queues.cache.has_group(&name) {
            if let Some(queue) = self.store.queues.cache.last_seen(&name).filter(|_| self.lease.is_leader()) {
                queue.ledger.turns.difference(&announced).for_each(|turn| self.changes.reconcile(turn.name.clone()));
                announced = queue.ledger.turns.clone();
                let kept = self.as_leader(Class::Verdict, || true).run(self.admit(&name, &queue, &mut count_at)).await;
                let failure = kept.err().filter(ApiError::is_failure);
                if let Some(error) = &failure {
                    if !is_failing {
                        tracing::warn!("cannot admit runs of the queue {name}: {}", error.for_log());
                    }
                    sleep(MAX_BACKOFF).await;
                }
                is_failing = failure.is_some();
            }
            let _ = timeout(LOOK_EVERY, changes.changed()).await;
            sleep(GATHER).await;
        }
        name
    }

    /// At most one write. `count_at` is when the next may be made that changes only the counts.
    async fn admit(&self, name: &Name, queue: &SeenQueue, count_at: &mut Instant) -> Result<(), ApiError> {
        if !self.sees_line_of(name) {
            return Ok(());
        }
        let gone = self.names_without_slots(&queue.ledger).await;
        let slot_of = |name: &Name| match self.store.slot(name) {
            _ if gone.contains(name) => Observation::Absent,
            Observation::Absent => Observation::Unreadable("it has not been seen".into()),
            seen => seen,
        };
        let (ledger, counts) = self.store.lines.with(name, |line| {
            (admit(&queue.caps, &queue.ledger, line, slot_of, self.clusters.room_finder()), line.counts())
        });
        if ledger == queue.ledger && (queue.counts == Some(counts) || Instant::now() < *count_at) {
            return Ok(());
        }
        *count_at = Instant::now() + COUNT_EVERY;
        match self.store.commit_ledger(name, queue, &ledger, counts).await {
            // The watch may be behind.
            Err(error) if error.is_lost_race(&name.name) => return self.store.queues.read(name).await.map(drop),
            stored => stored?,
        }
        let admitted = ledger.turns.difference(&queue.ledger.turns).count();
        METRICS.queue_admissions.get_or_create(&labels([("queue", name)])).inc_by(admitted as u64);
        Ok(())
    }

    /// The caps hold in any case, but a run that is out of sight could be overtaken. A namespace that we are locked out of
    /// holds up no other.
    fn sees_line_of(&self, queue: &Name) -> bool {
        let is_shared = queue.namespace == self.store.lease_namespace();
        let scopes = if is_shared { Vec::from_iter(self.store.scopes()) } else { vec![queue.namespace.as_str()] };
        scopes.into_iter().all(|scope| matches!(self.store.slots_fault(scope), None | Some(Unreadable::Forbidden(_))))
    }

    /// The names in the ledger whose slots someone has deleted, or that this gateway no longer serves.
    async fn names_without_slots(&self, ledger: &Ledger) -> HashSet<Name> {
        let names = ledger.places.iter().chain(&ledger.turns).map(|claim| &claim.name);
        let unseen = BTreeSet::from_iter(names.filter(|name| self.store.last_seen_slot(name).is_none()));
        let mut gone = HashSet::new();
        for name in unseen {
            let is_gone = !self.store.serves(&name.namespace)
                || (self.store.slot(name).known().is_ok()
                    && matches!(self.store.read_slot::<Slot>(name).await, Ok(None)));
            gone.extend(is_gone.then(|| name.clone()));
        }
        gone
    }
}
