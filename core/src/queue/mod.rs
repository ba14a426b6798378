//! Which of a queue's waiting runs may start.
//!
//! A queue gives out two things. A **place** counts against `maxRunning`, from a run's admission until its verdict, and passes
//! to the run that replaces it. A **turn** counts against `maxStarting`, and lets one attempt create its object.
//!
//! Both are entered in the queue's [`Ledger`] by compare-and-swap before a run may use them, and are struck out only on facts
//! that cannot be undone. So a leader whose caches are behind, or a write of a former leader's, can delay a run but cannot
//! exceed a cap.

mod admit;
mod claim;
mod line;
mod stage;
#[cfg(test)]
mod tests;

pub use self::{
    admit::{Caps, Ledger, MAX_CAP, admit},
    claim::Claim,
    line::{Counts, Line, Member},
};
