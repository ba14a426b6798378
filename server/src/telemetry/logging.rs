//! Sets up the log, and keeps libraries from writing requests into it.

use std::io::IsTerminal;

use anyhow::Result;
use tracing::Level;
use tracing_subscriber::{EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

use crate::flags::LogFormat;

/// The target of the lines that record each change.
pub const AUDIT: &str = "audit";

pub fn start_logging(format: LogFormat) -> Result<()> {
    let asked = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    // Libraries log whole requests at the finer levels, and kube logs each refusal with the values that it quotes.
    let safe = filter_fn(|line| match line.target().split("::").next() {
        Some("sparkgate_server" | AUDIT) => true,
        Some("kube_client") => false,
        _ => *line.level() <= Level::WARN,
    });
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = match format {
        LogFormat::Text => lines.with_target(false).with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let asked = asked.add_directive(format!("{AUDIT}=info").parse()?);
    Ok(tracing_subscriber::registry().with(lines).with(asked).with(safe).try_init()?)
}
