//! What the gateway knows about one name's objects, in terms that no longer depend on the operator.

mod all;
mod application;
mod containers;
mod event;
mod observation;
mod pod;
mod waiting;
mod workload;

pub use self::{
    all::{Leftover, Observed, Stopwatch},
    application::Application,
    containers::Exit,
    event::{Happening, PodEvent},
    observation::{Observation, Unreadable},
    pod::{Disturbance, Pod, Role},
    waiting::Waiting,
    workload::{QUEUE_LABEL, Workload},
};
