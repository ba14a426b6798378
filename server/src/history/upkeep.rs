//! An index's work that nobody waits for: copying manifests, ending the retention of runs, and statistics.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::SignedDuration;
use sparkgate_core::{name::Name, slot::RunRef};
use tokio::time::{Instant, sleep};

use super::{
    Grant, Index,
    database::Result,
    search::within,
    sql::Sql,
    write::{self, BATCH, NEVER},
};
use crate::{
    kubernetes::budget::{Class, Work},
    store::{Store, lease::Lease},
    time::{backoff::Backoff, clock},
};

const COPY_EVERY: Duration = Duration::from_secs(2);
/// After this many manifests of a namespace that cannot be read, the others wait for the next round too.
const MAX_FAILURES: usize = 3;
const TIDY_EVERY: Duration = Duration::from_secs(60);
/// A process that has not written for this long is taken to have ended. If it has not, it only writes all runs again.
const WRITER_SILENCE: SignedDuration = SignedDuration::from_hours(24);

pub struct Upkeep {
    pub index: Arc<Index>,
    pub store: Arc<Store>,
    pub lease: Arc<Lease>,
}

impl Upkeep {
    pub async fn run(self) {
        let _ = self.index.met.subscribe().wait_for(Option::is_some).await;
        let (mut next_tidying, mut backoff) = (Instant::now(), Backoff::new(COPY_EVERY, TIDY_EVERY));
        loop {
            // The indexer reports a database that is down.
            if !self.index.is_failing() && Instant::now() >= next_tidying {
                next_tidying = Instant::now() + TIDY_EVERY;
                self.tidy().await.unwrap_or_else(|error| tracing::warn!("cannot tidy the history: {error}"));
            }
            // One replica is enough to ask the API server for each.
            let copies = self.index.retention.is_some() && self.lease.is_leader() && !self.index.is_failing();
            if !copies || self.copy_manifests().await.is_ok_and(|has_all| has_all) {
                backoff.reset();
            }
            sleep(backoff.pause()).await;
        }
    }

    async fn tidy(&self) -> Result<()> {
        self.index.database.gather_statistics().await?;
        let Some(retention) = self.index.retention else { return Ok(()) };
        self.delete_expired(retention).await
    }

    /// Gateways that serve other namespaces may share the database.
    fn served(&self) -> Sql {
        let grants = self.store.scopes().map(|scope| Grant { scope: scope.into(), hidden: Vec::new() });
        Sql::new("(").and(within(&Vec::from_iter(grants))).then(")")
    }

    /// Fetches the manifests that had left their slots before the indexer saw them there. Returns whether it got all.
    async fn copy_manifests(&self) -> Result<bool> {
        let (mut after, mut failures) = (String::new(), HashMap::<String, usize>::new());
        loop {
            let wanted = Sql::new("SELECT m.id, r.namespace, r.name FROM sparkgate_manifests m")
                .then(" JOIN sparkgate_runs r ON r.id = m.id WHERE m.packed IS NULL AND ")
                .and(self.served())
                .with(" AND m.id > ", &*after)
                .with(" ORDER BY m.id LIMIT ", BATCH as i64);
            let wanted: Vec<(String, String, String)> = self.index.database.writer().await?.all(wanted).await?;
            let Some((last, ..)) = wanted.last() else { return Ok(failures.is_empty()) };
            after = last.clone();
            for (id, namespace, name) in wanted {
                if failures.get(&namespace) >= Some(&MAX_FAILURES) {
                    continue;
                }
                let name = Name { namespace, name };
                let packed = match Work::new(Class::Start).run(self.store.read_manifest(&name, &id)).await {
                    Ok(packed) => packed.unwrap_or_default(),
                    // Unreadable is not absent, so a later round tries again.
                    Err(_) => {
                        *failures.entry(name.namespace).or_default() += 1;
                        continue;
                    }
                };
                let update = Sql::default().with("UPDATE sparkgate_manifests SET packed = ", &*packed);
                self.index
                    .database
                    .writer()
                    .await?
                    .execute(update.with(" WHERE packed IS NULL AND id = ", &*id))
                    .await?;
            }
        }
    }

    /// A run that has no verdict, and that Kubernetes no longer has, expires by its acceptance.
    async fn delete_expired(&self, retention: SignedDuration) -> Result<()> {
        let (cutoff, mut after) = ((clock::now() - retention).as_microsecond(), i64::MIN);
        let mut session = self.index.database.writer().await?;
        let silent = (clock::now() - WRITER_SILENCE).as_microsecond();
        session.execute(Sql::default().with("DELETE FROM sparkgate_writers WHERE wrote_at < ", silent)).await?;
        loop {
            let old = Sql::new("SELECT r.accepted_at, r.id, r.namespace, r.name FROM sparkgate_runs r WHERE ")
                .and(self.served())
                .with(" AND r.accepted_at > ", after)
                .with(" AND r.accepted_at < ", cutoff)
                .with(" AND (r.ends_at < ", cutoff)
                .with(" OR r.ends_at = ", NEVER)
                .with(") ORDER BY r.accepted_at LIMIT ", BATCH as i64);
            let old: Vec<(i64, String, String, String)> = session.all(old).await?;
            let Some((last, ..)) = old.last() else { return Ok(()) };
            after = *last;
            let expired = old.into_iter().filter_map(|(_, id, namespace, name)| {
                let is_known = self.store.runs_fault(&namespace).is_none();
                let cached = self.store.last_seen_run(&Name { namespace, name }, &RunRef::Id(id.clone()));
                (is_known && cached.is_none()).then_some(id)
            });
            let expired = Vec::from_iter(expired);
            session.begin().await?;
            write::delete(&mut session, &expired).await?;
            session.commit().await?;
        }
    }
}
