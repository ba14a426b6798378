//! How the program ends: its code, and for a failure what to do next.

use std::io::ErrorKind;

use sparkgate_proto::{ErrorReason, Problem, Run, State};

use super::{args::Command, text::inert};
use crate::Error;

#[derive(Clone, Copy)]
pub enum Exit {
    Succeeded = 0,
    Failed = 1,
    Refused = 2,
    FailedRetryable = 3,
    Stopped = 4,
    Unknown = 5,
}

impl Exit {
    pub fn of(run: &Run) -> Self {
        match run.state {
            State::Succeeded => Self::Succeeded,
            State::Failed if run.retryable => Self::FailedRetryable,
            State::Failed => Self::Failed,
            State::Cancelled | State::Replaced => Self::Stopped,
            _ => Self::Unknown,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Call(#[from] Error),
    /// The run exists, so a refusal does not mean that nothing was done.
    #[error("lost sight of the run, which may go on: {0}")]
    LostRun(Error),
    #[error("{0}")]
    Usage(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
}

/// What a command is about, which decides what a hint suggests.
#[derive(Clone, Copy)]
pub enum Topic {
    Runs,
    Rerun,
    Schedules,
    Queues,
    Clusters,
}

impl Topic {
    pub fn of(command: &Command) -> Self {
        match command {
            Command::Rerun(_) => Self::Rerun,
            Command::Schedule(_) => Self::Schedules,
            Command::Queue(_) => Self::Queues,
            Command::Cluster(_) => Self::Clusters,
            _ => Self::Runs,
        }
    }
}

impl Failure {
    pub fn report(self, topic: Topic) -> Exit {
        if !matches!(&self, Self::Output(error) if error.kind() == ErrorKind::BrokenPipe) {
            eprintln!("{} {}", console::style("error:").for_stderr().red().bold(), inert(&self.to_string()));
        }
        if let Self::Call(error) | Self::LostRun(error) = &self
            && let Some(advice) = advice(error, topic)
        {
            say!("hint: {advice}");
        }
        match self {
            Self::Call(Error::NoAnswer { .. }) | Self::LostRun(_) | Self::Output(_) => Exit::Unknown,
            _ => Exit::Refused,
        }
    }
}

fn advice(error: &Error, topic: Topic) -> Option<String> {
    let Problem { reason, run_id, field, detail, .. } = match error {
        Error::Refused(problem) => &**problem,
        Error::NoAnswer { .. } => return Some("check --server or SPARKGATE_SERVER; --retry-for waits longer".into()),
        Error::BadCredentials(cause) if cause.starts_with("cannot trust") => {
            return Some("name its CA with --ca-file".into());
        }
        _ => return None,
    };
    let id = run_id.as_deref().unwrap_or("ID");
    Some(match reason {
        ErrorReason::Unauthenticated => {
            "give a valid token with --token or --token-file, as from: kubectl create token ACCOUNT".into()
        }
        ErrorReason::NameInUse if matches!(topic, Topic::Rerun) => "add --replace to take its place".into(),
        ErrorReason::NameInUse => "`sparkgate replace` and `sparkgate run --replace` take its place".into(),
        ErrorReason::IdempotencyKeyReused => {
            format!("give another --key, or follow that run with `sparkgate watch` and --run-id {id}")
        }
        ErrorReason::NotFound => match topic {
            Topic::Runs | Topic::Rerun => "check -n; `sparkgate list` shows what there is".into(),
            Topic::Schedules => "check -n; `sparkgate schedule list` shows what there is".into(),
            Topic::Queues => "check -n; `sparkgate queue list` shows what there is".into(),
            Topic::Clusters => "`sparkgate cluster list` shows what there is".into(),
        },
        ErrorReason::InvalidArgument if field.as_deref() == Some("runId") => {
            format!("name the run with --run-id {id} or --key")
        }
        ErrorReason::InvalidArgument if field.as_deref() == Some("idempotencyKey") => "check --key".into(),
        ErrorReason::InvalidManifest if detail.contains("ApplySchedule") => "use `sparkgate schedule apply`".into(),
        _ => return None,
    })
}
