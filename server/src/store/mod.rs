//! The gateway's own state, in its home cluster: slots, SparkRuns, SparkManifests and the Lease. Profiles, queues and SparkTargets are here too.
//!
//! A method named `read_…` asks the API server. One named `last_seen_…` gives what a cache has, however old.

mod events;
pub mod lease;
mod lines;
mod manifests;
mod optional;
mod other_gateways;
mod packed_run;
mod platform;
mod probe;
mod retired;
mod shared;
mod slots;
mod views;

pub use self::{
    lines::Joining,
    packed_run::PackedRun,
    shared::{Store, WriteQueue},
    slots::SlotKind,
    views::{SeenProfile, SeenQueue, SeenTarget},
};
