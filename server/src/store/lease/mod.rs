//! The Lease: which replica leads, and what that one cannot see or is behind with.

mod blind_spots;
mod delays;
mod election;
#[cfg(test)]
mod tests;
mod vacancy;

pub use self::{
    blind_spots::BlindSpots,
    delays::Delays,
    election::{LEASE_NAME, Lease, Replica},
    vacancy::wait_for_no_leader,
};
