//! Builds the core's observation from the caches, and checks it against live reads.
//!
//! A live read never replaces what the watch has seen of a driver or an application. It only shows that the
//! watch is up to date, because the order of the watch's events is evidence that a snapshot lacks.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use serde_json::Value;
use sparkgate_crds::{RUN_ID_LABEL, Record, Slot, SparkSlot};

use crate::{
    adapter::{Companion, Kind, kind_of},
    cluster::{
        Cluster, View,
        api::{ApiError, LIST_TIMEOUT, meta, version_of},
    },
    name::{Name, is_dns_subdomain},
    observed::{Application, Leftover, Observation, Observed, Pod, PodEvent, Role},
};

/// After this long, a read of what no watch covers is made again.
const SLOW: Duration = Duration::from_secs(1);

pub fn cached(cluster: &Cluster, name: &Name, retention_cutoff: Timestamp) -> Observed {
    let application = |kind: Kind| match cluster.applications(kind).api_version() {
        Observation::Present(_) => Some((kind, cluster.applications(kind).objects.get(name))),
        Observation::Unreadable(cause) => Some((kind, Observation::Unreadable(cause))),
        Observation::Absent => None,
    };
    let applications: Vec<_> = Kind::all().filter_map(application).collect();
    // Read in this order, a driver that is deleted in between is among the present or the departed.
    let pods = cluster.pods.group(name);
    let departed = cluster.pods.departed(name);
    let present = pods.clone().known().ok().flatten().unwrap_or_default();
    let drivers = present.iter().chain(&departed).filter(|pod| pod.role == Role::Driver);
    let driver_names: BTreeSet<&String> = drivers.map(|pod| &pod.name).collect();
    let events = |pod: &String| cluster.pod_events.last_seen_group(&Name::new(&name.namespace, pod));
    let run_ids = present_applications(&applications).map(|application| &application.run_id);
    let mut archived: Vec<String> = run_ids.chain(present.iter().map(|pod| &pod.run_id)).flatten().cloned().collect();
    archived.dedup();
    archived.retain(|id| cluster.archived(name, id).is_some());
    Observed {
        events: driver_names.into_iter().flat_map(events).collect(),
        misses_events: cluster.pod_events.fault(&name.namespace).is_some(),
        workloads: match cluster.workloads.api_version() {
            Observation::Present(_) => cluster.workloads.objects.group(name),
            missing => missing.known().map(|_| None).into(),
        },
        pod_watch_gaps: cluster.pods.lists(&name.namespace),
        applications,
        pods,
        departed,
        archived,
        retention_cutoff,
        ..Observed::default()
    }
}

fn present_applications(all: &[(Kind, Observation<Arc<Application>>)]) -> impl Iterator<Item = &Application> {
    all.iter().filter_map(|(_, seen)| match seen {
        Observation::Present(application) => Some(&**application),
        _ => None,
    })
}

/// The objects, and the versions of the drivers.
fn evidence(seen: &Observed) -> (Vec<Application>, Vec<u64>) {
    let pods = seen.pods.clone().known().ok().flatten().unwrap_or_default();
    let drivers = pods.iter().chain(&seen.departed).filter(|pod| pod.role == Role::Driver).map(|pod| pod.version);
    (present_applications(&seen.applications).map(Application::essence).collect(), drivers.collect())
}

pub enum Confirmation {
    Agrees(Box<Observed>),
    /// The watches have delivered something meanwhile.
    Overtaken,
    /// The watches have yet to deliver something.
    Behind,
}

/// The reads run side by side. Each object was as cached both before they began and when it was read,
/// so all were so at one moment.
pub async fn confirm(
    cluster: &Cluster,
    name: &Name,
    slot: Option<&SparkSlot>,
    mut seen: Observed,
) -> Result<Confirmation, ApiError> {
    let spec = slot.map(|slot| &slot.spec);
    let began = Instant::now();
    let kinds: Vec<Kind> = seen.applications.iter().map(|(kind, _)| *kind).collect();
    let live_applications = || join_all(kinds.iter().map(|kind| live_application(cluster, name, *kind)));
    let optional = async {
        Ok(tokio::join!(
            workloads_agree(cluster, name, &seen),
            live_applications(),
            leftovers(cluster, name, spec, &seen)
        ))
    };
    let uninstalled = spec.and_then(|slot| kind_of(&slot.runs[slot.holder()?])).filter(|kind| !kinds.contains(kind));
    let (live_slot, live, mut holders, (), (workloads, mut applications, leftovers)) = tokio::try_join!(
        cluster.read_slot(name),
        live_pods(cluster, name, &seen, uninstalled),
        name_holders(cluster, name, spec, &seen),
        is_uninstalled(cluster, uninstalled),
        optional,
    )?;
    // A list can take many seconds, and what has happened meanwhile counts too.
    if began.elapsed() > SLOW {
        holders = name_holders(cluster, name, spec, &seen).await?;
    }
    // Something is left over only if its owner was still gone after it was read.
    if leftovers.as_ref().is_ok_and(|found| !found.is_empty()) {
        applications = live_applications().await;
    }
    let version = |slot: &SparkSlot| slot.metadata.resource_version.clone();
    if cluster.slots.last_seen(name).as_deref().map(version) != slot.map(version)
        || evidence(&seen) != evidence(&cached(cluster, name, seen.retention_cutoff))
    {
        return Ok(Confirmation::Overtaken);
    }
    let mut agrees = live_slot.as_deref().map(version) == slot.map(version);
    match workloads {
        Ok(same) => agrees &= same,
        Err(cause) => seen.workloads = Observation::Unreadable(cause),
    }
    for ((_, cached), live) in seen.applications.iter_mut().zip(applications) {
        match (cached.clone().known(), live) {
            (Ok(Some(known)), Ok(Some(live))) if known.essence() == live.essence() => {
                *cached = Observation::Present(Arc::new(Application { version: live.version, ..(*known).clone() }));
            }
            (Ok(known), Ok(live)) => agrees &= known.is_none() && live.is_none(),
            (_, Err(cause)) => *cached = Observation::Unreadable(cause),
            (Err(_), Ok(_)) => {}
        }
    }

    let cached = seen.pods.clone().known().map_err(ApiError::NoAnswer)?.unwrap_or_default();
    let (drivers, rest): (Vec<_>, Vec<_>) = live.into_iter().partition(|pod| pod.role == Role::Driver);
    let mut pods: Vec<Arc<Pod>> = cached.into_iter().filter(|pod| pod.role == Role::Driver).collect();
    agrees &=
        drivers.len() == pods.len() && drivers.iter().all(|live| pods.iter().any(|pod| pod.version == live.version));
    // Executors change too often to ever match, and carry no such evidence.
    pods.extend(rest.into_iter().map(Arc::new));
    holders.retain(|holder| pods.iter().all(|pod| pod.uid != holder.uid));
    agrees &= holders.iter().all(|holder| holder.application.as_ref() != Some(&name.name));
    seen.pods = Observation::Present(pods);
    seen.strangers = holders.into_iter().map(Arc::new).collect();
    seen.leftovers = leftovers.map(Some).into();
    seen.confirmed = true;
    Ok(if agrees { Confirmation::Agrees(Box::new(seen)) } else { Confirmation::Behind })
}

/// The pod of this name, unless it is this application's: then the watch has it, or is about to.
pub async fn stranger(cluster: &Cluster, name: &Name, pod: &str) -> Result<Option<Arc<Pod>>, ApiError> {
    let found = if is_dns_subdomain(pod) { cluster.pods_in(&name.namespace).get(pod).await? } else { None };
    found.filter(|pod| Pod::group(pod) != name.name).map(|pod| Pod::read_live(pod).map(Arc::new)).transpose()
}

/// The Events about the pod with this UID.
pub async fn live_events(cluster: &Cluster, name: &Name, uid: &str) -> Result<Vec<Arc<PodEvent>>, ApiError> {
    let (selector, mut found) = (format!("involvedObject.uid={uid}"), Vec::new());
    let keep = |event: Value| found.push(Arc::new(PodEvent::read(&event, version_of(&event))));
    cluster
        .connection
        .collection("v1", "events", &name.namespace)
        .list(&[("fieldSelector", &selector)], LIST_TIMEOUT, keep)
        .await?;
    Ok(found)
}

pub async fn live_application(cluster: &Cluster, name: &Name, kind: Kind) -> Result<Option<Application>, String> {
    let collection = cluster.applications(kind).collection(&name.namespace)?.ok_or("the CRD has been removed")?;
    let live = collection.get(&name.name).await.and_then(|live| live.map(Application::read_live).transpose());
    live.map_err(|error| error.to_string())
}

/// A CRD that serves no version looks like none in the cache, and yet may have objects.
async fn is_uninstalled(cluster: &Cluster, kind: Option<Kind>) -> Result<(), ApiError> {
    let Some(crd) = kind.map(|kind| kind.resource().crd_name()) else { return Ok(()) };
    let found = cluster.connection.definitions().get(&crd).await?;
    found.map_or(Ok(()), |_| Err(ApiError::NoAnswer(format!("the CRD {crd} serves no version yet"))))
}

async fn workloads_agree(cluster: &Cluster, name: &Name, seen: &Observed) -> Result<bool, String> {
    let mut agree = true;
    for cached in seen.workloads.clone().known()?.into_iter().flatten() {
        let workloads = cluster.workloads.collection(&name.namespace)?.ok_or("Kueue has been removed")?;
        agree &= workloads.get(&cached.name).await.map_err(|error| error.to_string())?.as_ref().map(version_of)
            == Some(cached.version);
    }
    Ok(agree)
}

async fn live_pods(
    cluster: &Cluster,
    name: &Name,
    seen: &Observed,
    uninstalled: Option<Kind>,
) -> Result<Vec<Pod>, ApiError> {
    let cached = seen.pods.clone().known().ok().flatten().unwrap_or_default();
    // Pods can outlive their operator's CRD.
    let in_use = |kind: &Kind| {
        cached.iter().any(|pod| pod.kind == Some(*kind))
            || uninstalled == Some(*kind)
            || seen.applications.iter().any(|(installed, _)| installed == kind)
    };
    let lists = try_join_all(Kind::all().filter(in_use).map(|kind| cluster.list_pods(name, kind))).await?;
    Ok(lists.into_iter().flatten().collect())
}

/// The pods that have the name of a driver to come, or of a driver that an operator would delete.
async fn name_holders(
    cluster: &Cluster,
    name: &Name,
    slot: Option<&Slot>,
    seen: &Observed,
) -> Result<Vec<Pod>, ApiError> {
    let next = slot.and_then(|slot| slot.runs[slot.holder()?].request.as_ref()).map(|request| &request.driver_name);
    let current = present_applications(&seen.applications).map(|application| &application.report.driver_name);
    let mut names: Vec<&String> = next.into_iter().chain(current).filter(|name| is_dns_subdomain(name)).collect();
    names.dedup();
    let pods = cluster.pods_in(&name.namespace);
    try_join_all(names.into_iter().map(|name| pods.get(name)))
        .await?
        .into_iter()
        .flatten()
        .map(Pod::read_live)
        .collect()
}

/// For a stopping run, what would bring its pods back. For one whose object is yet to be created, that of every
/// kind, and whatever else a predecessor has left in its way.
async fn leftovers(
    cluster: &Cluster,
    name: &Name,
    slot: Option<&Slot>,
    seen: &Observed,
) -> Result<Vec<Leftover>, ApiError> {
    let holder = slot.and_then(|slot| Some(&slot.runs[slot.holder()?]));
    let is_in_the_way = |object: &Value| match holder.filter(|record| record.stop.is_some()) {
        Some(stopping) => belongs_to_run(object, stopping),
        None => was_made_for(object, name),
    };
    let companions = holder.and_then(|record| {
        let adapter = kind_of(record)?.adapter();
        if record.stop.is_some() {
            return record.object_uid.as_ref().map(|_| adapter.pod_controllers(name));
        }
        let manifest = serde_json::from_str(record.manifest.as_ref().filter(|_| record.object_uid.is_none())?).ok()?;
        let controllers = seen.applications.iter().flat_map(|(kind, _)| kind.adapter().pod_controllers(name));
        Some(controllers.chain(adapter.companions(name, &manifest)).collect::<Vec<_>>())
    });
    let read = async |(api_version, plural, object): Companion| {
        let found = match cluster.connection.collection(api_version, plural, &name.namespace).get(&object).await {
            // Only a scheduler's own kind can be missing, and then it has left nothing.
            Err(error) if error.code() == Some(404) && plural == "podgroups" => None,
            found => found?,
        };
        Ok::<_, ApiError>(found.filter(is_in_the_way).map(|found| Leftover {
            api_version,
            plural,
            name: object,
            uid: meta(&found, "uid").into(),
            deleting: !meta(&found, "deletionTimestamp").is_empty(),
        }))
    };
    Ok(try_join_all(companions.into_iter().flatten().map(read)).await?.into_iter().flatten().collect())
}

/// Someone may have made another application of the name, which has objects of the same names.
fn belongs_to_run(object: &Value, record: &Record) -> bool {
    let owners = object["metadata"]["ownerReferences"].as_array().map_or(&[][..], Vec::as_slice);
    owners.iter().any(|owner| owner["uid"].as_str() == record.object_uid.as_deref())
        || (owners.is_empty() && object["spec"]["template"]["metadata"]["labels"][RUN_ID_LABEL] == *record.run.run_id)
}

/// Whether an operator made it for some application of this name. It is removed only once there is none.
fn was_made_for(object: &Value, name: &Name) -> bool {
    let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    owners.any(|owner| {
        owner["name"] == *name.name && Kind::of(&text(&owner["apiVersion"]), &text(&owner["kind"])).is_some()
    }) || Pod::group(object) == name.name
}
