//! The gateway against a real API server. One executable, so that the tests share their control planes.

mod apache;
mod cancel;
mod cli;
mod concurrency;
mod disturbances;
mod examples;
mod faults;
mod keys;
mod kueue;
mod lifecycle;
mod protocols;
mod races;
mod refusals;
mod scenarios;
mod schedules;
mod verdicts;
mod waiting;
