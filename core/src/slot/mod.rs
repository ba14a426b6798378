//! A slot is the lock on one application's name, and holds its recent runs.
//!
//! [`launch`], [`cancel`] and [`heartbeat`] say what each call does to a slot. The server stores their result with one
//! compare-and-swap, which deduplicates, locks and records the intent at once.

mod abandon;
mod call;
mod cancel;
mod heartbeat;
mod launch;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use self::call::end;
pub use self::{
    call::{Outcome, RunRef},
    cancel::{Cancel, cancel, cancel_now},
    heartbeat::heartbeat,
    launch::{IfChanged, IfUnchanged, Launch, launch},
    runs::{Abandoned, Slot, assign_sequences},
};
