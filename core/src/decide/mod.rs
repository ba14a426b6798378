//! The reconciler's next step for one name, from its slot, the evidence and the time.
//!
//! It keeps three rules. Nothing is decided on a failed read. A change to the slot is stored before any
//! action that follows from it. Every action, and every verdict other than a success that was seen, waits for a live
//! read that agrees with the caches. Only releasing an object that its operator has finished with does not.
//!
//! A run goes through `turn` if it is in a queue, `place` if there are targets, `start` and `follow`, then perhaps `retry` and those again, and perhaps `stop`.
//! After the verdict, `tidy` takes over. All these see only the cluster that the name is in, and `remains` looks after the others.

mod batching;
mod deadline;
mod decision;
mod driver;
mod driver_exit;
mod follow;
mod heal;
mod heartbeat;
mod kueue;
mod memory;
mod next;
mod place;
mod remains;
mod retry;
mod start;
mod step;
mod stop;
#[cfg(test)]
mod tests;
mod tidy;
mod time_limit;
mod turn;
mod verdict;
mod waiting;

pub use self::{
    driver::note_stopped_driver,
    memory::{CreateFailure, Memory},
    next::decide,
    place::held_by,
    remains::decide_on_remains,
    step::Step,
    verdict::is_own_failure,
};
