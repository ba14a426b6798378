//! The calls, once, for both protocols. REST and gRPC only convert to and from these.

mod cancel;
mod choice;
mod clusters;
mod dry_runs;
mod filter;
mod heartbeat;
mod history;
mod launch;
mod list;
mod livy;
mod log_reader;
mod logs;
mod manifest;
mod metrics;
mod options;
mod overview;
pub mod paging;
mod present;
mod problems;
mod profiles;
mod queues;
mod read;
mod rerun;
mod rights;
mod run_watcher;
mod schedule_list;
mod schedules;
mod sent;
mod shared;
mod transaction;
mod ui_link;
mod watch_all;

pub use self::{
    dry_runs::DryRuns,
    livy::{Batch, BatchLog, Batches, Window},
    overview::Abilities,
    problems::{invalid_manifest, refused},
    shared::{Answer, ManifestCall, RunCall, Service},
};
