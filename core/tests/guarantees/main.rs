//! Checks the guarantees against the core's own decisions, in worlds far smaller than a cluster.
//!
//! The model visits every state of a small world, and the simulation samples a larger one. `docs/reference/reliability.md` says
//! what each covers.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, reason = "sizes come from the environment")]

mod calls;
mod model;
mod queue;
mod rollout;
mod simulation;
mod step;
