//! Runs what the command line asks for.

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use super::{Server, uninstall};
use crate::{
    api::rest,
    flags::{Command, CommandLine, Flags},
    telemetry,
};

pub fn main() -> ExitCode {
    let CommandLine { command, flags } = CommandLine::parse();
    let print = |text: Result<String>| Ok(std::io::stdout().write_all(text?.as_bytes())?);
    let outcome = match command {
        Some(Command::Crds) => print(crds()),
        Some(Command::Openapi) => print(rest::openapi().to_pretty_json().map(|json| json + "\n").map_err(Into::into)),
        Some(Command::Release) => uninstall::release(flags),
        None => serve(flags),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn crds() -> Result<String> {
    sparkgate_crds::definitions().iter().map(|crd| Ok(format!("---\n{}", serde_saphyr::to_string(crd)?))).collect()
}

#[tokio::main]
async fn serve(flags: Flags) -> Result<()> {
    telemetry::start_logging(flags.log_format)?;
    let server = Server::bind(flags).await?;
    server.run(interrupted()?).await
}

/// Completes at SIGINT or SIGTERM.
pub fn interrupted() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
