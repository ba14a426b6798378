//! Compares the caches with a live read.
//!
//! The read is several requests side by side. If each object was as cached both before they began and when it was
//! read, then all were so at one moment.

use std::sync::Arc;

use super::confirmed::Confirmed;
use crate::{
    adapter::Kind,
    name::Name,
    observed::{Application, Leftover, Observation, Observed, Pod, Role, Unreadable},
};

/// What the caches have of one name.
pub struct CacheRead {
    pub slot_version: Option<u64>,
    pub seen: Observed,
}

/// What the API server has answered to a [`ReadPlan`](super::ReadPlan).
#[derive(Default)]
pub struct LiveRead {
    pub slot_version: Option<u64>,
    pub applications: Vec<(Kind, Observation<Application>)>,
    /// The pods labelled as this name's.
    pub pods: Vec<Pod>,
    /// The pods that have the plan's `driver_names`, whoever they belong to.
    pub pods_with_driver_name: Vec<Pod>,
    /// The name and version of each of the plan's Workloads that exists.
    pub workloads: Observation<Vec<(String, u64)>>,
    pub leftovers: Observation<Vec<Leftover>>,
}

#[derive(Debug)]
pub enum Comparison {
    Agrees(Box<Confirmed>),
    /// The watches have delivered something during the read.
    Overtaken,
    /// The watches have yet to deliver something.
    Behind,
}

/// `before` and `after` are the caches as the read began and once it had ended.
pub fn compare(name: &Name, before: CacheRead, after: &CacheRead, live: LiveRead) -> Result<Comparison, Unreadable> {
    let CacheRead { slot_version, mut seen } = before;
    if slot_version != after.slot_version || compared_fields(&seen) != compared_fields(&after.seen) {
        return Ok(Comparison::Overtaken);
    }
    let agreements = [
        live.slot_version == slot_version,
        check_workloads(&mut seen, live.workloads),
        check_applications(&mut seen, &live.applications),
        check_pods(name, &mut seen, live.pods, live.pods_with_driver_name)?,
    ];
    if agreements.contains(&false) {
        return Ok(Comparison::Behind);
    }
    Ok(Comparison::Agrees(Box::new(Confirmed { seen, leftovers: live.leftovers })))
}

/// The objects without their details, and the versions of the drivers.
fn compared_fields(seen: &Observed) -> (Vec<Application>, Vec<u64>) {
    (
        seen.present_applications().map(Application::without_details).collect(),
        seen.drivers().map(|pod| pod.version).collect(),
    )
}

/// A failed read here stops only the decisions that need a Workload.
fn check_workloads(seen: &mut Observed, live: Observation<Vec<(String, u64)>>) -> bool {
    match (&seen.workloads, live.known()) {
        (_, Err(cause)) => seen.workloads = Observation::Unreadable(cause),
        (Observation::Present(cached), Ok(live)) => {
            let live = live.unwrap_or_default();
            return cached.iter().all(|it| live.contains(&(it.name.clone(), it.version)));
        }
        _ => {}
    }
    true
}

/// An object whose details alone have changed agrees, and gets the live version, at which it can then be deleted.
/// A failed read here stops only the decisions that need that kind.
fn check_applications(seen: &mut Observed, live: &[(Kind, Observation<Application>)]) -> bool {
    let mut agrees = true;
    for (kind, cached) in &mut seen.applications {
        let Some((_, live)) = live.iter().find(|(read, _)| read == kind) else { return false };
        match (cached.clone().known(), live.clone().known()) {
            (Ok(Some(known)), Ok(Some(live))) if known.without_details() == live.without_details() => {
                *cached = Observation::Present(Arc::new(Application { version: live.version, ..(*known).clone() }));
            }
            (Ok(known), Ok(live)) => agrees &= known.is_none() && live.is_none(),
            (_, Err(cause)) => *cached = Observation::Unreadable(cause),
            (Err(_), Ok(_)) => {}
        }
    }
    agrees
}

/// The drivers must be exactly as cached. Executors change too often to ever match, so the live ones are taken.
fn check_pods(name: &Name, seen: &mut Observed, live: Vec<Pod>, mut named: Vec<Pod>) -> Result<bool, Unreadable> {
    let mut pods = seen.pods.clone().known()?.unwrap_or_default();
    pods.retain(|pod| pod.role == Role::Driver);
    let (drivers, rest): (Vec<_>, Vec<_>) = live.into_iter().partition(|pod| pod.role == Role::Driver);
    let drivers_agree =
        drivers.len() == pods.len() && drivers.iter().all(|live| pods.iter().any(|pod| pod.version == live.version));
    pods.extend(rest.into_iter().map(Arc::new));
    named.retain(|other| pods.iter().all(|pod| pod.uid != other.uid));
    // One of this name's own that the list lacks has appeared between the two requests.
    let is_list_whole = named.iter().all(|other| other.application.as_ref() != Some(&name.name));
    seen.pods = Observation::Present(pods);
    seen.strangers = named.into_iter().map(Arc::new).collect();
    Ok(drivers_agree && is_list_whole)
}
