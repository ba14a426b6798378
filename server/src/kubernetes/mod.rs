//! A client for one API server: requests within a budget, and caches that watches keep filled.
//!
//! `store` and `target` say what to ask for.

pub mod budget;
mod cache;
mod collection;
mod connection;
mod context;
mod endpoint;
mod error;
#[cfg(test)]
pub mod fake;
mod index;
mod kubeconfig;
mod selector;
mod watch;

pub use self::{
    cache::{Cache, View},
    collection::{Collection, LIST_TIMEOUT, READ_TIMEOUT, WRITE_TIMEOUT, encode},
    connection::Connection,
    context::Context,
    error::ApiError,
    kubeconfig::connect,
    selector::Selector,
};
