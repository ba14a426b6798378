//! What a decision rests on: the caches alone, or the caches once a live read has agreed with them.
//!
//! A live read never replaces what the watch has seen of a driver or an application. It only shows that the
//! watch is up to date. Take a driver that is deleted and has exited 0: only the order of the watch's events tells
//! whether it finished first, which is a success, or was stopped.

mod comparison;
mod confirmed;
mod plan;
#[cfg(test)]
mod tests;

pub use self::{
    comparison::{CacheRead, Comparison, LiveRead, compare},
    confirmed::{Confirmed, Evidence},
    plan::ReadPlan,
};
