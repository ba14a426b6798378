//! Pods' logs: reading them from a position, and keeping drivers' logs beyond their pods.
//!
//! Every source has the kubelet's format, in which a timestamp and a space begin each line. So one position
//! means the same in a pod, in the archive and in a failed run's last lines.

mod archive;
mod capture;
mod collector;
mod lines;
mod pod;
mod tail;
mod uploads;

pub use archive::Archive;
pub use collector::Collector;
pub use lines::{Cursor, Position, Raw, Start, pieces};
pub use pod::PodLog;
pub use uploads::Uploads;
