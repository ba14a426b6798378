//! A cluster that runs jobs: the operators' objects, their pods and logs, and its request budget.
//!
//! A method named `read_…` asks the API server. One named `last_seen_…` gives what a cache has, however old.

mod applications;
mod custom_resource;
mod live_read;
mod observe;
mod pods;
mod release;
mod remote;
mod schedules;
mod shared;
mod views;

pub use self::{
    shared::{Target, WORKLOAD},
    views::Definition,
};
