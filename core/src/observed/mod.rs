//! What the gateway knows about one name's objects, in terms that no longer depend on the operator.

mod application;
mod containers;
mod event;
mod observation;
mod pod;
mod snapshot;
mod waiting;
mod workload;

pub use self::{
    application::Application,
    containers::Exit,
    event::{Happening, PodEvent},
    observation::{Observation, Unreadable},
    pod::{Disturbance, Pod, Role},
    snapshot::{Leftover, Observed},
    waiting::Waiting,
    workload::{QUEUE_LABEL, Workload},
};
