//! The public contract, in its two encodings.
//!
//! The types at the root are the JSON shapes, which the server and the client work with.
//! [`v1`] is the gRPC service, and converts to and from them.

mod cluster;
mod convert;
mod history;
mod logs;
mod problem;
mod profile;
mod queue;
mod recovery;
mod request;
mod run;
mod schedule;

pub use cluster::*;
pub use history::*;
pub use logs::{LogChunk, LogsOptions, LogsParams};
pub use problem::{ErrorReason, Problem};
pub use profile::*;
pub use queue::*;
pub use recovery::*;
pub use request::*;
pub use run::*;
pub use schedule::*;

/// The `sparkgate.v1` package.
pub mod v1 {
    tonic::include_proto!("sparkgate.v1");

    /// The encoded `FileDescriptorSet`, for reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}
