//! A queue for each name. It keeps this replica's writers of one slot from all losing the same compare-and-swap.
//! Correctness never rests on it: the slot is the lock.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::name::Name;

#[derive(Default)]
pub struct Locks {
    queues: Mutex<HashMap<Name, Queue>>,
}

struct Queue {
    turns: Arc<Semaphore>,
    length: usize,
}

/// A place in a name's queue, and then its lock.
pub struct Lock<'a> {
    locks: &'a Locks,
    name: Name,
    guard: Option<OwnedSemaphorePermit>,
}

impl Locks {
    pub async fn lock(&self, name: Name) -> Lock<'_> {
        let turns = {
            let mut queues = self.queues.lock();
            let new = || Queue { turns: Arc::new(Semaphore::new(1)), length: 0 };
            let queue = queues.entry(name.clone()).or_insert_with(new);
            queue.length += 1;
            queue.turns.clone()
        };
        // Made before the wait, so that a caller who gives up leaves the queue.
        let mut lock = Lock { locks: self, name, guard: None };
        lock.guard = turns.acquire_owned().await.ok();
        lock
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let mut queues = self.locks.queues.lock();
        if let Some(queue) = queues.get_mut(&self.name) {
            queue.length -= 1;
            if queue.length == 0 {
                queues.remove(&self.name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_lock_holds_up_its_own_name_only_and_leaves_nothing_behind() {
        let (locks, a, b) = (Locks::default(), Name::new("n", "a"), Name::new("n", "b"));
        let held = locks.lock(a.clone()).await;
        assert!(locks.lock(a).now_or_never().is_none());
        assert!(locks.lock(b).now_or_never().is_some());
        drop(held);
        assert!(locks.queues.lock().is_empty());
    }
}
