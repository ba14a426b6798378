//! The sparkgate server. A request's path runs through the modules in this order:
//! `edge`, `rest` or `grpc`, `service`, `intake`, `slot`, and later `reconciler` and `adapter`.
//! `cluster` does all I/O with Kubernetes.

mod access;
mod adapter;
mod backoff;
mod clock;
mod cluster;
mod edge;
mod flags;
#[cfg(fuzzing)]
pub mod fuzz;
mod grpc;
mod heap;
mod intake;
mod lane;
mod lock;
mod logs;
mod name;
mod observed;
mod panics;
mod reason;
mod reconciler;
mod rest;
mod rpc;
mod schedule;
mod server;
mod service;
mod slot;
mod telemetry;
mod uninstall;
mod url_template;
mod wording;

use sparkgate_proto::text;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

pub use flags::{CommandLine, Flags};
pub use server::Server;

/// The `sparkgate-server` program.
pub fn main() -> ExitCode {
    let CommandLine { command, flags } = CommandLine::parse();
    let print = |text: Result<String>| Ok(std::io::stdout().write_all(text?.as_bytes())?);
    let outcome = match command {
        Some(flags::Command::Crds) => print(crds()),
        Some(flags::Command::Openapi) => {
            print(rest::openapi().to_pretty_json().map(|json| json + "\n").map_err(Into::into))
        }
        Some(flags::Command::Release) => uninstall::release(flags),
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
