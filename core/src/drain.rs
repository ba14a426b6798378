//! Removes applications and their pods, in an order that lets no driver start afterwards.
//!
//! A run's stop, the clearing of a name and a schedule's rollout all use this. The objects go first, because an
//! operator takes a vanished driver for a reason to retry. Then go the pods, drivers before executors.

use std::sync::Arc;

use crate::{
    action::Action,
    observed::{Application, Leftover, Observation, Pod, Role, Unreadable},
};

/// What is left to remove.
pub struct Remains<'a> {
    pub applications: &'a [Arc<Application>],
    pub pods: &'a [Arc<Pod>],
    pub leftovers: &'a Observation<Vec<Leftover>>,
    /// Other people's pods. Kubeflow deletes a driver by its name, so an object stays while one of them has that name.
    pub strangers: &'a [Arc<Pod>],
    /// Ids of runs whose pods are to be deleted without grace.
    pub forced: &'a [String],
}

/// What a drain waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The operator may be submitting this object.
    Submission(Arc<Application>),
    /// A stranger has the name of this object's driver.
    Stranger(Arc<Application>),
    /// Our own delete, or the removal of our finalizer.
    Deletion(Arc<Application>),
    /// Other people's finalizers on this object.
    Finalizers(Arc<Application>),
    Leftover(Leftover),
    Pod(Arc<Pod>),
}

impl Blocker {
    /// The object, if it may still start a driver.
    pub fn may_start_driver(&self) -> Option<&Arc<Application>> {
        match self {
            Self::Submission(application) | Self::Stranger(application) => Some(application),
            Self::Deletion(application) if !application.deleting => Some(application),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Progress {
    /// Each is safe whether or not the others have been taken.
    pub actions: Vec<Action>,
    /// `None` once all is gone.
    pub blocker: Option<Blocker>,
}

/// `may_be_submitting` says whether an object must stay for now, since a spark-submit for it may be in flight.
pub fn drain(
    remains: &Remains,
    mut may_be_submitting: impl FnMut(&Application) -> bool,
) -> Result<Progress, Unreadable> {
    let mut progress = Progress::default();
    for application in remains.applications {
        let (object, driver_name) = (application.clone(), &application.report.driver_name);
        let blocker = if application.deleting && !application.has_finalizer() {
            Blocker::Finalizers(object)
        } else if may_be_submitting(application) {
            Blocker::Submission(object)
        } else if application.deleting {
            progress.actions.push(Action::Release(object.clone()));
            Blocker::Deletion(object)
        } else if remains.strangers.iter().any(|pod| pod.name == *driver_name) {
            Blocker::Stranger(object)
        } else {
            progress.actions.push(Action::Delete(object.clone()));
            Blocker::Deletion(object)
        };
        if progress.blocker.insert(blocker).may_start_driver().is_some() {
            return Ok(progress);
        }
    }
    for leftover in remains.leftovers.clone().known()?.unwrap_or_default() {
        progress.actions.extend((!leftover.deleting).then(|| Action::DeleteLeftover(leftover.clone())));
        progress.blocker = Some(Blocker::Leftover(leftover));
    }
    progress.actions.extend(delete_pods(remains.pods, remains.forced));
    let first = remains.pods.iter().min_by_key(|pod| (pod.role != Role::Driver, &pod.name));
    progress.blocker = first.cloned().map(Blocker::Pod).or(progress.blocker);
    Ok(progress)
}

pub fn is_forced(pod: &Pod, forced: &[String]) -> bool {
    pod.run_id.as_ref().is_some_and(|id| forced.contains(id))
}

/// The deletion of those pods that still need one.
pub fn delete_pods(pods: &[Arc<Pod>], forced: &[String]) -> Option<Action> {
    let mut due: Vec<_> = pods
        .iter()
        .map(|pod| (pod.clone(), is_forced(pod, forced)))
        .filter(|(pod, forced)| if *forced { !pod.graceless } else { !pod.deleting })
        .collect();
    // A driver that lives would replace its executors.
    due.sort_by_key(|(pod, _)| pod.role != Role::Driver);
    (!due.is_empty()).then_some(Action::DeletePods(due))
}
