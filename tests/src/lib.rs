//! The harness of the end-to-end suites. Each test gets a namespace, an operator and a gateway of its own,
//! on a real API server that the tests share.

mod across;
pub mod cli;
mod gateway;
pub mod history;
mod job;
mod objects;
mod platform;
mod play;
pub mod rbac;
mod real;
mod remote;
mod setup;
mod webhook;
mod witness;
mod world;

use std::time::Duration;

pub use across::{Across, Findings, Sighting};
pub use gateway::Gateway;
pub use job::Job;
pub use objects::Objects;
pub use play::{Play, exited, running, waiting};
pub use real::Real;
pub use remote::Remote;
pub use setup::{Operator, Setup, own_cluster, shared_cluster};
pub use sparkgate_sandbox::stand_in::DRIVER_CONTAINER as DRIVER;
pub use webhook::DeadWebhook;
pub use witness::Witness;
pub use world::{World, http};

/// Far above anything that a test waits for. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `probe` has a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let began = std::time::Instant::now();
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10) + began.elapsed().min(Duration::from_secs(2)) / 20).await;
    }
}

/// The problem that a call was refused with.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(answer: Result<T, sparkgate::Error>) -> sparkgate::Problem {
    match answer {
        Err(sparkgate::Error::Refused(problem)) => *problem,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// A run's state and reason, as in `"FAILED DRIVER_LOST retryable"`.
pub fn status(run: &sparkgate::Run) -> String {
    let words = [Some(run.state.to_string()), run.reason.clone(), run.retryable.then(|| "retryable".into())];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The states that a run has been in, in order.
pub fn states(run: &sparkgate::Run) -> Vec<sparkgate::State> {
    let mut states: Vec<_> = run.history.iter().map(|step| step.state).collect();
    states.dedup();
    states
}

/// Whether the run's message has these words.
pub fn says(run: &sparkgate::Run, words: &str) -> bool {
    run.message.as_ref().is_some_and(|message| message.contains(words))
}

/// A program of this package. Cargo builds them next to the folder of the test executables.
pub fn program(name: &str) -> std::path::PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().with_file_name(name)
}
