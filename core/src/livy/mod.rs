//! Livy's batches, as runs: a batch's request as a manifest, its id as a name, and a run's state in Livy's words.

mod batch;
mod request;
#[cfg(test)]
mod tests;

pub use self::{
    batch::{id_for, id_of, name_of, state_of},
    request::Request,
};
