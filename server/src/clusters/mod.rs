//! All the clusters that run jobs: home, and one for each SparkTarget.
//!
//! A cluster is known by its UID. A SparkTarget names a context, a [`contact`] finds out which cluster that leads to, and
//! [`upkeep`] keeps a `Target` for each cluster that a SparkTarget or a slot refers to.

mod census;
mod cluster;
mod contact;
mod destination;
mod listing;
mod shared;
mod upkeep;

pub use self::{
    cluster::{Cluster, Needs},
    shared::Clusters,
};
