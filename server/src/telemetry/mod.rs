//! Logs, metrics and traces. Nothing here takes a token, a manifest or a run's message, which can quote one.

mod call;
mod logging;
mod metrics;
pub mod panics;
pub mod runs;
mod traces;

pub use self::{
    call::{CallRecord, Effect},
    logging::start_logging,
    metrics::{METRICS, labels},
    traces::Exporter,
};
