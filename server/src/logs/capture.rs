//! Keeps drivers' logs beyond their pods. Nothing here can change a verdict, or delay a run by more than seconds.
//!
//! An operator may delete a driver the moment it exits, so the leader follows each log into a temporary file
//! while it runs, and uploads that at the end. A drain waits briefly for the file, and never for the upload.
//! Without an archive it follows only such an operator's drivers, and keeps only their last lines.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, future::join_all};
use jiff::Timestamp;
use object_store::path::Path;
use parking_lot::Mutex;
use sparkgate_crds::{Record, Slot};
use sparkgate_proto::State;
use tokio::{
    fs::File,
    io::{AsyncSeekExt, AsyncWrite, AsyncWriteExt},
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Archive, PodLog, Start, pieces,
    tail::{LAST_LINES, Tail},
};
use crate::{clock, cluster::Cluster, name::Name, reconciler::decide::kind_of};

/// The longest that a log holds up a drain or a verdict.
const MAX_DELAY: Duration = Duration::from_secs(2);
const CONCURRENT_UPLOADS: usize = 4;
const RETRY_UPLOAD_FOR: Duration = Duration::from_secs(3600);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Progress {
    Connecting,
    Following,
    /// The pod is no longer needed.
    Copied,
}

struct Capture {
    name: Name,
    progress: watch::Receiver<Progress>,
    /// Set when a drain first waits for it, so that a log which never comes is waited for only once.
    waited_until: Option<Instant>,
    tail: Arc<Mutex<Tail>>,
    task: AbortOnDropHandle<()>,
}

pub struct Keeper {
    cluster: Arc<Cluster>,
    archive: Option<Arc<Archive>>,
    /// By the pod's UID.
    captures: Mutex<HashMap<String, Capture>>,
    uploads: Arc<Semaphore>,
}

impl Keeper {
    pub fn new(cluster: Arc<Cluster>, archive: Option<Arc<Archive>>) -> Self {
        Self { cluster, archive, captures: Mutex::default(), uploads: Arc::new(Semaphore::new(CONCURRENT_UPLOADS)) }
    }

    /// Begins to follow those of the slot's drivers that have started.
    pub fn capture(&self, name: &Name, slot: &Slot) {
        let may_vanish =
            |record: &Record| kind_of(record).is_some_and(|kind| kind.adapter().deletes_finished_drivers());
        let wanted =
            slot.runs.iter().filter(|record| self.archive.is_some() || (!record.run.is_final && may_vanish(record)));
        for (run, driver) in wanted.filter_map(|record| Some((&record.run, record.last_driver.as_ref()?))) {
            if PodLog::find(&self.cluster, name, &driver.uid).is_some_and(|pod| pod.has_log()) {
                self.captures.lock().entry(driver.uid.clone()).or_insert_with(|| {
                    let (report, progress) = watch::channel(Progress::Connecting);
                    let destination = self.archive.clone().map(|archive| (archive.path(run, driver.attempt), archive));
                    let tail = Arc::<Mutex<Tail>>::default();
                    let job = Job {
                        cluster: self.cluster.clone(),
                        name: name.clone(),
                        uid: driver.uid.clone(),
                        report,
                        tail: tail.clone(),
                    };
                    let task = AbortOnDropHandle::new(tokio::spawn(job.run(
                        destination,
                        run.finished_at,
                        self.uploads.clone(),
                    )));
                    Capture { name: name.clone(), progress, waited_until: None, tail, task }
                });
            }
        }
    }

    /// Waits, briefly, until deleting the name's drivers would lose none of their logs.
    pub async fn settle(&self, name: &Name) {
        let pods = self.cluster.pods.last_seen_group(name);
        let waits = pods.iter().filter_map(|pod| {
            let mut captures = self.captures.lock();
            let capture = captures.get_mut(&pod.uid)?;
            let deadline = *capture.waited_until.get_or_insert(Instant::now() + MAX_DELAY);
            let (mut progress, enough) =
                (capture.progress.clone(), if pod.may_run() { Progress::Following } else { Progress::Copied });
            Some(timeout_at(deadline, async move { drop(progress.wait_for(|now| *now >= enough).await) }))
        });
        join_all(waits.collect::<Vec<_>>()).await;
    }

    /// Forgets the captures that are over and whose pods are long gone.
    pub fn sweep(&self) {
        let is_remembered = |uid: &str, name: &Name| {
            // The verdict that needs a departed driver's last lines may not be stored yet.
            PodLog::find(&self.cluster, name, uid).is_some()
                || self.cluster.pods.departed(name).iter().any(|pod| pod.uid == uid)
        };
        self.captures.lock().retain(|uid, capture| !capture.task.is_finished() || is_remembered(uid, &capture.name));
    }

    /// Gives the finished captures a moment to reach the archive before the server exits.
    pub async fn flush(&self, limit: Duration) {
        let mut captures: Vec<Capture> = self.captures.lock().drain().map(|(_, capture)| capture).collect();
        captures.retain(|capture| *capture.progress.borrow() == Progress::Copied);
        let _ = timeout(limit, join_all(captures.into_iter().map(|capture| capture.task))).await;
    }

    /// Adds a failed driver's last lines to the write that records its failure.
    pub async fn add_last_lines(&self, name: &Name, before: &Slot, after: &mut Slot) {
        for record in &mut after.runs {
            let Some(driver) = record.last_driver.as_mut() else { continue };
            let is_news = before.by_id(&record.run.run_id).is_some_and(|old| old.last_driver.as_ref() != Some(driver));
            let failed =
                record.stop.is_none() && driver.outcome.as_ref().is_some_and(|outcome| outcome.state == State::Failed);
            if is_news
                && failed
                && let Ok(Some(lines)) = timeout(MAX_DELAY, self.last_lines(name, &driver.uid)).await
            {
                driver.last_lines = Some(lines);
            }
        }
    }

    async fn last_lines(&self, name: &Name, uid: &str) -> Option<String> {
        if let Some(pod) = PodLog::find(&self.cluster, name, uid).filter(|pod| pod.has_log())
            && let log = (PodLog {
                namespace: &name.namespace,
                pod: &pod,
                follow: false,
                tail_lines: Some(LAST_LINES),
                after: None,
            })
            && let Ok(Some(mut raw)) = log.open(&self.cluster).await
        {
            let mut tail = Tail::default();
            while let Some(bytes) = raw.try_next().await.ok()? {
                tail.push(&bytes);
            }
            return tail.text();
        }
        let (mut progress, tail) =
            self.captures.lock().get(uid).map(|capture| (capture.progress.clone(), capture.tail.clone()))?;
        drop(timeout(MAX_DELAY / 2, progress.wait_for(|now| *now == Progress::Copied)).await);
        tail.lock().text()
    }
}

struct Job {
    cluster: Arc<Cluster>,
    name: Name,
    uid: String,
    report: watch::Sender<Progress>,
    tail: Arc<Mutex<Tail>>,
}

impl Job {
    /// An earlier leader has probably archived a run that was already final, and more of it than is left.
    async fn run(
        self,
        destination: Option<(Path, Arc<Archive>)>,
        finished: Option<Timestamp>,
        uploads: Arc<Semaphore>,
    ) {
        let Some((path, archive)) = destination else {
            // Writing to a sink cannot fail.
            let _ = self.copy(&mut tokio::io::sink(), Some(LAST_LINES)).await;
            return;
        };
        // A new leader finds thousands of these at once, so they take turns. A fresh one may be drained any moment.
        if finished.is_some_and(|end| clock::now().duration_since(end).as_secs() > 60) {
            let _permit = uploads.acquire().await;
            if archive.has(&path).await == Ok(true) {
                return;
            }
        }
        let archived = async {
            let mut file = File::from_std(tempfile::tempfile()?);
            self.copy(&mut file, None).await?;
            upload(&archive, &path, file, finished.is_some(), &uploads).await
        };
        if let Err(error) = archived.await {
            tracing::warn!(name = %self.name, "the log {path} is not archived: {error}");
        }
    }

    /// Follows the log until it is complete or the pod is gone.
    async fn copy(&self, file: &mut (impl AsyncWrite + Unpin), tail_lines: Option<i64>) -> std::io::Result<()> {
        let (mut after, mut backoff) = (None, Duration::from_millis(50));
        while let Some(pod) = PodLog::find(&self.cluster, &self.name, &self.uid) {
            match (PodLog { namespace: &self.name.namespace, pod: &pod, follow: true, tail_lines, after })
                .open(&self.cluster)
                .await
            {
                Ok(None) => break,
                Ok(Some(raw)) => {
                    self.report.send_replace(Progress::Following);
                    let (mut pieces, mut whole) =
                        (pin!(pieces(raw, after.map_or(Start::AfterLines(0), Start::After), true)), true);
                    while let Some(piece) = pieces.next().await {
                        whole = piece.is_ok();
                        if let Ok(piece) = piece {
                            file.write_all(&piece.bytes).await?;
                            self.tail.lock().push(&piece.bytes);
                            (after, backoff) = (Some(piece.end), Duration::from_millis(50));
                        }
                    }
                    // A stream can also end at a rotation, so only one opened after the exit is known to be complete.
                    if whole && !pod.may_run() {
                        break;
                    }
                }
                Err(error) => tracing::debug!(name = %self.name, "cannot follow the driver's log: {error}"),
            }
            sleep(backoff).await;
            backoff = MAX_BACKOFF.min(backoff * 2);
        }
        let has_read = self.report.send_replace(Progress::Copied) == Progress::Following;
        if has_read {
            file.flush().await
        } else {
            Err(std::io::Error::other("the pod went before its log could be read"))
        }
    }
}

async fn upload(
    archive: &Archive,
    path: &Path,
    mut file: File,
    only_if_absent: bool,
    uploads: &Semaphore,
) -> std::io::Result<()> {
    let (began, mut backoff) = (Instant::now(), Duration::from_millis(500));
    loop {
        let written = async {
            let _permit = uploads.acquire().await;
            if only_if_absent && archive.has(path).await.map_err(std::io::Error::other)? {
                return Ok(());
            }
            file.rewind().await?;
            archive.write(path, &mut file).await
        };
        match written.await {
            Err(error) if began.elapsed() < RETRY_UPLOAD_FOR => tracing::warn!("cannot archive {path} yet: {error}"),
            outcome => return outcome,
        }
        sleep(backoff).await;
        backoff = MAX_BACKOFF.min(backoff * 2);
    }
}
