//! The gateway against a real API server. One executable, so that the tests share their control planes.

mod apache;
mod cancel;
mod cli;
mod concurrency;
mod deployments;
mod disturbances;
mod examples;
mod faults;
mod keys;
mod kueue;
mod lifecycle;
mod logs;
mod oidc;
mod overload;
mod protocols;
mod races;
mod refusals;
mod replicas;
mod rights;
mod scenarios;
mod schedules;
mod spark;
mod telemetry;
mod tls;
mod verdicts;
mod waiting;
