//! Elects the one replica that reconciles, without comparing clocks.
//!
//! A follower takes the Lease after seeing it unchanged for its whole duration. The leader counts from before
//! it sent its last renewal and stops at three quarters of that, so it has stopped before anyone else begins.
//!
//! A follower that sees can ask a leader whose watches are broken to give way. That leader then stops renewing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sparkgate_core::{
    adapter::Kind,
    name::Name,
    object::{meta, version_of},
    site::Site,
};
use tokio::time::{Instant, sleep, timeout};

use super::{BlindSpots, Delays};
use crate::{
    concurrency::Changes,
    kubernetes::{
        ApiError, Collection,
        budget::{Class, Work},
    },
    store::Store,
    time::clock,
};

pub const LEASE_NAME: &str = "sparkgate";

const BLIND_SPOTS: &str = "sparkgate.dev/blind-spots";
const DELAYS: &str = "sparkgate.dev/delays";
/// Rises with each renewal, so it falls only if etcd is restored.
const RENEWALS: &str = "sparkgate.dev/renewals";
/// The identity of a follower that asks for the Lease.
const SUCCESSOR: &str = "sparkgate.dev/successor";
/// The longest time between renewals. Other replicas learn of a blind spot at most this late.
const MAX_RENEWAL_GAP: Duration = Duration::from_secs(4);
const SLOW_RENEWAL: Duration = Duration::from_secs(2);
const FOLLOWER_POLL: Duration = Duration::from_millis(500);

/// What the Lease needs to know about this replica.
pub trait Replica: Send + Sync {
    fn blind_spots(&self) -> BlindSpots;
    fn delays(&self) -> Delays;
}

pub struct Lease {
    leases: Collection,
    identity: String,
    duration: Duration,
    replica: Arc<dyn Replica>,
    changes: Arc<Changes>,
    state: Mutex<Knowledge>,
    /// The UID of the Lease as last seen, and its count of renewals.
    renewals: Mutex<(String, u64)>,
    taken_over_at: Mutex<Option<Timestamp>>,
    resigned: AtomicBool,
}

struct Knowledge {
    /// The Lease as last read or written, and since when it has had that version.
    record: Option<Value>,
    since: Instant,
    held_until: Option<Instant>,
    /// Those of another replica, while it leads.
    blind_spots: BlindSpots,
    /// The leader's, whichever replica that is.
    delays: Delays,
    /// Since when those blind spots have been worse than this replica's.
    sees_more_since: Option<Instant>,
}

impl Lease {
    pub fn new(store: &Store, replica: Arc<dyn Replica>, duration: Duration) -> Arc<Self> {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "sparkgate".into());
        let identity = format!("{host}_{}", uuid::Uuid::new_v4());
        let state = Mutex::new(Knowledge {
            record: None,
            since: Instant::now(),
            held_until: None,
            blind_spots: BlindSpots::default(),
            delays: Delays::default(),
            sees_more_since: None,
        });
        Arc::new(Self {
            leases: store.leases(),
            changes: store.connection.changes.clone(),
            renewals: Mutex::default(),
            taken_over_at: Mutex::default(),
            resigned: AtomicBool::new(false),
            identity,
            duration,
            replica,
            state,
        })
    }

    /// Whether this replica may act at this instant.
    pub fn is_leader(&self) -> bool {
        !self.has_resigned() && self.is_unexpired()
    }

    /// Whether it leads, and its last renewal was neither late nor slow. So the API server takes its writes.
    pub fn is_renewed_on_time(&self) -> bool {
        self.is_leader() && self.state.lock().since.elapsed() < self.renewal_gap() + SLOW_RENEWAL
    }

    fn renewal_gap(&self) -> Duration {
        MAX_RENEWAL_GAP.min(self.duration / 4)
    }

    /// Whether no other replica acts yet, so that what is in flight may go on.
    pub fn is_unexpired(&self) -> bool {
        self.state.lock().held_until.is_some_and(|until| Instant::now() < until)
    }

    /// Begins no more actions. A Lease that is held is still renewed, to cover those in flight, until `release`.
    pub fn resign(&self) {
        self.resigned.store(true, Ordering::SeqCst);
    }

    fn has_resigned(&self) -> bool {
        self.resigned.load(Ordering::SeqCst)
    }

    /// When this replica last took the Lease from one that had not given it up.
    pub fn taken_over_at(&self) -> Option<Timestamp> {
        *self.taken_over_at.lock()
    }

    /// Whether some replica has acted as the leader lately.
    pub fn has_leader(&self) -> bool {
        self.state.lock().since.elapsed() < self.duration.mul_f32(1.25)
    }

    /// Whether the leader is another replica, which says that it cannot see this name.
    pub fn leader_is_blind(&self, name: &Name, kind: Option<Kind>, site: &Site) -> bool {
        self.state.lock().blind_spots.cover(name, kind, site)
    }

    /// Whether the leader has lately kept this class of work waiting in the namespace.
    pub fn is_delayed(&self, class: Class, site: &Site, namespace: &str) -> bool {
        self.state.lock().delays.delayed.contains(&(class, Delays::place(&site.uid, namespace)))
    }

    /// Whether the leader may have a log of the run on its way to the archive.
    pub fn is_uploading(&self, run_id: &str) -> bool {
        self.state.lock().delays.is_uploading(run_id)
    }

    /// Whether the leader is still reading the log of a driver of the run's that has ended.
    pub fn is_copying(&self, run_id: &str) -> bool {
        self.state.lock().delays.copies.iter().any(|id| id == run_id)
    }

    pub async fn run(self: Arc<Self>) {
        let (mut announced, mut failing) = ((false, true, Default::default()), false);
        loop {
            let began = Instant::now();
            let attempt = timeout(self.duration / 2, Work::new(Class::Lease).run(self.claim())).await;
            match attempt.unwrap_or(Err(ApiError::TimedOut(self.duration / 2))) {
                Err(error) if !error.is_conflict() && !std::mem::replace(&mut failing, true) => {
                    tracing::warn!("cannot reach the Lease in {}: {error}", self.leases.path());
                }
                outcome => failing &= outcome.is_err(),
            }
            let (held, troubles) = (self.is_leader(), {
                let state = self.state.lock();
                (state.blind_spots.clone(), state.delays.delayed.clone())
            });
            let now = (held, self.has_leader(), troubles);
            if now != announced {
                if now.0 != announced.0 {
                    tracing::info!("this replica {} the leader", if now.0 { "is" } else { "is no longer" });
                }
                announced = now;
                self.changes.health_changed();
            }
            sleep(if held && !failing {
                self.renewal_gap().saturating_sub(began.elapsed())
            } else {
                FOLLOWER_POLL.min(self.duration / 8)
            })
            .await;
        }
    }

    /// Renews the Lease, takes it if it is free or has lapsed, or notes that its holder lives.
    async fn claim(&self) -> Result<(), ApiError> {
        // The record is taken, so that after a failed write it is read again.
        let held = self.is_leader();
        let cached = self.state.lock().record.take_if(|_| held);
        let record = match cached {
            Some(record) => Some(record),
            None => self.leases.get(LEASE_NAME).await?.inspect(|record| self.count_renewals(record)),
        };
        let Some(mut record) = record else {
            // Someone has deleted the Lease, and its holder may not know yet.
            let waited = {
                let state = self.state.lock();
                state.record.is_none() || state.since.elapsed() > self.duration
            };
            return if waited { self.write(json!({"metadata": {"name": LEASE_NAME}})).await } else { Ok(()) };
        };
        let holder = record["spec"]["holderIdentity"].as_str().unwrap_or_default();
        let successor = record["metadata"]["annotations"][SUCCESSOR].as_str();
        let is_blind = || self.replica.blind_spots().has_broken_watch();
        if holder == self.identity {
            // It takes up the Lease again if the one who asked has not come.
            if successor.is_some() && is_blind() && self.state.lock().since.elapsed() < self.duration * 2 {
                return Ok(());
            }
        } else if !holder.is_empty() {
            let theirs = record["spec"]["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs);
            let gives_way = successor.is_some_and(|successor| successor != self.identity) && is_blind();
            let patience = if gives_way { theirs * 2 } else { theirs };
            if self.unchanged_for(&record) <= patience {
                return if successor.is_none() && self.sees_more() { self.ask(record).await } else { Ok(()) };
            }
            *self.taken_over_at.lock() = Some(clock::now());
        }
        self.write(record.take()).await
    }

    /// Resource versions do not show a restore once they have caught up again, but this does.
    fn count_renewals(&self, record: &Value) {
        let now = (meta(record, "uid").to_owned(), renewals(record));
        let before = std::mem::replace(&mut *self.renewals.lock(), now.clone());
        if now.0 == before.0 && now.1 < before.1 {
            self.changes.note_restore();
        }
    }

    /// Notes another replica's Lease, and returns for how long it has been as it is.
    fn unchanged_for(&self, record: &Value) -> Duration {
        let mut state = self.state.lock();
        state.held_until = None;
        if state.record.as_ref().map(version_of) != Some(version_of(record)) {
            state.blind_spots = serde_json::from_str(annotation(record, BLIND_SPOTS)).unwrap_or_default();
            let delays = serde_json::from_str::<Delays>(annotation(record, DELAYS)).ok();
            state.delays = delays.filter(|delays| record["spec"]["holderIdentity"] == *delays.of).unwrap_or_default();
            (state.record, state.since) = (Some(record.clone()), Instant::now());
        }
        state.since.elapsed()
    }

    /// Whether the leader has had more broken watches than this replica for more than a passing moment.
    fn sees_more(&self) -> bool {
        let (own, mut state) = (self.replica.blind_spots(), self.state.lock());
        let is_so = state.blind_spots.is_worse_than(&own) && !self.has_resigned();
        state.sees_more_since = is_so.then(|| state.sees_more_since.unwrap_or_else(Instant::now));
        state.sees_more_since.is_some_and(|since| since.elapsed() > self.duration / 2)
    }

    async fn ask(&self, mut record: Value) -> Result<(), ApiError> {
        record["metadata"]["annotations"][SUCCESSOR] = self.identity.clone().into();
        self.leases.replace(LEASE_NAME, &record).await.map(drop)
    }

    async fn write(&self, mut record: Value) -> Result<(), ApiError> {
        if self.has_resigned() && record["spec"]["holderIdentity"] != *self.identity {
            return Ok(());
        }
        record["spec"] = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as u64,
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        record["metadata"]["annotations"][BLIND_SPOTS] = json!(self.replica.blind_spots()).to_string().into();
        let mut delays = self.replica.delays();
        delays.of = self.identity.clone();
        record["metadata"]["annotations"][DELAYS] = json!(delays).to_string().into();
        record["metadata"]["annotations"][RENEWALS] = (renewals(&record) + 1).to_string().into();
        record["metadata"]["annotations"].as_object_mut().map(|annotations| annotations.remove(SUCCESSOR));
        let sent = Instant::now();
        let stored = self.leases.put(LEASE_NAME, version_of(&record) != 0, &record).await?;
        self.count_renewals(&stored);
        *self.state.lock() = Knowledge {
            record: Some(stored),
            since: sent,
            held_until: Some(sent + self.duration.mul_f32(0.75)),
            blind_spots: BlindSpots::default(),
            delays,
            sees_more_since: None,
        };
        Ok(())
    }

    /// Lets another replica take over at once. Call it only after all work has stopped.
    pub async fn release(&self) -> Result<(), ApiError> {
        self.resign();
        let is_ours = |record: &Value| record["spec"]["holderIdentity"] == *self.identity;
        while let Some(mut record) = self.leases.get(LEASE_NAME).await?.filter(is_ours) {
            record["spec"]["holderIdentity"] = Value::Null;
            match self.leases.replace(LEASE_NAME, &record).await {
                // A renewal came first.
                Err(error) if error.is_conflict() => {}
                released => return released.map(drop),
            }
        }
        Ok(())
    }
}

fn annotation<'a>(record: &'a Value, key: &str) -> &'a str {
    record["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

fn renewals(record: &Value) -> u64 {
    annotation(record, RENEWALS).parse().unwrap_or(0)
}
