//! The `sparkgate` program.

/// Writes a line to standard error, with nothing in it that a terminal would obey.
macro_rules! say {
    ($($line:tt)*) => { eprintln!("{}", $crate::cli::text::inert(&format!($($line)*))) };
}

mod args;
mod cancel;
mod cancel_all;
mod cluster;
mod cluster_args;
mod commands;
mod drain;
mod exit;
mod heartbeat;
mod history;
mod history_args;
mod launch;
mod list;
mod manifest;
mod names;
mod output;
mod progress;
mod queue;
mod recovery;
mod reruns;
mod run;
mod schedule;
mod session;
mod table;
mod text;

pub use self::{commands::main, output::status_line};
