//! Each queue's line, as the cached slots have it. It is brought up to date whenever it is looked at.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};
use sparkgate_core::{
    name::Name,
    queue::{Caps, Counts, Line, Member},
    slot::Slot,
};
use sparkgate_crds::Stored;
use tokio::sync::watch;

use crate::{
    concurrency::{Backlog, Changes},
    kubernetes::Cache,
};

pub struct Lines {
    pub(super) slots: Arc<Cache<Stored<Slot>>>,
    /// The names whose slots have changed since the last look.
    changed_slots: Arc<Backlog>,
    /// Signals a change to a line, or to a queue.
    changed: watch::Sender<()>,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    by_queue: HashMap<Name, Line>,
    /// Each with its queue.
    by_name: HashMap<Name, Vec<(Name, Member)>>,
    /// The queue and the name of each call in flight that may add a run.
    joining: Vec<(Name, Name)>,
}

/// Counts a call against its queue's `maxQueued` until it is dropped, by when its run is in the line.
pub struct Joining {
    lines: Arc<Lines>,
    call: (Name, Name),
}

impl Drop for Joining {
    fn drop(&mut self) {
        let joining = &mut self.lines.index.lock().joining;
        joining.iter().position(|call| *call == self.call).map(|at| joining.swap_remove(at));
    }
}

impl Lines {
    /// Makes the cache of slots too. `slot_changed` is as for [`Cache::new`].
    pub(super) fn new(changes: &Arc<Changes>, slot_changed: impl Fn(Name) + Send + Sync + 'static) -> Arc<Self> {
        let changed_slots = Arc::<Backlog>::default();
        let backlog = changed_slots.clone();
        let slots = Cache::new(changes, move |name: Name| {
            backlog.add(name.clone());
            slot_changed(name);
        });
        Arc::new(Self { slots, changed_slots, changed: watch::Sender::default(), index: Mutex::default() })
    }

    pub(super) fn note_change(&self) {
        self.changed.send_replace(());
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        let mut index = self.index.lock();
        for name in self.changed_slots.take_now() {
            let slot = self.slots.last_seen(&name);
            let members = slot.iter().flat_map(|slot| Member::all_of(&slot.value));
            let members = Vec::from_iter(members.map(|(queue, member)| (queue.clone(), member)));
            if index.by_name.get(&name).map_or(&[][..], Vec::as_slice) == members {
                continue;
            }
            for (queue, member) in index.by_name.remove(&name).unwrap_or_default() {
                index.by_queue.entry(queue).and_modify(|line| line.remove(&member));
            }
            for (queue, member) in members {
                index.by_queue.entry(queue.clone()).or_default().add(member.clone());
                index.by_name.entry(name.clone()).or_default().push((queue, member));
            }
            index.by_queue.retain(|_, line| !line.members().is_empty());
            self.note_change();
        }
        index
    }

    /// Takes in each change of a slot, so that those who wait for a line's are told. It never ends.
    pub async fn keep(&self) {
        loop {
            self.changed_slots.until_added().await;
            drop(self.index());
        }
    }

    /// Signals a change to any queue, or to its line.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn with<T>(&self, queue: &Name, look: impl FnOnce(&Line) -> T) -> T {
        look(self.index().by_queue.get(queue).unwrap_or(&Line::default()))
    }

    /// The queues that runs are in, whether or not they exist.
    pub fn queues(&self) -> HashSet<Name> {
        self.index().by_queue.keys().cloned().collect()
    }

    /// `None` if the queue is full, with the runs that this replica is about to add.
    pub fn join(self: &Arc<Self>, queue: &Name, caps: &Caps, name: &Name) -> Option<Joining> {
        let mut index = self.index();
        let is_in_line = |name| index.by_name.get(name).is_some_and(|all| all.iter().any(|(it, _)| it == queue));
        let others = index.joining.iter().filter(|(it, other)| it == queue && other != name && !is_in_line(other));
        let to_come = HashSet::<_>::from_iter(others).len();
        let is_full = |_| {
            let counts = index.by_queue.get(queue).map(Line::counts).unwrap_or_default();
            caps.is_full(Counts { queued: counts.queued + to_come, ..counts })
        };
        if caps.max_queued.is_some_and(is_full) {
            return None;
        }
        let call = (queue.clone(), name.clone());
        index.joining.push(call.clone());
        Some(Joining { lines: self.clone(), call })
    }
}
