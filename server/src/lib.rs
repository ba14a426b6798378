//! The sparkgate server: all the I/O around the decisions of `sparkgate-core`.
//!
//! Each module uses only those that come after it here. `docs/development/architecture.md` follows a request through them.
//!
//! 1. `program`: start-up, readiness, shutdown and the subcommands
//! 2. `api`: connections, limits, REST, gRPC and the console
//! 3. `service`: the calls; and `reconciler`: what follows from them
//! 4. `history`: the runs in SQL
//! 5. `access`, `health`, `logs`
//! 6. `clusters`: which targets there are, and which gets a run
//! 7. `store`: where the gateway's state is kept; and `target`: a cluster where jobs run
//! 8. `kubernetes`: requests, their budget, and watches
//! 9. `concurrency`, `telemetry`, `flags`, `time`

mod access;
mod api;
mod clusters;
mod concurrency;
mod flags;
mod health;
mod history;
mod kubernetes;
mod logs;
mod program;
mod reconciler;
mod service;
mod store;
mod target;
mod telemetry;
mod time;

pub use flags::{CommandLine, Flags};
#[cfg(fuzzing)]
pub use program::fuzz;
pub use program::{Server, interrupted, main};
