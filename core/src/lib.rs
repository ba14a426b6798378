//! The decisions of sparkgate, as functions of their arguments. Nothing here reads a clock, a file or a socket.
//!
//! - [`intake`] checks a manifest, and [`slot`] says what a call does to a name's [`run`]s.
//! - [`profile`] adds a platform's defaults and limits to a manifest, and [`livy`] makes one of a Livy batch.
//! - [`queue`] says which waiting runs may start, and [`ranking`] in which cluster.
//! - [`adapter`] and [`observed`] read what an operator and a kubelet have written.
//! - [`decide`] gives the reconciler's next step for a name, and [`schedule`] that for a schedule. Both use [`drain`].
//! - [`evidence`] checks the caches against a live read, and [`cause`] finds why a driver has failed.

#[cfg(test)]
extern crate self as sparkgate_core;

pub mod action;
pub mod adapter;
#[cfg(test)]
#[path = "../tests/guarantees/calls.rs"]
mod calls;
pub mod cause;
pub mod decide;
pub mod drain;
pub mod error_messages;
pub mod evidence;
pub mod intake;
pub mod livy;
pub mod name;
pub mod object;
pub mod observed;
pub mod profile;
pub mod queue;
pub mod ranking;
pub mod refusal;
pub mod run;
pub mod schedule;
#[cfg(test)]
mod seeded;
pub mod site;
pub mod slot;
