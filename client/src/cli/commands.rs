//! Runs what the command line asks for.

use std::{ffi::OsString, io::Write, pin::pin, process::ExitCode};

use clap::{CommandFactory, Parser};
use futures::TryStreamExt;
use sparkgate_proto::{LogsOptions, LogsParams, ReplaceParams};

use super::{
    args::{self, Command, CommandLine, Global},
    exit::{Exit, Failure, Topic},
    output,
    session::Session,
    text::inert,
};
use crate::Client;

// The second thread keeps a heartbeat going while this one waits to write.
#[tokio::main(worker_threads = 1)]
pub async fn main() -> ExitCode {
    let CommandLine { command, global } = CommandLine::parse();
    let topic = Topic::of(&command);
    ExitCode::from(execute(command, global).await.unwrap_or_else(|failure| failure.report(topic)) as u8)
}

fn connect(global: &Global) -> Result<Client, Failure> {
    let mut client = Client::new(if global.server.is_empty() { args::DEFAULT_SERVER } else { &global.server })?
        .with_patience(global.retry_for)
        .with_notice(|error| say!("warning: {error}; still trying"));
    let given = |file: &Option<OsString>| file.clone().filter(|file| !file.is_empty());
    client = match (given(&global.token_file), global.token.as_deref()) {
        (Some(file), _) => client.with_token_file(file)?,
        (None, Some("") | None) => client,
        (None, Some(token)) => client.with_token(token)?,
    };
    let Some(file) = given(&global.ca_file) else { return Ok(client) };
    let pem =
        std::fs::read(&file).map_err(|error| Failure::Usage(format!("cannot read {}: {error}", file.display())))?;
    Ok(client.with_ca(&pem)?)
}

async fn execute(command: Command, global: Global) -> Result<Exit, Failure> {
    if let Command::Completion { shell } = command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut CommandLine::command(), "sparkgate", &mut script);
        std::io::stdout().write_all(&script)?;
        return Ok(Exit::Succeeded);
    }
    let session = Session {
        client: connect(&global)?,
        namespace: global.namespace.filter(|_| !matches!(command, Command::List { all_namespaces: true, .. })),
        format: global.output,
    };
    match command {
        Command::Submit(launch) => return session.launch(launch, None).await,
        Command::Replace { launch, expected_run_id, if_unchanged } => {
            return session
                .launch(launch, Some(ReplaceParams { expected_run_id, if_unchanged, ..Default::default() }))
                .await;
        }
        Command::Run(args) => return session.run(args).await,
        Command::Completion { .. } => {
            unreachable!("it needs no session")
        }
        Command::Watch(which) => {
            let run = session.get(&which).await?;
            return session.watch(&session.application(&which.name)?, &run.run_id).await;
        }
        Command::Rerun(args) => return session.rerun(args).await,
        Command::History(args) => session.history(args).await?,
        Command::Jobs(args) => session.jobs(args).await?,
        Command::Ui(which) => {
            let link = session.application(&which.name)?.ui_link(&session.get(&which).await?.run_id).await?;
            session.format.print(&link, |link| inert(&link.url))?
        }
        Command::Heartbeat(which) => session.heartbeat(&which).await?,
        Command::Cancel(args) => session.cancel(args).await?,
        Command::Logs { which, follow, tail, executor, attempt } => {
            let run_id = Some(session.get(&which).await?.run_id);
            let params = LogsParams { run_id, executor, follow, tail_lines: tail.map(Into::into), cursor: None };
            let mut options = LogsOptions::default();
            options.attempt = attempt;
            let mut chunks = pin!(session.application(&which.name)?.logs_with(&params, &options));
            while let Some(chunk) = chunks.try_next().await? {
                std::io::stdout().write_all(chunk.text.as_bytes())?;
            }
        }
        Command::Cluster(command) => return session.cluster(command).await,
        Command::Queue(command) => session.queue(command).await?,
        Command::Schedule(command) => session.schedule(command).await?,
        Command::Get { which, manifest: true } => session.print_manifest(&which).await?,
        Command::Get { which, .. } => session.format.print(&session.get(&which).await?, output::description)?,
        Command::List { name, state, selector, watch: false, .. } => session.list(name, state, selector).await?,
        Command::List { name, state, selector, watch: true, .. } => {
            session.list_and_watch(name, state, selector).await?
        }
    }
    Ok(Exit::Succeeded)
}
