//! Bounds the reconciler's requests in flight, so that no namespace and no backlog of starts can take all.

use std::time::Duration;

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use crate::{
    cluster::Crowd,
    lock::{Lock, Locks},
    name::Name,
};

/// How many names may have requests in flight: in all, and of one namespace for one kind of work.
const IN_ALL: u32 = 256;
const EACH: usize = 16;
/// A start spends most of its turn waiting for a shared list of pods. So many keep up with lists that take two seconds.
const STARTS: usize = 64;
/// How long a start waits for a burst of callers to pass. That still leaves far more starts than an operator can follow.
const GIVE_WAY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Work {
    Start,
    Stop,
    /// A change of status that needs a list of pods, which can be slow.
    Proof,
    Status,
}

pub struct Turns {
    all: Semaphore,
    each: Locks,
    starts: Locks,
    crowd: Crowd,
}

pub struct Turn<'a> {
    _own: Lock<'a>,
    _shared: Option<SemaphorePermit<'a>>,
}

impl Turns {
    pub fn new(crowd: Crowd) -> Self {
        Self { all: Semaphore::new(IN_ALL as usize), each: Locks::new(EACH), starts: Locks::new(STARTS), crowd }
    }

    pub async fn take(&self, name: &Name, work: Work) -> Turn<'_> {
        let mut own = self.each.lock(Name::new(&name.namespace, &format!("{work:?}"))).await;
        if matches!(work, Work::Start) {
            self.crowd.give_way(Instant::now() + GIVE_WAY).await;
            own = self.starts.lock(Name::new(&name.namespace, "")).await;
        }
        Turn { _own: own, _shared: self.all.acquire().await.ok() }
    }

    /// Returns once all that hold a turn now have finished.
    pub async fn finished(&self) {
        drop(self.all.acquire_many(IN_ALL).await);
    }
}
