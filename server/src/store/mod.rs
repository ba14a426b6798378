//! The gateway's own state, in its home cluster: slots, SparkRuns and the Lease.
//!
//! A method named `read_…` asks the API server, and puts the reply into the cache. One named `last_seen_…` gives what
//! the cache has, however old. The others give what the cache has only while its watch is sound.

mod events;
pub mod lease;
mod probe;
mod retired;
mod rivals;
mod slots;
mod state;
mod views;

pub use self::{
    slots::SlotKind,
    state::{Store, WriteQueue},
    views::Retired,
};
