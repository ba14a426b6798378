//! The Rust client for sparkgate, and the `sparkgate` command line that is built on it.
//!
//! Every call can safely be repeated, so the client repeats it, under the same key, until it has an answer.
//!
//! ```no_run
//! # async fn example() -> Result<(), sparkgate::Error> {
//! let job = sparkgate::Client::new("http://127.0.0.1:8080")?.application("etl", "daily");
//! let result = job.replace("2026-01-31", std::fs::read("daily.yaml").unwrap(), &Default::default()).await?;
//! let verdict = job.wait(&result.run.unwrap().run_id).await?;
//! println!("{}", verdict.state);
//! # Ok(()) }
//! ```

mod application;
pub mod cli;
mod cluster;
mod history;
mod queue;
mod recovery;
mod schedule;
mod transport;
mod watch_all;

pub use application::Application;
pub use schedule::ScheduleHandle;
pub use sparkgate_proto::*;
pub use transport::{Client, Error, install_crypto};
