//! A lock for each key, which takes no memory while nobody wants it.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Locks<K> {
    queues: Mutex<HashMap<K, Queue>>,
}

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self { queues: Mutex::default() }
    }
}

struct Queue {
    semaphore: Arc<Semaphore>,
    length: usize,
}

/// A place in a key's queue, and then its lock.
pub struct Lock<'a, K: Eq + Hash> {
    locks: &'a Locks<K>,
    key: K,
    guard: Option<OwnedSemaphorePermit>,
}

impl<K: Clone + Eq + Hash> Locks<K> {
    pub async fn lock(&self, key: K) -> Lock<'_, K> {
        let semaphore = {
            let mut queues = self.queues.lock();
            let new = || Queue { semaphore: Arc::new(Semaphore::new(1)), length: 0 };
            let queue = queues.entry(key.clone()).or_insert_with(new);
            queue.length += 1;
            queue.semaphore.clone()
        };
        // Made before the wait, so that a caller who gives up leaves the queue.
        let mut lock = Lock { locks: self, key, guard: None };
        lock.guard = semaphore.acquire_owned().await.ok();
        lock
    }
}

impl<K: Eq + Hash> Drop for Lock<'_, K> {
    fn drop(&mut self) {
        let mut queues = self.locks.queues.lock();
        if let Some(queue) = queues.get_mut(&self.key) {
            queue.length -= 1;
            if queue.length == 0 {
                queues.remove(&self.key);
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
        let (locks, a, b) = (Locks::default(), "a", "b");
        let held = locks.lock(a).await;
        assert!(locks.lock(a).now_or_never().is_none());
        assert!(locks.lock(b).now_or_never().is_some());
        drop(held);
        assert!(locks.queues.lock().is_empty());
    }
}
