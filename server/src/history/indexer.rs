//! Keeps an index in step with the caches of slots and SparkRuns.
//!
//! It queues names and no runs, so a database that is down costs no memory, and gets each run's latest state when it returns.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use sparkgate_core::{name::Name, run::Run};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    History, Index,
    database::{Result, Session},
    sql::Sql,
    upkeep::Upkeep,
    write::{self, BATCH, final_version, version},
};
use crate::{
    health::Health,
    store::{PackedRun, lease::Lease},
    time::{backoff::Backoff, clock},
};

/// Changes within this time are written together, unless a caller waits for them.
const GATHER: Duration = Duration::from_millis(250);
/// How often the database is checked while nothing changes. A run that has left the caches is forgotten after as long,
/// since one on its way from its slot to its SparkRun is in neither for a moment.
const CHECK_EVERY: Duration = Duration::from_secs(5);

impl History {
    /// Starts the writing of each index, as tasks of the set.
    pub fn start(&self, health: &Arc<Health>, lease: &Arc<Lease>, tasks: &mut JoinSet<()>) {
        for index in [&self.embedded].into_iter().chain(&self.lasting) {
            tasks.spawn(Indexer::new(index.clone(), health.clone()).run());
            tasks.spawn(Upkeep { index: index.clone(), store: health.store.clone(), lease: lease.clone() }.run());
        }
    }
}

struct Indexer {
    index: Arc<Index>,
    health: Arc<Health>,
    /// This process's row in `sparkgate_writers`, and the time that it last committed there.
    id: String,
    wrote_at: i64,
    due: BTreeSet<Name>,
    /// The version of each run that the database is known to have.
    written: HashMap<Name, HashMap<Arc<str>, i64>>,
    /// Names that have a written run which the caches lack.
    leaving: BTreeSet<Name>,
    /// Those that already had one at the last check.
    left: BTreeSet<Name>,
}

/// Some of the runs that the database is behind with.
#[derive(Default)]
struct Batch {
    runs: Vec<Run>,
    /// What to add to `written` once they are stored.
    versions: Vec<(Name, Arc<str>, i64)>,
    /// The due names that have no other such runs.
    finished: Vec<Name>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Slot(&'a Run),
    SparkRun(&'a PackedRun),
}

impl Source<'_> {
    /// The run and its id, whose memory a retired run shares with the cache.
    fn take(self) -> (Arc<str>, Run) {
        match self {
            Self::Slot(run) => (run.id.as_str().into(), Run { manifest: None, ..run.clone() }),
            Self::SparkRun(retired) => (retired.id.clone(), retired.run()),
        }
    }
}

impl Indexer {
    fn new(index: Arc<Index>, health: Arc<Health>) -> Self {
        let (due, written, leaving, left) = Default::default();
        Self { index, health, id: uuid::Uuid::new_v4().to_string(), wrote_at: 0, due, written, leaving, left }
    }

    async fn run(mut self) {
        self.health.until_synced().await;
        let (backlog, index) = (self.health.changes.follow_all(), self.index.clone());
        let mut backoff = Backoff::new(Duration::from_millis(250), CHECK_EVERY);
        let (mut next_check, mut is_migrated) = (Instant::now(), false);
        loop {
            let asked = index.asked.load(Ordering::SeqCst);
            self.due.extend(backlog.take_now());
            let is_check = !is_migrated || Instant::now() >= next_check;
            if let Err(error) = self.round(is_migrated, is_check).await {
                if !index.is_failing.swap(true, Ordering::Relaxed) {
                    tracing::warn!("cannot write to {}, and will keep trying: {error}", self.title());
                }
                is_migrated = false;
                sleep(backoff.pause()).await;
                continue;
            }
            if index.is_failing.swap(false, Ordering::Relaxed) {
                tracing::info!("{} works again, and has every retained run", self.title());
            }
            index.met.send_replace(Some(asked));
            backoff.reset();
            (is_migrated, next_check) = (true, if is_check { Instant::now() + CHECK_EVERY } else { next_check });
            tokio::select! {
                () = index.hurry.notified() => {}
                () = sleep_until(next_check) => {}
                names = backlog.take() => {
                    self.due.extend(names);
                    let _ = timeout(GATHER, index.hurry.notified()).await;
                }
            }
        }
    }

    fn title(&self) -> &'static str {
        if self.index.retention.is_some() { "--history-db" } else { "the embedded history" }
    }

    async fn round(&mut self, is_migrated: bool, is_check: bool) -> Result<()> {
        if !is_migrated {
            self.index.database.migrate().await?;
        }
        if is_check {
            let (mut session, now) = self.begin().await?;
            self.commit(&mut session, now).await?;
            drop(session);
            self.forget_what_has_left().await?;
        }
        while !self.due.is_empty() {
            let Batch { runs, versions, finished } = self.next_batch();
            if !runs.is_empty() {
                let (mut session, now) = self.begin().await?;
                write::put(&mut session, &runs, self.index.retention.is_some()).await?;
                if self.commit(&mut session, now).await? {
                    continue;
                }
            }
            for (name, id, version) in versions {
                self.written.entry(name).or_default().insert(id, version);
            }
            for name in &finished {
                self.due.remove(name);
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn begin(&self) -> Result<(Session, i64)> {
        let mut session = self.index.database.writer().await?;
        session.begin().await?;
        Ok((session, clock::now().as_microsecond().max(self.wrote_at + 1)))
    }

    /// Returns true if the database lacked this process's last write: it is new, or has been restored or emptied. Every
    /// run is then due.
    async fn commit(&mut self, session: &mut Session, now: i64) -> Result<bool> {
        let update = Sql::default().with("UPDATE sparkgate_writers SET wrote_at = ", now);
        let update = update.with(" WHERE id = ", &*self.id).with(" AND wrote_at >= ", self.wrote_at);
        let starts_over = session.execute(update).await? == 0;
        if starts_over {
            self.written.clear();
            self.due.extend(self.health.store.last_seen_names_with_runs());
            let insert = Sql::new("INSERT INTO sparkgate_writers (id, wrote_at)");
            let insert = insert.with_rows([[self.id.as_str().into(), now.into()]]);
            session.execute(insert.then(" ON CONFLICT (id) DO UPDATE SET wrote_at = excluded.wrote_at")).await?;
        }
        session.commit().await?;
        self.wrote_at = now;
        Ok(starts_over)
    }

    fn next_batch(&mut self) -> Batch {
        let Batch { mut runs, mut versions, mut finished } = Batch::default();
        for name in self.due.iter().take(BATCH) {
            let (cached, written) = (self.health.store.last_seen_runs_of(name), self.written.get(name));
            let present = cached.ids();
            if written.is_some_and(|written| written.keys().any(|id| !present.contains(&**id))) {
                self.leaving.insert(name.clone());
            }
            // A run can be in its slot and in several SparkRuns at once. The latest of these counts.
            let in_slot = cached.in_slot().map(|run| (&*run.id, version(run), Source::Slot(run)));
            let retired = cached.retired.iter().map(|run| {
                (&*run.id, final_version(run.finished_at.unwrap_or(run.accepted_at)), Source::SparkRun(run))
            });
            let mut latest = HashMap::new();
            for (id, version, source) in retired.chain(in_slot) {
                let known = latest.entry(id).or_insert((version, source));
                *known = std::cmp::max_by_key(*known, (version, source), |it| it.0);
            }
            latest.retain(|id, (version, _)| written.and_then(|written| written.get(*id)) != Some(version));
            let mut news = latest.into_values();
            let room = BATCH - runs.len();
            for (version, source) in news.by_ref().take(room) {
                let (id, run) = source.take();
                versions.push((name.clone(), id, version));
                runs.push(run);
            }
            if news.next().is_some() {
                break;
            }
            finished.push(name.clone());
        }
        Batch { runs, versions, finished }
    }

    /// The embedded index deletes the runs that Kubernetes no longer has. The lasting one only stops tracking them.
    async fn forget_what_has_left(&mut self) -> Result<()> {
        let mut gone = Vec::new();
        for name in &self.left {
            let cached = self.health.store.last_seen_runs_of(name);
            let present = cached.ids();
            let written = self.written.get(name).into_iter().flat_map(HashMap::keys);
            gone.extend(written.filter(|id| !present.contains(&***id)).map(|id| (name.clone(), id.to_string())));
        }
        for runs in gone.chunks(BATCH) {
            if self.index.retention.is_none() {
                let (mut session, now) = self.begin().await?;
                write::delete(&mut session, &Vec::from_iter(runs.iter().map(|(_, id)| id.clone()))).await?;
                self.commit(&mut session, now).await?;
            }
            for (name, id) in runs {
                self.written.get_mut(name).map(|written| written.remove(&**id));
                if self.written.get(name).is_some_and(HashMap::is_empty) {
                    self.written.remove(name);
                }
            }
        }
        self.left = std::mem::take(&mut self.leaving);
        Ok(())
    }
}
