//! Makes the clusters match the slots, by carrying out what the core decides.
//!
//! `dispatch` gives each name with work in hand a `task` of its own, so one name's steps never overlap and never delay
//! another's. The task's steps are in `name_steps`, or for a schedule in `schedules`.

mod dispatch;
mod listen;
mod manifests;
mod name_steps;
mod observe;
mod perform;
mod post;
mod profiles;
mod queues;
mod retention;
mod schedules;
mod shared;
mod standby;
mod step;
mod task;
mod urgency;

pub use self::shared::{Reconciler, Settings};
