//! The two indexes, how current each is, and which of them answers a caller.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use jiff::SignedDuration;
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

use super::database::{Database, DatabaseError, Result};
use crate::{concurrency::Locks, flags::HistoryFlags};

/// How long a caller waits for the index to take in what the caches have.
const CATCH_UP_TIME: Duration = Duration::from_secs(1);
/// With the times above and below, an answer comes within the ten seconds that the contract promises.
const LASTING_TIME: Duration = Duration::from_secs(4);
const EMBEDDED_TIME: Duration = Duration::from_secs(3);

const BEHIND: &str = "the history is still taking in runs, so some may be missing or out of date";
const ONLY_RETAINED: &str = "the history's database cannot be used now, or is too slow, so only the runs that Kubernetes still retains are shown";

pub struct History {
    pub(super) embedded: Arc<Index>,
    /// The database of `--history-db`.
    pub lasting: Option<Arc<Index>>,
}

pub struct Index {
    pub(super) database: Database,
    /// How long it keeps a run, if it is the lasting one. The embedded one keeps what Kubernetes does.
    pub retention: Option<SignedDuration>,
    /// The last try to write to it has failed.
    pub(super) is_failing: AtomicBool,
    /// How often callers have asked that it catch up, and the last such request that it has met since it was filled.
    pub(super) asked: AtomicU64,
    pub(super) met: watch::Sender<Option<u64>>,
    pub(super) hurry: Notify,
    turns: Locks<String>,
}

impl History {
    pub fn new(flags: &HistoryFlags) -> anyhow::Result<Self> {
        let retention = flags.history_retention.try_into()?;
        let lasting = flags.history_db.as_ref().map(Database::open).transpose().context("cannot use --history-db")?;
        Ok(Self {
            embedded: Index::new(Database::embedded()?, None),
            lasting: lasting.map(|database| Index::new(database, Some(retention))),
        })
    }

    pub fn is_failing(&self) -> bool {
        self.embedded.is_failing() || self.lasting.as_ref().is_some_and(|lasting| lasting.is_failing())
    }

    /// Reads from the lasting index, or from the embedded one if there is no other that works. Also says why runs may
    /// be missing from the answer. `tenant` is whose turn the read takes.
    pub async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        tenant: &str,
        read: impl Fn(Arc<Index>) -> F,
    ) -> Result<(T, Vec<String>)> {
        let (mut warnings, behind) = (Vec::new(), |is_current: bool| (!is_current).then(|| BEHIND.into()));
        if let Some(lasting) = &self.lasting {
            if !lasting.is_failing() {
                let is_current = lasting.catch_up().await;
                match lasting.in_turn(tenant, read(lasting.clone())).await {
                    Ok(found) => return Ok((found, Vec::from_iter(behind(is_current)))),
                    Err(error) => tracing::warn!("cannot read --history-db: {error}"),
                }
            }
            warnings.push(ONLY_RETAINED.into());
        }
        warnings.extend(behind(self.embedded.catch_up().await));
        Ok((self.embedded.in_turn(tenant, read(self.embedded.clone())).await?, warnings))
    }
}

impl Index {
    fn new(database: Database, retention: Option<SignedDuration>) -> Arc<Self> {
        let (is_failing, asked, met, hurry, turns) = Default::default();
        Arc::new(Self { database, retention, is_failing, asked, met, hurry, turns })
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    /// Gives a caller's read the time that it may take.
    pub async fn in_time<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = if self.retention.is_some() { LASTING_TIME } else { EMBEDDED_TIME };
        timeout(limit, read).await.map_err(|_| DatabaseError::TimedOut)?
    }

    /// A tenant searches one thing at a time, so no number of its slow searches keeps another's waiting for long.
    async fn in_turn<T>(&self, tenant: &str, read: impl Future<Output = Result<T>>) -> Result<T> {
        self.in_time(async {
            let _turn = self.turns.lock(tenant.into()).await;
            read.await
        })
        .await
    }

    /// Waits briefly until it has all that the caches have now, and says whether it does.
    async fn catch_up(&self) -> bool {
        let (request, mut met) = (self.asked.fetch_add(1, Ordering::SeqCst) + 1, self.met.subscribe());
        self.hurry.notify_one();
        !self.is_failing() && timeout(CATCH_UP_TIME, met.wait_for(|met| *met >= Some(request))).await.is_ok()
    }
}
