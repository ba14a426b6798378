//! Carries out the core's actions. Each can be repeated, and each delete names its object by UID.

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sparkgate_crds::{Record, SparkSlot};

use super::decide::{Action, CreateFailure, Memory};
use crate::{
    adapter::kind_of,
    clock,
    cluster::{
        Cluster, Lease,
        api::{ApiError, Collection, version_of},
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
            telemetry::runs::created(
                &record,
                sent,
                created.as_ref().err().map(|error| error.code().map_or("no answer".into(), |code| code.to_string())),
            );
            memory.create_failure = created.err().map(|error| CreateFailure {
                run_id: record.run.run_id.clone(),
                message: error.to_string(),
                refused: error.is_refusal(),
                attempts: earlier.as_ref().map_or(0, |earlier| earlier.attempts + 1),
                at: clock::now(),
                unanswered_at: error.is_in_doubt().then(clock::now).or(earlier.and_then(|e| e.unanswered_at)),
            });
            Ok(())
        }
        Action::Delete(application) => {
            let (collection, mut version) = (collection(&application)?, application.version);
            if let Some(mut patch) = application.kind.adapter().before_delete() {
                patch["metadata"] = json!({"uid": application.uid, "resourceVersion": version.to_string()});
                version = version_of(&collection.patch(&name.name, &patch).await?);
            }
            collection.delete(&name.name, &application.uid, Some(version), false).await?;
            let ended = ended_run(cluster, name, slot, &application.run_id);
            ended.filter(|run| run.object_uid.as_ref() != Some(&application.uid)).inspect(telemetry::runs::stray);
            Ok(())
        }
        Action::Release(application) => {
            let Application { uid, version, finalizers, .. } = &*application;
            collection(&application)?.release(&name.name, uid, *version, finalizers).await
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
    let created = collection.create(&kind.stamp(manifest, &record.run.run_id)).await?;
    cluster.applications(kind).objects.learn(created).map(drop).map_err(ApiError::NoAnswer)
}
