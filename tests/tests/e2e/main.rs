//! The gateway against a real API server. One executable, so that the tests share their control planes.

mod cancel;
mod cli;
mod concurrency;
mod disturbances;
mod faults;
mod keys;
mod lifecycle;
mod protocols;
mod races;
mod refusals;
mod scenarios;
mod verdicts;
mod waiting;
