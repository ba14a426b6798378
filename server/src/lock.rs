//! Queues this replica's writers of one name, so that they do not all lose the same compare-and-swap.
//! Correctness never rests on it: between replicas, the slot is the lock.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::name::Name;

#[derive(Default)]
pub struct Locks(Mutex<HashMap<Name, Queue>>);

#[derive(Default)]
struct Queue {
    mutex: Arc<AsyncMutex<()>>,
    length: usize,
}

/// A place in a name's queue, and then its lock.
pub struct Lock<'a> {
    locks: &'a Locks,
    name: &'a Name,
    guard: Option<OwnedMutexGuard<()>>,
}

impl Locks {
    pub async fn lock<'a>(&'a self, name: &'a Name) -> Lock<'a> {
        let mutex = {
            let mut queues = self.0.lock();
            let queue = queues.entry(name.clone()).or_default();
            queue.length += 1;
            queue.mutex.clone()
        };
        // Made before the wait, so that a caller who gives up leaves the queue.
        let mut lock = Lock { locks: self, name, guard: None };
        lock.guard = Some(mutex.lock_owned().await);
        lock
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let mut queues = self.locks.0.lock();
        if let Some(queue) = queues.get_mut(self.name) {
            queue.length -= 1;
            if queue.length == 0 {
                queues.remove(self.name);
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
        let held = locks.lock(&a).await;
        assert!(locks.lock(&a).now_or_never().is_none());
        assert!(locks.lock(&b).now_or_never().is_some());
        drop(held);
        assert!(locks.0.lock().is_empty());
    }
}
