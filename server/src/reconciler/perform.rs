//! Carries out the core's actions. Each can be repeated, and each delete names its object by UID.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::core::Status;
use serde_json::{Value, json};
use sparkgate_crds::{Record, SparkSlot};

use super::{
    decide::{Action, CreateFailure, Memory},
    observe::live_application,
};
use crate::{
    adapter::kind_of,
    backoff::jitter,
    clock,
    cluster::{
        Cluster, Lease,
        api::{ApiError, Collection, WRITE_TIMEOUT, encode, version_of},
        budget::Work,
    },
    name::Name,
    observed::{Application, Pod, Role},
    telemetry,
};

const CONCURRENT_DELETES: usize = 8;

pub async fn perform(
    cluster: &Cluster,
    lease: &Lease,
    name: &Name,
    slot: Option<&SparkSlot>,
    action: Action,
    memory: &mut Memory,
) -> Result<(), ApiError> {
    let collection = |application: &Application| -> Result<Collection, ApiError> {
        let collection = cluster.applications(application.kind).collection(&name.namespace);
        collection.and_then(|found| found.ok_or("the CRD has been removed".into())).map_err(ApiError::NoAnswer)
    };
    match action {
        Action::Create(record) => {
            let (earlier, sent) = (memory.create_failure_of(&record.run.run_id), clock::now());
            if earlier.is_none() {
                telemetry::runs::drained(&record);
            }
            let created = create(cluster, name, &record).await;
            if matches!(created, Err(ApiError::NotSent)) {
                return created;
            }
            if matches!(created, Err(ApiError::NoAnswer(_))) {
                memory.note_create_in_flight(&record.run.run_id, clock::now().max(sent + WRITE_TIMEOUT));
            }
            telemetry::runs::created(
                &record,
                sent,
                created.as_ref().err().map(|error| error.code().map_or("no answer".into(), |code| code.to_string())),
            );
            let attempts = earlier.as_ref().map_or(0, |earlier| earlier.attempts + 1);
            memory.create_failure = created.err().map(|error| CreateFailure {
                run_id: record.run.run_id.clone(),
                message: error.to_string(),
                refused: error.is_refusal(),
                attempts,
                at: clock::now() + jitter(Duration::from_millis(50 << attempts.min(6))),
                unanswered_at: error.is_in_doubt().then(clock::now).or(earlier.and_then(|e| e.unanswered_at)),
            });
            Ok(())
        }
        Action::Delete(application) => {
            let collection = collection(&application)?;
            if let Err(error) = delete(&collection, name, &application, Some(application.version)).await {
                let live = version_if_alike(cluster, name, &application, error).await?;
                // The operator may write faster than we can follow. A finalizer makes up for the precondition.
                let is_guarded = application.held() || application.kind.adapter().guards_submissions();
                let (cache, id, judged) =
                    (cluster.applications(application.kind).objects.clone(), name.clone(), application.essence());
                let work =
                    Work::current().wanted_while(move || cache.last_seen(&id).is_some_and(|it| it.essence() == judged));
                work.run(delete(&collection, name, &application, Some(live).filter(|_| !is_guarded))).await?;
            }
            let ended = ended_run(cluster, name, slot, &application.run_id);
            ended.filter(|run| run.object_uid.as_ref() != Some(&application.uid)).inspect(telemetry::runs::stray);
            Ok(())
        }
        Action::Release(application) => {
            let Application { uid, version, finalizers, .. } = &*application;
            let collection = collection(&application)?;
            let Err(error) = collection.release(&name.name, uid, *version, finalizers).await else { return Ok(()) };
            let live = version_if_alike(cluster, name, &application, error).await?;
            collection.release(&name.name, uid, live, finalizers).await
        }
        Action::DeletePods(due) => {
            let pods = &cluster.pods_in(&name.namespace);
            let due = stream::iter(due).take_while(|_| std::future::ready(lease.is_held()));
            let delete = |(pod, forced): (std::sync::Arc<Pod>, bool)| async move {
                pods.delete(&pod.name, &pod.uid, None, forced).await?;
                let is_at_work = pod.role == Role::Driver && pod.may_run() && !pod.deleting;
                ended_run(cluster, name, slot, &pod.run_id).filter(|_| is_at_work).inspect(telemetry::runs::stray);
                Ok(())
            };
            // A pod that cannot be deleted must not shield those behind it.
            let results: Vec<_> = due.map(delete).buffer_unordered(CONCURRENT_DELETES).collect().await;
            results.into_iter().collect()
        }
        Action::DeleteLeftover(leftover) => {
            let collection = cluster.connection.collection(leftover.api_version, leftover.plural, &name.namespace);
            collection.delete(&leftover.name, &leftover.uid, None, false).await
        }
        Action::DeleteSlot => match slot {
            Some(slot) => cluster.slots_in(&name.namespace).delete_unchanged(&slot.metadata).await,
            None => Ok(()),
        },
    }
}

async fn delete(
    collection: &Collection,
    name: &Name,
    application: &Application,
    mut version: Option<u64>,
) -> Result<(), ApiError> {
    if let Some(mut patch) = application.kind.adapter().before_delete() {
        patch["metadata"] = json!({"uid": application.uid});
        if let Some(version) = version {
            patch["metadata"]["resourceVersion"] = version.to_string().into();
        }
        let patched = version_of(&collection.patch(&name.name, &patch).await?);
        version = version.map(|_| patched);
    }
    collection.delete(&name.name, &application.uid, version, false).await
}

/// The object's version now, if the write has failed only because its details have changed.
async fn version_if_alike(
    cluster: &Cluster,
    name: &Name,
    judged: &Application,
    error: ApiError,
) -> Result<u64, ApiError> {
    let live =
        if error.is_conflict() { live_application(cluster, name, judged.kind).await.ok().flatten() } else { None };
    live.filter(|live| live.essence() == judged.essence()).map(|live| live.version).ok_or(error)
}

fn ended_run(cluster: &Cluster, name: &Name, slot: Option<&SparkSlot>, id: &Option<String>) -> Option<Record> {
    let id = id.as_deref()?;
    let record =
        slot.and_then(|slot| slot.spec.by_id(id).cloned()).or_else(|| Some(cluster.archived(name, id)?.record.clone()));
    record.filter(|record| record.run.is_final)
}

async fn create(cluster: &Cluster, name: &Name, record: &Record) -> Result<(), ApiError> {
    let manifest = record.manifest.as_deref().and_then(|manifest| serde_json::from_str::<Value>(manifest).ok());
    let (Some(kind), Some(api_version), Some(manifest)) = (kind_of(record), &record.run.api_version, manifest) else {
        return Err(ApiError::NoAnswer("the slot holds no usable manifest".into()));
    };
    let collection = cluster.connection.collection(api_version, kind.resource().plural, &name.namespace);
    // An earlier release may have accepted what cannot be stamped.
    let invalid = |cause: String| ApiError::Status(Status::failure(&cause, "Invalid").with_code(422).boxed());
    let object = kind.stamp(manifest, &record.run.run_id).map_err(invalid).and_then(|object| encode(&object))?;
    let created = collection.create_job(object).await?;
    cluster.applications(kind).objects.learn(created).map(drop).map_err(ApiError::NoAnswer)
}
