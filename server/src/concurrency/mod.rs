//! How tasks share limits, take turns, and wake each other.

mod batches;
mod changes;
mod fair_limit;
mod locks;

pub use self::{
    batches::Batches,
    changes::{Backlog, Changes, Subscription},
    fair_limit::{FairLimit, Permit},
    locks::{Lock, Locks},
};
