//! A client for one API server: requests within a budget, and caches that watches keep filled.
//!
//! It knows nothing of runs. `store` and `target` say what to ask for.

pub mod budget;
mod cache;
mod collection;
mod connect;
mod connection;
mod error;
#[cfg(test)]
pub mod fake;
mod index;
mod watch;

pub use self::{
    cache::{Cache, View},
    collection::{Collection, LIST_TIMEOUT, READ_TIMEOUT, WRITE_TIMEOUT, encode},
    connect::connect,
    connection::Connection,
    error::ApiError,
};
