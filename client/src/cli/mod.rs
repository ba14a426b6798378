//! The `sparkgate` program.

mod args;
mod manifest;
mod output;
mod schedule;

use std::{
    io::{ErrorKind, Write},
    pin::pin,
    process::ExitCode,
};

use clap::Parser;
use futures::TryStreamExt;
use sparkgate_proto::{
    CancelParams, GetParams, ListParams, ListRunsParams, LogsParams, ReplaceParams, Run, RunPage, RunResult, State,
    SubmitParams,
};

pub use output::status_line;

use self::args::{Command, CommandLine, Format, Global, Launch, Source, Which};
use crate::{Application, Client, Error};

#[derive(Clone, Copy)]
enum Exit {
    Succeeded = 0,
    Failed = 1,
    Refused = 2,
    FailedRetryable = 3,
    Stopped = 4,
    Unknown = 5,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Call(#[from] Error),
    #[error("{0}")]
    Usage(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let CommandLine { command, global } = CommandLine::parse();
    let exit = execute(command, global).await.unwrap_or_else(|failure| {
        if !matches!(&failure, Failure::Output(error) if error.kind() == ErrorKind::BrokenPipe) {
            eprintln!("error: {failure}");
        }
        match failure {
            Failure::Call(Error::NoAnswer { .. }) | Failure::Output(_) => Exit::Unknown,
            _ => Exit::Refused,
        }
    });
    ExitCode::from(exit as u8)
}

struct Session {
    client: Client,
    namespace: Option<String>,
    format: Format,
}

/// A manifest, where it goes, and under which key.
struct Upload {
    namespace: String,
    name: String,
    key: String,
    bytes: Vec<u8>,
}

async fn execute(command: Command, global: Global) -> Result<Exit, Failure> {
    let client = Client::new(&global.server)?.with_patience(global.retry_for);
    let session = Session { client, namespace: global.namespace, format: global.output };
    match command {
        Command::Submit(launch) => return session.launch(launch, None).await,
        Command::Replace { launch, expected_run_id } => return session.launch(launch, Some(expected_run_id)).await,
        Command::Watch(which) => {
            let run = session.get(&which).await?;
            return session.watch(&session.application(&which.name), &run.run_id).await;
        }
        Command::Cancel { which, message, force } => {
            let params = CancelParams {
                run_id: which.run_id,
                idempotency_key: which.key,
                message,
                force,
                ..CancelParams::default()
            };
            session.report(&session.application(&which.name).cancel(&params).await?)?;
        }
        Command::Logs { which, follow, tail, executor } => {
            let run_id = Some(session.get(&which).await?.run_id);
            let params = LogsParams { run_id, executor, follow, tail_lines: tail.map(Into::into), cursor: None };
            let mut chunks = pin!(session.application(&which.name).logs(&params));
            while let Some(chunk) = chunks.try_next().await? {
                std::io::stdout().write_all(chunk.text.as_bytes())?;
            }
        }
        Command::Schedule(command) => session.schedule(command).await?,
        Command::Get(which) => session.format.print(&session.get(&which).await?, output::description)?,
        Command::List { name, state, selector } => session.list(name, state, selector).await?,
    }
    Ok(Exit::Succeeded)
}

impl Session {
    fn application(&self, name: &str) -> Application {
        self.client.application(self.namespace.as_deref().unwrap_or("default"), name)
    }

    async fn get(&self, which: &Which) -> Result<Run, Error> {
        let params = GetParams { idempotency_key: which.key.clone(), ..GetParams::default() };
        self.application(&which.name).get(which.run_id.as_deref(), &params).await
    }

    fn upload(&self, source: Source) -> Result<Upload, Failure> {
        let file = source.file.display();
        let bytes =
            manifest::read(&source.file).map_err(|error| Failure::Usage(format!("cannot read {file}: {error}")))?;
        let found = manifest::metadata(&bytes).unwrap_or_default();
        let name = source.name.or(found.name).ok_or_else(|| {
            Failure::Usage(format!("found no metadata.name in {file}; give the name as an argument, and the gateway will check the manifest"))
        })?;
        let namespace = self.namespace.clone().or(found.namespace).unwrap_or_else(|| "default".into());
        Ok(Upload { namespace, name, key: source.key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()), bytes })
    }

    /// `replacing` is set for a Replace, and holds its expected run.
    async fn launch(&self, launch: Launch, replacing: Option<Option<String>>) -> Result<Exit, Failure> {
        let (strict, dry_run) = (launch.source.strict, launch.dry_run);
        let start_timeout_seconds = launch.start_timeout.map(|timeout| timeout.as_secs_f64().ceil() as i64);
        let Upload { namespace, name, key, bytes } = self.upload(launch.source)?;
        let application = self.client.application(&namespace, &name);
        let answer = match replacing {
            Some(expected_run_id) => {
                application
                    .replace(
                        &key,
                        bytes,
                        &ReplaceParams {
                            start_timeout_seconds,
                            strict,
                            dry_run,
                            expected_run_id,
                            ..Default::default()
                        },
                    )
                    .await
            }
            None => {
                application
                    .submit(&key, bytes, &SubmitParams { start_timeout_seconds, strict, dry_run, ..Default::default() })
                    .await
            }
        };
        if matches!(answer, Err(Error::NoAnswer { .. })) && !dry_run {
            eprintln!(
                "The run may have been accepted. Repeat the command with --key {key:?}, which cannot start it twice."
            );
        }
        let result = answer?;
        match result.run.as_ref().filter(|_| launch.watch) {
            Some(run) => {
                warn(&result.warnings, result.replayed);
                eprintln!("{namespace}/{name}: run {}", run.run_id);
                self.watch(&application, &run.run_id).await
            }
            None => Ok(self.report(&result).map(|()| Exit::Succeeded)?),
        }
    }

    fn report(&self, result: &RunResult) -> std::io::Result<()> {
        warn(&result.warnings, result.replayed);
        self.format.print(result, |result| match &result.run {
            Some(run) => output::runs_table(std::slice::from_ref(run)),
            None => output::DRY_RUN_PASSED.into(),
        })
    }

    async fn watch(&self, application: &Application, run_id: &str) -> Result<Exit, Failure> {
        let mut changes = pin!(application.watch(Some(run_id)));
        let mut last = Run::default();
        while let Some(run) = changes.try_next().await? {
            let status = |run: &Run| (run.state, run.stale, run.reason.clone(), run.message.clone());
            if self.format != Format::Table || status(&run) != status(&last) {
                self.format.print_change(&run)?;
            }
            last = run;
        }
        Ok(match last.state {
            State::Succeeded => Exit::Succeeded,
            State::Failed if last.retryable => Exit::FailedRetryable,
            State::Failed => Exit::Failed,
            State::Cancelled | State::Replaced => Exit::Stopped,
            _ => Exit::Unknown,
        })
    }

    async fn list(
        &self,
        name: Option<String>,
        state: Option<State>,
        label_selector: Option<String>,
    ) -> Result<(), Failure> {
        let mut all = RunPage::default();
        loop {
            let (page_size, page_token) = (Some(1000), all.next_page_token.take());
            let page = match &name {
                Some(name) => self.application(name).runs(&ListRunsParams { page_size, page_token }).await?,
                None => {
                    let (namespace, label_selector) = (self.namespace.clone(), label_selector.clone());
                    self.client.list(&ListParams { namespace, state, label_selector, page_size, page_token }).await?
                }
            };
            all.runs.extend(page.runs);
            all.next_page_token = page.next_page_token;
            if all.next_page_token.is_none() {
                return Ok(self.format.print(&all, |all| output::runs_table(&all.runs))?);
            }
        }
    }
}

fn warn(warnings: &[String], replayed: bool) {
    if replayed {
        eprintln!("This request had been made before; nothing new was done.");
    }
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
}
