//! The calls on one run: its heartbeat, its manifest, and a rerun of it.

use std::time::Duration;

use reqwest::Method;
use sparkgate_proto::{RerunParams, Run, RunManifest, RunResult};
use tokio::time::{Instant, sleep_until, timeout};

use crate::{Application, Error};

/// So that two beats can be lost.
const BEATS_PER_PERIOD: u32 = 3;

impl Application {
    /// Says that the run's caller is still there.
    pub async fn heartbeat(&self, run_id: &str) -> Result<Run, Error> {
        self.client.call(|| self.request(Method::POST, &["runs", run_id, "heartbeat"], &())).await
    }

    /// Sends the run's heartbeats until it has ended, through any outage. `refused` is told of each beat that the
    /// gateway refuses. A run that needs none returns at once.
    pub async fn keep_heartbeat(&self, run: &Run, refused: impl Fn(&Error)) {
        let Some(period) = run.heartbeat_seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs())) else {
            return;
        };
        let pause = period / BEATS_PER_PERIOD;
        loop {
            let next = Instant::now() + pause;
            // A replica that hangs must not use up the period.
            match timeout(pause, self.heartbeat(&run.run_id)).await {
                Ok(Ok(run)) if run.is_final => return,
                Ok(Err(error @ Error::Refused(_))) => refused(&error),
                _ => {}
            }
            sleep_until(next).await;
        }
    }

    pub async fn manifest(&self, run_id: &str) -> Result<RunManifest, Error> {
        self.client.call(|| self.request(Method::GET, &["runs", run_id, "manifest"], &())).await
    }

    /// Starts a new run, under this key, with an earlier one's manifest and options.
    pub async fn rerun(&self, run_id: &str, key: &str, params: &RerunParams) -> Result<RunResult, Error> {
        let request = || self.request(Method::POST, &["runs", run_id, "rerun"], params);
        self.client.call(|| request().header("idempotency-key", key)).await
    }
}
