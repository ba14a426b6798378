//! The `sparkgate-server` program.

mod commands;
#[cfg(fuzzing)]
pub mod fuzz;
mod heap;
mod preflight;
mod readiness;
mod server;
mod uninstall;

pub use self::{
    commands::{interrupted, main},
    server::Server,
};
