//! The calls, once, for both protocols. REST and gRPC only convert to and from these.

mod cancel;
mod dry_runs;
mod follower;
mod launch;
mod list;
mod log_reader;
mod logs;
mod manifest;
pub mod paging;
mod present;
mod problems;
mod read;
mod rights;
mod schedules;
pub mod selector;
mod state;
mod transaction;
mod watch_all;

pub use self::{
    dry_runs::DryRuns,
    problems::{invalid_manifest, refused},
    state::{Answer, Service, Submission},
};
