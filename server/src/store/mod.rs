//! The gateway's own state, in its home cluster: slots, SparkRuns, SparkManifests and the Lease.
//!
//! A method named `read_…` asks the API server. One named `last_seen_…` gives what a cache has, however old.

mod events;
pub mod lease;
mod manifests;
mod other_gateways;
mod probe;
mod retired;
mod shared;
mod slots;
mod views;

pub use self::{
    shared::{Store, WriteQueue},
    slots::SlotKind,
    views::Retired,
};
