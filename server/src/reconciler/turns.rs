//! Bounds the reconciler's requests in flight, so that no namespace and no backlog of starts can take all.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    lock::{Lock, Locks},
    name::Name,
};

/// How many names may have requests in flight: in all, and of one namespace for one kind of work.
const IN_ALL: u32 = 256;
const EACH: usize = 16;
/// Few, so that in a burst the API server's time goes to the callers. It is still far more than an operator can follow.
const STARTS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum Work {
    Start,
    Stop,
    Status,
}

pub struct Turns {
    all: Semaphore,
    each: Locks,
    starts: Locks,
}

pub struct Turn<'a> {
    _own: Lock<'a>,
    _shared: Option<SemaphorePermit<'a>>,
}

impl Turns {
    pub fn new() -> Self {
        Self { all: Semaphore::new(IN_ALL as usize), each: Locks::new(EACH), starts: Locks::new(STARTS) }
    }

    pub async fn take(&self, name: &Name, work: Work) -> Turn<'_> {
        let locks = if matches!(work, Work::Start) { &self.starts } else { &self.each };
        let own = locks.lock(Name::new(&name.namespace, &format!("{work:?}"))).await;
        Turn { _own: own, _shared: self.all.acquire().await.ok() }
    }

    /// Returns once all that hold a turn now have finished.
    pub async fn finished(&self) {
        drop(self.all.acquire_many(IN_ALL).await);
    }
}
