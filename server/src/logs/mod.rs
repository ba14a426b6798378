//! Pods' logs: reading them from a position, and keeping drivers' logs beyond their pods.
//!
//! Every source has the kubelet's format, in which a timestamp and a space begin each line. So one position
//! means the same in a pod, in the archive and in a failed run's last lines.

mod archive;
mod capture;
mod keeper;
mod lines;
mod pod;
mod tail;

pub use archive::Archive;
pub use keeper::Keeper;
pub use lines::{Cursor, Position, Start, pieces};
pub use pod::PodLog;

/// A log in the kubelet's format, or why it broke off.
pub type Raw = futures::stream::BoxStream<'static, Result<bytes::Bytes, String>>;
