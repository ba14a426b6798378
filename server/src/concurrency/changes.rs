//! Tells watchers and the reconciler that something changed, so that nobody polls.
//!
//! A signal carries no data and signals merge, so a slow reader holds up nobody and queues nothing.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sparkgate_core::name::Name;
use tokio::sync::{Notify, watch};

use crate::telemetry::METRICS;

/// Signs of a restore within this time are taken for signs of the same one.
const ONE_RESTORE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Changes {
    /// The cluster that the signals come from, unless that is home.
    target: Option<String>,
    watched: Mutex<HashMap<Name, watch::Sender<()>>>,
    health: watch::Sender<()>,
    /// When the cluster's store was last found to have gone back in time.
    restored: watch::Sender<Option<Instant>>,
    /// Names that the reconciler should look at.
    work: Arc<Backlog>,
    /// One for each watcher of all names.
    followers: Mutex<Vec<Weak<Backlog>>>,
    /// Names for which one of the reconciler's reads is failing.
    blind: Mutex<HashSet<Name>>,
}

/// Names that wait for one reader. As a set, it cannot outgrow the cluster.
#[derive(Default)]
pub struct Backlog {
    names: Mutex<HashSet<Name>>,
    added: Notify,
}

impl Backlog {
    pub fn add(&self, name: Name) {
        self.names.lock().insert(name);
        self.added.notify_one();
    }

    /// Waits for names, and takes them all.
    pub async fn take(&self) -> HashSet<Name> {
        self.until_added().await;
        self.take_now()
    }

    pub async fn until_added(&self) {
        self.added.notified().await;
    }

    pub fn take_now(&self) -> HashSet<Name> {
        std::mem::take(&mut self.names.lock())
    }
}

impl Changes {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Its work and its health are ours too. A restore of its etcd is not.
    pub fn for_target(&self, name: &str) -> Arc<Self> {
        Arc::new(Self {
            target: Some(name.into()),
            health: self.health.clone(),
            work: self.work.clone(),
            ..Self::default()
        })
    }

    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    pub fn reconcile(&self, name: Name) {
        self.work.add(name);
    }

    /// Waits for names that the reconciler should look at, and takes them all.
    pub async fn to_reconcile(&self) -> HashSet<Name> {
        self.work.take().await
    }

    /// Collects every name that is announced from now on.
    pub fn follow_all(&self) -> Arc<Backlog> {
        let backlog = Arc::default();
        self.followers.lock().push(Arc::downgrade(&backlog));
        backlog
    }

    pub fn announce(&self, name: &Name) {
        self.followers
            .lock()
            .retain(|follower| follower.upgrade().inspect(|backlog| backlog.add(name.clone())).is_some());
        if let Some(watchers) = self.watched.lock().get(name) {
            watchers.send_replace(());
        }
    }

    /// Some cache, or the Lease, has become reliable or stopped being so.
    pub fn health_changed(&self) {
        self.health.send_replace(());
    }

    pub fn health(&self) -> watch::Receiver<()> {
        self.health.subscribe()
    }

    /// The cluster's store has gone back in time, so every cache must be filled anew.
    pub fn note_restore(&self) {
        // Each cache finds out by itself, and so does the Lease.
        let is_new = self.restored.send_if_modified(|last| {
            let is_new = last.is_none_or(|at| at.elapsed() > ONE_RESTORE);
            if is_new {
                *last = Some(Instant::now());
            }
            is_new
        });
        if is_new && let Some(cluster) = self.target() {
            tracing::warn!(cluster, "the cluster's etcd has been restored from an earlier state");
        } else if is_new {
            METRICS.restores.inc();
            tracing::warn!(
                "etcd has been restored from an earlier state: runs and keys accepted since then are forgotten, and repeating such a key runs its job again"
            );
        }
    }

    pub fn restores(&self) -> watch::Receiver<Option<Instant>> {
        self.restored.subscribe()
    }

    /// Returns whether this is news.
    pub fn set_blind(&self, name: &Name, blind: bool) -> bool {
        let news = if blind { self.blind.lock().insert(name.clone()) } else { self.blind.lock().remove(name) };
        if news {
            self.announce(name);
        }
        news
    }

    pub fn is_blind(&self, name: &Name) -> bool {
        self.blind.lock().contains(name)
    }

    pub fn blind_names(&self) -> Vec<Name> {
        self.blind.lock().iter().cloned().collect()
    }

    pub fn subscribe(self: &Arc<Self>, name: &Name) -> Subscription {
        let own = self.watched.lock().entry(name.clone()).or_default().subscribe();
        Subscription { changes: self.clone(), name: name.clone(), own: Some(own), health: self.health() }
    }
}

pub struct Subscription {
    changes: Arc<Changes>,
    name: Name,
    own: Option<watch::Receiver<()>>,
    health: watch::Receiver<()>,
}

impl Subscription {
    /// Returns once the name's runs, or their staleness, may have changed since the last call.
    pub async fn changed(&mut self) {
        let Some(own) = &mut self.own else { return };
        tokio::select! {
            _ = own.changed() => {}
            _ = self.health.changed() => {}
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watched = self.changes.watched.lock();
        self.own = None;
        if watched.get(&self.name).is_some_and(|watchers| watchers.receiver_count() == 0) {
            watched.remove(&self.name);
        }
    }
}
