//! Follows one driver's log to its end, and uploads it.

use std::{convert::Infallible, io::ErrorKind, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use object_store::path::Path;
use parking_lot::Mutex;
use sparkgate_core::name::Name;
use tokio::{
    fs::File,
    io::{AsyncSeekExt, AsyncWrite, AsyncWriteExt},
    sync::{Semaphore, watch},
    time::{Instant, sleep},
};

use super::{
    Archive, PodLog, Start, Uploads, pieces,
    tail::{LINES_TO_READ, Tail},
};
use crate::{
    target::Target,
    telemetry::{METRICS, labels},
    time::{backoff::Backoff, clock},
};

const RETRY_UPLOAD_FOR: Duration = Duration::from_secs(3600);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Progress {
    Connecting,
    Following,
    /// The pod is no longer needed.
    Copied,
}

pub struct CaptureTask {
    pub target: Arc<Target>,
    pub uploads: Arc<Uploads>,
    pub copies: Arc<Uploads>,
    pub name: Name,
    pub run_id: String,
    pub uid: String,
    pub report: watch::Sender<Progress>,
    pub tail: Arc<Mutex<Tail>>,
}

impl CaptureTask {
    pub async fn run(
        self,
        destination: Option<(Path, Arc<Archive>)>,
        finished: Option<Timestamp>,
        permits: Arc<Semaphore>,
    ) {
        let Some((path, archive)) = destination else {
            // Writing to a sink cannot fail.
            let _ = self.copy(&mut tokio::io::sink(), Some(LINES_TO_READ)).await;
            return;
        };
        // An earlier leader has probably archived a run that was already final, and more of it than is left.
        // A new leader finds thousands of these at once, so they take turns. A fresh one may be drained any moment.
        if finished.is_some_and(|end| clock::now().duration_since(end).as_secs() > 60) {
            let _permit = permits.acquire().await;
            if archive.has(&path).await.unwrap_or(false) {
                return;
            }
        }
        let archived = async {
            let file = self.spool().await?;
            let _announced = self.uploads.begin(&self.run_id);
            upload(&archive, &path, file, finished.is_some(), &permits).await
        };
        if let Err(error) = archived.await {
            count_failure("lost");
            tracing::warn!(name = %self.name, "the log {path} is not archived: {error}");
        }
    }

    /// Copies the log into a file. If that fails, as on a full disk, it begins again for as long as the pod exists.
    async fn spool(&self) -> std::io::Result<File> {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(5));
        loop {
            let copied = async {
                let mut file = File::from_std(tempfile::tempfile()?);
                let copied = tokio::select! {
                    copied = self.copy(&mut file, None) => copied,
                    never = self.announce_if_behind() => match never {},
                };
                copied.map(|()| file)
            };
            match copied.await {
                Err(error)
                    if self.target.last_seen_pod(&self.name, &self.uid).is_some()
                        && error.kind() != ErrorKind::Other =>
                {
                    count_failure("spool");
                    tracing::warn!(name = %self.name, "cannot keep the driver's log under TMPDIR yet: {error}");
                }
                outcome => return outcome,
            }
            self.report.send_replace(Progress::Connecting);
            *self.tail.lock() = Tail::default();
            sleep(backoff.pause()).await;
        }
    }

    /// Once the driver has ended, its readers wait for this copy: the node may have only the end of the log.
    async fn announce_if_behind(&self) -> Infallible {
        while self.target.last_seen_pod(&self.name, &self.uid).is_some_and(|pod| pod.may_run()) {
            sleep(LOOK_EVERY).await;
        }
        // A node that is gone serves no log, which readers should be told.
        let _ = self.report.subscribe().wait_for(|now| *now >= Progress::Following).await;
        let _announced = self.copies.begin(&self.run_id);
        std::future::pending().await
    }

    /// Follows the log until it is complete or the pod is gone.
    async fn copy(&self, file: &mut (impl AsyncWrite + Unpin), tail_lines: Option<i64>) -> std::io::Result<()> {
        let (mut after, mut backoff) = (None, Backoff::new(Duration::from_millis(50), MAX_BACKOFF));
        while let Some(pod) = self.target.last_seen_pod(&self.name, &self.uid) {
            match (PodLog { namespace: &self.name.namespace, pod: &pod, follow: true, tail_lines, after })
                .open(&self.target)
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
                            after = Some(piece.end);
                            backoff.reset();
                        }
                    }
                    // A stream can also end at a rotation, so only one opened after the exit is known to be complete.
                    if whole && !pod.may_run() {
                        break;
                    }
                }
                Err(error) => tracing::debug!(name = %self.name, "cannot follow the driver's log: {error}"),
            }
            sleep(backoff.pause()).await;
        }
        let has_read = self.report.send_replace(Progress::Copied) == Progress::Following;
        if has_read {
            file.flush().await
        } else {
            Err(std::io::Error::other("the pod went before its log could be read"))
        }
    }
}

fn count_failure(stage: &str) {
    METRICS.log_failures.get_or_create(&labels([("stage", &stage)])).inc();
}

async fn upload(
    archive: &Archive,
    path: &Path,
    mut file: File,
    only_if_absent: bool,
    permits: &Semaphore,
) -> std::io::Result<()> {
    let (began, mut backoff) = (Instant::now(), Backoff::new(Duration::from_millis(500), MAX_BACKOFF));
    loop {
        let written = async {
            let _permit = permits.acquire().await;
            if only_if_absent && archive.has(path).await? {
                return Ok(());
            }
            file.rewind().await?;
            archive.write(path, &mut file).await
        };
        match written.await {
            Err(error) if began.elapsed() < RETRY_UPLOAD_FOR => {
                count_failure("upload");
                tracing::warn!("cannot archive {path} yet: {error}");
            }
            outcome => return outcome,
        }
        sleep(backoff.pause()).await;
    }
}
