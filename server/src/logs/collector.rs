//! Keeps drivers' logs beyond their pods. Nothing here can change a verdict, or delay a run by more than seconds.
//!
//! An operator may delete a driver the moment it exits, so the leader follows each log into a temporary file
//! while it runs, and uploads that at the end. A drain waits briefly for the file, and never for the upload.
//! Without an archive it follows only such an operator's drivers, and keeps only their last lines.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{TryStreamExt, future::join_all};
use parking_lot::Mutex;
use sparkgate_core::{
    adapter::kind_of,
    cause::{Cause, Source},
    decide::is_own_failure,
    name::Name,
    run::{Run, State},
    slot::Slot,
};
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Archive, PodLog, Uploads,
    capture::{CaptureTask, Progress},
    tail::{LAST_LINES, LINES_TO_READ, Tail},
};
use crate::target::Target;

/// The longest that a log holds up a drain or a verdict.
const MAX_DELAY: Duration = Duration::from_secs(2);
const CONCURRENT_UPLOADS: usize = 4;

struct Capture {
    target: Arc<Target>,
    name: Name,
    progress: watch::Receiver<Progress>,
    /// Set when a drain first waits for it, so that a log which never comes is waited for only once.
    waited_until: Option<Instant>,
    tail: Arc<Mutex<Tail>>,
    task: AbortOnDropHandle<()>,
}

pub struct Collector {
    archive: Option<Arc<Archive>>,
    /// By the pod's UID.
    captures: Mutex<HashMap<String, Capture>>,
    uploads: Arc<Uploads>,
    copies: Arc<Uploads>,
    upload_permits: Arc<Semaphore>,
}

impl Collector {
    pub fn new(archive: Option<Arc<Archive>>, uploads: Arc<Uploads>, copies: Arc<Uploads>) -> Self {
        let upload_permits = Arc::new(Semaphore::new(CONCURRENT_UPLOADS));
        Self { archive, captures: Mutex::default(), uploads, copies, upload_permits }
    }

    /// Begins to follow those of the slot's drivers that have started.
    pub fn capture(&self, target: &Arc<Target>, name: &Name, slot: &Slot) {
        let may_vanish = |run: &Run| kind_of(run).is_some_and(|kind| kind.adapter().deletes_finished_drivers());
        let wanted = slot.runs.iter().filter(|run| self.archive.is_some() || (!run.is_final() && may_vanish(run)));
        for (run, driver) in wanted.filter_map(|run| Some((run, run.attempt.last_driver.as_ref()?))) {
            if target.last_seen_pod(name, &driver.uid).is_some_and(|pod| pod.has_log()) {
                self.captures.lock().entry(driver.uid.clone()).or_insert_with(|| {
                    let (report, progress) = watch::channel(Progress::Connecting);
                    let destination = self
                        .archive
                        .clone()
                        .map(|archive| (archive.path(run, run.number_of(driver.execution)), archive));
                    let tail = Arc::<Mutex<Tail>>::default();
                    let capture = CaptureTask {
                        target: target.clone(),
                        uploads: self.uploads.clone(),
                        copies: self.copies.clone(),
                        name: name.clone(),
                        run_id: run.id.clone(),
                        uid: driver.uid.clone(),
                        report,
                        tail: tail.clone(),
                    };
                    let task = AbortOnDropHandle::new(tokio::spawn(capture.run(
                        destination,
                        run.finished_at,
                        self.upload_permits.clone(),
                    )));
                    Capture { target: target.clone(), name: name.clone(), progress, waited_until: None, tail, task }
                });
            }
        }
    }

    /// Waits, briefly, until deleting the name's drivers would lose none of their logs.
    pub async fn settle(&self, target: &Target, name: &Name) {
        let pods = target.last_seen_pods(name);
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
    pub fn sweep(&self, followed: &[Arc<Target>]) {
        let is_remembered = |uid: &str, Capture { target, name, .. }: &Capture| {
            // The verdict that needs a departed driver's last lines may not be stored yet.
            target.last_seen_pod(name, uid).is_some() || target.departed_drivers(name).iter().any(|pod| pod.uid == uid)
        };
        let is_wanted = |uid: &str, capture: &Capture| !capture.task.is_finished() || is_remembered(uid, capture);
        // The caches of a cluster that is no longer followed never change.
        let is_followed = |capture: &Capture| followed.iter().any(|target| Arc::ptr_eq(target, &capture.target));
        let is_uploading =
            |capture: &Capture| !capture.task.is_finished() && *capture.progress.borrow() == Progress::Copied;
        self.captures
            .lock()
            .retain(|uid, capture| is_uploading(capture) || (is_followed(capture) && is_wanted(uid, capture)));
    }

    /// Gives the finished captures a moment to reach the archive before the server exits.
    pub async fn flush(&self, limit: Duration) {
        let mut captures: Vec<Capture> = self.captures.lock().drain().map(|(_, capture)| capture).collect();
        captures.retain(|capture| *capture.progress.borrow() == Progress::Copied);
        let _ = timeout(limit, join_all(captures.into_iter().map(|capture| capture.task))).await;
    }

    /// Adds a failed driver's last lines, and the cause, to the write that records its failure.
    pub async fn explain_failures(&self, target: &Target, name: &Name, before: &Slot, after: &mut Slot) {
        for run in &mut after.runs {
            let Some(driver) = run.attempt.last_driver.as_mut() else { continue };
            let is_news = before.by_id(&run.id).is_some_and(|old| old.attempt.last_driver.as_ref() != Some(driver));
            let Some(end) = driver.outcome.as_ref().filter(|end| is_news && end.state == State::Failed) else {
                continue;
            };
            let mut pods = target.last_seen_pods(name).into_iter().chain(target.departed_drivers(name));
            let own_failure = pods.find(|pod| pod.uid == driver.uid).filter(|pod| is_own_failure(pod, end));
            if run.stop.is_some() && own_failure.is_none() {
                continue;
            }
            let (lines, summary) = self.read_tail_in_time(target, name, &driver.uid).await.unwrap_or_default();
            let logged = summary.map(|summary| Cause { summary, source: Source::Log });
            driver.cause = own_failure.and_then(|pod| pod.stated_cause.as_deref().cloned().or(logged));
            driver.last_lines = lines.or(driver.last_lines.take());
        }
    }

    /// If the long read is slow, a short one beside it saves at least the last lines.
    async fn read_tail_in_time(
        &self,
        target: &Target,
        name: &Name,
        uid: &str,
    ) -> Option<(Option<String>, Option<String>)> {
        let mut short = None;
        let read_short = async {
            sleep(MAX_DELAY / 8).await;
            short = self.read_tail(target, name, uid, LAST_LINES as i64).await;
            sleep(MAX_DELAY).await;
        };
        let long = tokio::select! {
            long = timeout(MAX_DELAY, self.read_tail(target, name, uid, LINES_TO_READ)) => long.ok().flatten(),
            () = read_short => None,
        };
        long.or(short)
    }

    /// As [`Tail::finish`].
    async fn read_tail(
        &self,
        target: &Target,
        name: &Name,
        uid: &str,
        lines: i64,
    ) -> Option<(Option<String>, Option<String>)> {
        if let Some(pod) = target.last_seen_pod(name, uid).filter(|pod| pod.has_log())
            && let log =
                (PodLog { namespace: &name.namespace, pod: &pod, follow: false, tail_lines: Some(lines), after: None })
            && let Ok(Some(mut raw)) = log.open(target).await
        {
            let mut tail = Tail::default();
            while let Some(bytes) = raw.try_next().await.ok()? {
                tail.push(&bytes);
            }
            return Some(tail.finish());
        }
        let (mut progress, tail) =
            self.captures.lock().get(uid).map(|capture| (capture.progress.clone(), capture.tail.clone()))?;
        drop(timeout(MAX_DELAY / 2, progress.wait_for(|now| *now == Progress::Copied)).await);
        Some(tail.lock().finish())
    }
}
