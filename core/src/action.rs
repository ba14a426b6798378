//! The writes that a decision can ask for, other than to a slot's contents. Each is safe to repeat.

use std::sync::Arc;

use crate::{
    observed::{Application, Leftover, Pod},
    run::Run,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Create the operator's object for this run.
    Create(Box<Run>),
    /// Delete the object, if it is still exactly as observed.
    Delete(Arc<Application>),
    /// Remove our finalizer from the object.
    Release(Arc<Application>),
    /// Delete each pod, without grace where the flag is set.
    DeletePods(Vec<(Arc<Pod>, bool)>),
    DeleteLeftover(Leftover),
    DeleteSlot,
}

impl Action {
    /// The same for an action and its repetition.
    pub(crate) fn identity(&self) -> String {
        match self {
            Self::Create(run) => format!("create {}", run.id),
            Self::Delete(application) => format!("delete {}", application.uid),
            Self::Release(application) => format!("release {}", application.uid),
            Self::DeletePods(_) => "delete pods".into(),
            Self::DeleteLeftover(leftover) => format!("delete {}", leftover.uid),
            Self::DeleteSlot => "delete slot".into(),
        }
    }
}
