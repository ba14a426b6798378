//! A slot is the lock on one application's name, and holds its recent runs.
//!
//! [`launch`] and [`cancel`] say what each call does to a slot. The server stores their result with one
//! compare-and-swap, which deduplicates, locks and records the intent at once.

mod call;
mod cancel;
mod launch;
mod runs;
#[cfg(test)]
mod tests;

pub use self::{
    call::{Outcome, RunRef},
    cancel::{Cancel, cancel, cancel_now},
    launch::{IfChanged, IfUnchanged, Launch, launch},
    runs::{Slot, assign_sequences},
};
