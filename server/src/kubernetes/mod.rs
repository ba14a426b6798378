//! A client for one API server: requests within a budget, and caches that watches keep filled.
//!
//! `store` and `target` say what to ask for.

pub mod budget;
mod cache;
mod collection;
mod connection;
mod error;
#[cfg(test)]
pub mod fake;
mod index;
mod kubeconfig;
mod watch;

pub use self::{
    cache::{Cache, View},
    collection::{Collection, LIST_TIMEOUT, READ_TIMEOUT, WRITE_TIMEOUT, encode},
    connection::Connection,
    error::ApiError,
    kubeconfig::connect,
};
