//! Reads a run's log from the pod while it exists, then from the archive, then from a failed run's last lines.

use std::{io, pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use sparkgate_core::{
    name::Name,
    observed::{Pod, Role},
    run::{EndedAttempt, Run, SeenDriver},
    site::Site,
    slot::RunRef,
};
use sparkgate_proto::{ErrorReason, LogChunk, LogsParams, Problem};
use sparkgate_text::quoted;
use tokio::time::{sleep, timeout};

use super::{Service, problems::unavailable};
use crate::{
    logs::{Cursor, PodLog, Position, Raw, Start, pieces},
    target::Target,
    time::clock,
};

/// How often a reader that waits looks at the caches.
const POLL: Duration = Duration::from_millis(250);
/// How long a log may take from its pod's deletion to the archive.
const UPLOAD_SECONDS: u64 = 5;
const NOT_ARCHIVED_YET: &str = "the log has not reached the archive yet";

pub struct Chunk {
    pub bytes: Vec<u8>,
    cursor: Cursor,
}

impl From<Chunk> for LogChunk {
    fn from(chunk: Chunk) -> Self {
        Self { cursor: chunk.cursor.to_string(), text: String::from_utf8_lossy(&chunk.bytes).into() }
    }
}

/// One caller's way through a run's log.
pub struct Reader {
    service: Arc<Service>,
    name: Name,
    run: Run,
    params: LogsParams,
    /// The number of the attempt being read. An executor has only one.
    execution: i32,
    /// The caller has asked for this attempt alone.
    is_one_attempt: bool,
    after: Option<Position>,
    /// It has read some of this attempt's log.
    is_under_way: bool,
}

enum Source {
    /// The log, where to start in it, and whether nothing more can be added to it.
    Open(Raw, Start, bool),
    NotYet,
    Gone,
}

/// The number of the last attempt that has had a driver, or 0.
fn last_execution(run: &Run) -> i32 {
    let earlier = || run.recovery.earlier.iter().rfind(|attempt| attempt.had_driver).map_or(0, |it| it.number);
    run.attempt.last_driver.as_ref().map_or_else(earlier, |driver| run.number_of(driver.execution))
}

impl Reader {
    pub async fn start(
        service: Arc<Service>,
        name: Name,
        run: Run,
        params: LogsParams,
        attempt: Option<i32>,
        cursor: Option<Cursor>,
    ) -> Result<impl Stream<Item = Result<Chunk, Problem>>, Problem> {
        let first = attempt.unwrap_or(last_execution(&run).max(1));
        let (execution, after) = cursor.map_or((first, None), |cursor| (cursor.execution, Some(cursor.position)));
        let mut reader = Self {
            service,
            name,
            run,
            params,
            execution,
            is_one_attempt: attempt.is_some(),
            after,
            is_under_way: false,
        };
        let mut source = reader.open().await?;
        if matches!(source, Source::Gone) && !reader.may_go_on() {
            return Err(reader.gone());
        }
        Ok(async_stream::try_stream! {
            let mut ended_cleanly = false;
            loop {
                let complete = match source {
                    Source::Open(raw, start, complete) => {
                        let mut pieces = pin!(pieces(raw, start, false));
                        (ended_cleanly, reader.is_under_way) = (true, true);
                        while let Some(piece) = pieces.next().await {
                            match piece {
                                Ok(piece) => {
                                    reader.after = Some(piece.end);
                                    yield reader.chunk(piece.bytes, reader.execution, piece.end);
                                }
                                Err(_) if reader.params.follow => ended_cleanly = false,
                                Err(cause) => Err(unavailable(cause))?,
                            }
                        }
                        complete && ended_cleanly
                    }
                    Source::Gone if ended_cleanly => true,
                    Source::Gone if reader.may_go_on() => {
                        let notice = match reader.never_had_driver() {
                            true => format!("[sparkgate] attempt {} had no driver\n", reader.execution),
                            false => format!("[sparkgate] any further lines of attempt {} are gone with its pod\n", reader.execution),
                        };
                        yield reader.chunk(notice.into(), reader.execution.saturating_add(1), Position::default());
                        true
                    }
                    Source::Gone => Err(reader.gone())?,
                    Source::NotYet => false,
                };
                if !(reader.params.follow || complete) || !reader.advance(complete).await? {
                    return;
                }
                ended_cleanly &= !complete;
                source = reader.open().await?;
            }
        })
    }

    /// The cluster of the run's last attempt. An earlier attempt's pods were gone before that began.
    fn target(&self) -> Arc<Target> {
        self.service.clusters.target(self.run.site().unwrap_or(&Site::default()))
    }

    fn has_ended_lately(&self) -> bool {
        self.run.finished_at.is_none_or(|end| clock::now().duration_since(end).as_secs() < 60)
    }

    fn driver(&self) -> Option<&SeenDriver> {
        self.run.attempt.last_driver.as_ref().filter(|driver| self.run.number_of(driver.execution) == self.execution)
    }

    fn earlier_attempt(&self) -> Option<&EndedAttempt> {
        self.run.recovery.earlier.iter().find(|attempt| attempt.number == self.execution)
    }

    fn never_had_driver(&self) -> bool {
        self.earlier_attempt().map_or(self.execution > self.last_execution(), |attempt| !attempt.had_driver)
    }

    fn last_execution(&self) -> i32 {
        last_execution(&self.run)
    }

    fn chunk(&self, bytes: Vec<u8>, execution: i32, position: Position) -> Chunk {
        Chunk { bytes, cursor: Cursor { run_id: self.run.id.clone(), execution, position } }
    }

    /// Whether the log of a later attempt exists, or is worth waiting for.
    fn may_go_on(&self) -> bool {
        self.params.executor.is_none()
            && !self.is_one_attempt
            && (self.execution < self.last_execution() || (self.params.follow && !self.run.is_final()))
    }

    fn gone(&self) -> Problem {
        let what = match &self.params.executor {
            Some(id) => {
                format!("there is no pod of executor {}, and executors' logs are not archived", quoted(id))
            }
            None if self.last_execution() == 0 => "the run has never had a driver".into(),
            None if self.never_had_driver() => format!("attempt {} has never had a driver", self.execution),
            None => "the driver's pod is gone, and no archive has its log".into(),
        };
        ErrorReason::LogsGone.because(what).about_run(&self.run.id)
    }

    async fn refresh(&mut self) -> Result<(), Problem> {
        self.run = self.service.find_run(&self.name, &RunRef::Id(self.run.id.clone())).await?;
        Ok(())
    }

    /// Waits until there may be more to read, and moves on from a complete log to the next attempt's.
    /// Returns false at the end of them all.
    async fn advance(&mut self, complete: bool) -> Result<bool, Problem> {
        let mut changes = self.service.changes.subscribe(&self.name);
        if !complete {
            let _ = timeout(POLL, changes.changed()).await;
            return self.refresh().await.map(|()| true);
        }
        loop {
            self.refresh().await?;
            if self.execution < self.last_execution() || !self.may_go_on() {
                (self.after, self.params.tail_lines, self.is_under_way) = (None, None, false);
                let more = self.may_go_on();
                self.execution = self.execution.saturating_add(1);
                return Ok(more);
            }
            changes.changed().await;
        }
    }

    fn pod(&self) -> Option<Arc<Pod>> {
        let pods = self.target().last_seen_pods(&self.name).into_iter();
        let driver = self.driver();
        let is_wanted = |pod: &Arc<Pod>| match &self.params.executor {
            Some(id) => {
                pod.role == Role::Executor
                    && pod.executor_id.as_ref() == Some(id)
                    && pod.run_id.as_ref() == Some(&self.run.id)
                    && (!self.is_one_attempt || self.run.number_of(0) < self.execution)
            }
            None => driver.is_some_and(|driver| driver.uid == pod.uid),
        };
        pods.filter(is_wanted).max_by_key(|pod| pod.created)
    }

    async fn open(&self) -> Result<Source, Problem> {
        let (target, run, LogsParams { follow, tail_lines, .. }) = (&self.target(), &self.run, &self.params);
        match self.pod() {
            Some(pod) if pod.has_log() => {
                // The node may have rotated away what the archive has.
                if !pod.may_run() && !self.is_under_way {
                    match self.archived(true).await {
                        Ok(Some(whole)) => return Ok(whole),
                        Ok(None) if self.is_being_copied() => return Err(unavailable(NOT_ARCHIVED_YET)),
                        _ => {}
                    }
                }
                let log = PodLog {
                    namespace: &run.name.namespace,
                    pod: &pod,
                    follow: *follow,
                    tail_lines: *tail_lines,
                    after: self.after,
                };
                match log.open(target).await {
                    Ok(Some(raw)) => {
                        return Ok(Source::Open(
                            raw,
                            self.after.map_or(Start::AfterLines(0), Start::After),
                            !pod.may_run(),
                        ));
                    }
                    Ok(None) => {}
                    // A node that is gone serves no logs, though its finished pods may stay.
                    Err(error) if pod.may_run() => return Err(unavailable(error)),
                    Err(error) => return self.kept(false).await?.ok_or_else(|| unavailable(error)),
                }
            }
            Some(pod) if pod.may_run() && !run.is_final() => return Ok(Source::NotYet),
            Some(_) => return Ok(Source::Gone),
            None if self.params.executor.is_some() && self.is_one_attempt && self.earlier_attempt().is_some() => {}
            None if self.params.executor.is_some() && *follow && self.after.is_none() && !run.is_final() => {
                return Ok(Source::NotYet);
            }
            None if self.params.executor.is_none() && self.never_had_driver() => {
                return Ok(if run.is_final() || self.earlier_attempt().is_some() {
                    Source::Gone
                } else {
                    Source::NotYet
                });
            }
            None => {}
        }
        // A finished run whose name has left the cluster has no pod there.
        let is_there = |site: &Site| {
            site.is_home() || self.service.store.last_seen_slot(&self.name).is_none_or(|slot| slot.value.site.is(site))
        };
        let fault = target.pods_fault(&run.name.namespace).filter(|_| run.site().is_some_and(is_there));
        match (self.kept(true).await?, fault) {
            (Some(source), _) => Ok(source),
            (None, Some(fault)) => Err(unavailable(fault)),
            (None, None) => Ok(Source::Gone),
        }
    }

    fn is_being_copied(&self) -> bool {
        let (Service { lease, health, .. }, id) = (&*self.service, &self.run.id);
        self.params.executor.is_none() && self.has_ended_lately() && (lease.is_copying(id) || health.copies.has(id))
    }

    /// A driver's log in the archive. `patient` allows for an upload that is under way.
    async fn archived(&self, patient: bool) -> io::Result<Option<Source>> {
        let Some(archive) = self.service.archive.as_ref().filter(|_| self.params.executor.is_none()) else {
            return Ok(None);
        };
        let path = archive.path(&self.run, self.execution);
        let lately =
            self.has_ended_lately() || (self.pod().is_none() && !self.target().departed_drivers(&self.name).is_empty());
        let tries = if patient && lately { UPLOAD_SECONDS * 1000 / POLL.as_millis() as u64 } else { 0 };
        for tried in 0..=tries {
            sleep(POLL * u32::from(tried > 0)).await;
            if let Some(found) = self.stored(|| archive.read(&path)).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// What is left of a driver's log without its pod.
    async fn kept(&self, patient: bool) -> Result<Option<Source>, Problem> {
        let fault = match self.archived(patient).await {
            Ok(None) if self.params.executor.is_none() => {
                let is_uploading =
                    self.service.lease.is_uploading(&self.run.id) || self.service.health.uploads.has(&self.run.id);
                is_uploading.then(|| io::Error::other(NOT_ARCHIVED_YET))
            }
            Ok(found) => return Ok(found),
            Err(cause) => Some(cause),
        };
        let lines = self.driver().map(|it| &it.last_lines).or(self.earlier_attempt().map(|it| &it.last_lines));
        let lines = lines.cloned().flatten().filter(|_| self.params.executor.is_none());
        // The last lines must reach back to the cursor, or they would leave a gap.
        let begin = |lines: &String| lines.split(' ').next()?.parse::<jiff::Timestamp>().ok();
        let is_mid_log = |position: &Position| *position != Position::default();
        let lines = lines.filter(|lines| {
            self.after.filter(is_mid_log).is_none_or(|after| begin(lines).is_some_and(|begin| begin <= after.time))
        });
        let once = |lines: String| stream::iter([Ok(lines.into())]).boxed();
        match (self.stored(|| std::future::ready(Ok(lines.clone().map(once)))).await.map_err(unavailable)?, fault) {
            (None, Some(cause)) => Err(unavailable(cause)),
            (found, _) => Ok(found),
        }
    }

    /// A finished log. For its tail it is read twice, first to count its lines, so that none has to be held.
    async fn stored<F: Future<Output = io::Result<Option<Raw>>>>(
        &self,
        read: impl Fn() -> F,
    ) -> io::Result<Option<Source>> {
        let start = match (self.after, self.params.tail_lines) {
            (Some(position), _) => Start::After(position),
            (None, None) => Start::AfterLines(0),
            (None, Some(tail)) => {
                let Some(mut raw) = read().await? else { return Ok(None) };
                let (mut breaks, mut unfinished) = (0, false);
                while let Some(bytes) = raw.try_next().await? {
                    breaks += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
                    unfinished = bytes.last().map_or(unfinished, |last| *last != b'\n');
                }
                Start::AfterLines((breaks + u64::from(unfinished)).saturating_sub(tail as u64))
            }
        };
        Ok(read().await?.map(|raw| Source::Open(raw, start, true)))
    }
}
