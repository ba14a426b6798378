//! The history of runs, in SQL. It is a copy: Kubernetes alone decides keys and locks, and no write there waits for it.
//!
//! Every replica has an embedded index of the retained runs. With `--history-db` it also writes to that database, which
//! keeps runs and manifests for longer. Both are an [`Index`], with the same tables and the same code.

mod database;
mod index;
mod indexer;
mod jobs;
mod labels;
mod read;
mod search;
mod sql;
mod upkeep;
mod write;

pub use self::{
    database::DatabaseError,
    index::{History, Index},
    read::{Bucket, Position},
    search::{Grant, Search},
};
