//! Kubeflow's ScheduledSparkApplication. The operator starts the children; the gateway makes a template's
//! change reach them.

mod cron;
mod digest;
mod family;
mod manifest;
pub mod rollout;
mod slot;
mod status;

pub use self::{
    family::{Child, Family},
    manifest::{RESOURCE, check_name, child_kind, prepare, stamp, template_of},
    slot::{Change, Rollout, ScheduleSlot, UsedKey},
    status::{ChildStatus, ScheduleState, Status},
};
pub use crate::adapter::kubeflow::PARENT_LABEL;
