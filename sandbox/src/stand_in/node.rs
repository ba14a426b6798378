//! A stand-in for the scheduler and the kubelet: it binds pods, writes their status, and removes them when
//! their termination ends. Only a bound pod terminates slowly, and that is the race under test.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::{Controller, controller::Action, watcher},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{POD, Scope, job::Job, now, pods, try_again};

pub const NODE: &str = "sandbox";

struct Node {
    client: Client,
    /// When each pod, by UID, was first seen running (`false`) or being deleted (`true`).
    since: Mutex<HashMap<(String, bool), Instant>>,
    /// The drivers of each application, by UID, in order.
    executions: Mutex<HashMap<String, Vec<String>>>,
}

pub async fn node(scope: Scope) {
    let node = Arc::new(Node { client: scope.client.clone(), since: Mutex::default(), executions: Mutex::default() });
    let controller = Controller::new_with(scope.all(POD), watcher::Config::default(), POD.resource());
    controller.run(|pod, node| async move { node.tend(&pod).await }, try_again, node).for_each(|_| async {}).await;
}

impl Node {
    async fn tend(&self, pod: &DynamicObject) -> kube::Result<Action> {
        let api = POD.within(&self.client, &pod.namespace().unwrap_or_default());
        let (job, name) = (Job::from_annotations(pod.annotations()), pod.name_any());
        let phase = pod.data["status"]["phase"].as_str().unwrap_or_default();
        let is_driver = pod.labels().get("spark-role").is_some_and(|role| role == "driver");
        let over = matches!(phase, "Succeeded" | "Failed");
        if pod.metadata.deletion_timestamp.is_some() {
            let remaining = self.remaining(pod, true, job.stop_takes);
            if !over && !remaining.is_zero() && pod.metadata.deletion_grace_period_seconds != Some(0) {
                return Ok(Action::requeue(remaining));
            }
            if phase == "Running" && !job.manual {
                return set_status(&api, pod, ended(pod, job.stop_exit_code)).await;
            }
            self.since.lock().retain(|(uid, _), _| Some(uid) != pod.metadata.uid.as_ref());
            let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
            api.delete(&name, &DeleteParams { grace_period_seconds: Some(0), preconditions, ..Default::default() })
                .await?;
        } else if let Some(message) = &job.unschedulable {
            let condition =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
            return set_status(&api, pod, json!({"conditions": [condition]})).await;
        } else if pod.data["spec"]["nodeName"].is_null() {
            let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name, "uid": pod.uid()}, "target": {"name": NODE}});
            api.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await?;
        } else if job.manual {
        } else if phase == "Pending" {
            start_executors(&api, pod).await?;
            return set_status(&api, pod, status(pod, "Running", &json!({"running": {"startedAt": now()}}))).await;
        } else if phase == "Running" && is_driver {
            let (code, remaining) = (self.exit_code(pod, &job), self.remaining(pod, false, job.runs_for));
            if !remaining.is_zero() {
                return Ok(Action::requeue(remaining));
            }
            let executors =
                ListParams::default().labels(&format!("simulated-driver={}", pod.uid().unwrap_or_default()));
            api.delete_collection(&DeleteParams::default(), &executors).await?;
            return set_status(&api, pod, ended(pod, code)).await;
        }
        Ok(Action::await_change())
    }

    fn remaining(&self, pod: &DynamicObject, deleting: bool, total: Duration) -> Duration {
        let key = (pod.uid().unwrap_or_default(), deleting);
        total.saturating_sub(self.since.lock().entry(key).or_insert_with(Instant::now).elapsed())
    }

    fn exit_code(&self, driver: &DynamicObject, job: &Job) -> i32 {
        let run = driver.labels().get("sparkgate.dev/run-id").cloned().unwrap_or_else(|| driver.name_any());
        let (mut executions, uid) = (self.executions.lock(), driver.uid().unwrap_or_default());
        let drivers = executions.entry(run).or_default();
        if drivers.last() != Some(&uid) {
            drivers.push(uid);
        }
        job.exit_codes[drivers.len().min(job.exit_codes.len()) - 1]
    }
}

async fn start_executors(api: &Api<DynamicObject>, driver: &DynamicObject) -> kube::Result<()> {
    let mut annotations = driver.annotations().clone();
    let Some(wanted) = annotations.remove(&pods::executors_annotation()) else { return Ok(()) };
    let (mut wanted, uid): (Value, _) =
        (serde_json::from_str(&wanted).unwrap_or_default(), driver.uid().unwrap_or_default());
    wanted["labels"]["simulated-driver"] = uid.clone().into();
    let owner = pods::owner(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": driver.metadata}), false);
    for number in 1..=wanted["count"].as_u64().unwrap_or(0) {
        let name = format!("{}-{}-exec-{number}", driver.name_any().trim_end_matches("-driver"), &uid[..8]);
        let metadata =
            json!({"name": name, "labels": wanted["labels"], "annotations": annotations, "ownerReferences": [owner]});
        match pods::create(api, pods::pod(metadata, &["spark-kubernetes-executor"])).await {
            // Spark goes on without an executor that the cluster refuses.
            Ok(_) | Err(kube::Error::Api(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn status(pod: &DynamicObject, phase: &str, state: &Value) -> Value {
    let ready = phase == "Running";
    let status = |container: &Value| json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": ready, "restartCount": 0, "state": state});
    let statuses: Vec<Value> = pod.data["spec"]["containers"].as_array().into_iter().flatten().map(status).collect();
    json!({"phase": phase, "containerStatuses": statuses, "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]})
}

fn ended(pod: &DynamicObject, code: i32) -> Value {
    let started = &pod.data["status"]["containerStatuses"][0]["state"]["running"]["startedAt"];
    let (phase, reason) = if code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
    status(
        pod,
        phase,
        &json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now()}}),
    )
}

async fn set_status(api: &Api<DynamicObject>, pod: &DynamicObject, status: Value) -> kube::Result<Action> {
    let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
    api.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Merge(patch))
        .await
        .map(|_| Action::await_change())
}
