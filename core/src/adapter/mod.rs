//! What differs between operators: naming, labelling and reading status.
//!
//! `docs/development/architecture.md` has the steps for adding one.

mod apache_application;
mod apache_cluster;
mod apache_fields;
mod interface;
mod kind;
pub mod kubeflow;
mod kubeflow_fields;
mod layout;
mod memory;
mod pointers;
mod report;
mod spark;
mod submit_error;

pub use self::{
    interface::{Adapter, Companion, Language, ResourceType},
    kind::{Kind, MIN_TTL_SECONDS, drop_reserved, is_reserved_label, kind_of},
    layout::{Layout, PodLayout},
    memory::{MemoryFields, mebibytes},
    pointers::dotted,
    report::{Failure, Phase, Report, Restart, SubmissionIds, SubmissionStage},
    spark::DRIVER_CONTAINER,
};
