//! A stand-in for the scheduler and the kubelet: it binds pods, writes their status, and removes them when
//! their termination ends. Only a bound pod terminates slowly, and that is the race under test.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
    runtime::{Controller, WatchStreamExt, controller::Action, watcher},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    POD, Scope, Type,
    container::{Container, Program},
    job::Job,
    kubelet::{self, Containers},
    now, pods, try_again,
};
use crate::process::Scratch;

/// The node's name. One that serves a single namespace has that namespace appended.
pub const NODE: &str = "sandbox";
const POLL_SPARK: Duration = Duration::from_millis(100);

struct Node {
    name: String,
    client: Client,
    spark_home: Option<PathBuf>,
    containers: Containers,
    /// When each pod, by UID, was first seen being deleted.
    deleting: Mutex<HashMap<String, Instant>>,
    /// The UIDs of each run's drivers, in order.
    executions: Mutex<HashMap<String, Vec<String>>>,
    scratch: Scratch,
}

/// Registers a node, and returns the future that runs it. With a Spark, drivers run for real.
pub async fn node(scope: Scope, spark_home: Option<PathBuf>) -> Result<impl Future<Output = ()>> {
    let name = scope.namespace.as_ref().map_or(NODE.into(), |namespace| format!("{NODE}-{namespace}"));
    let containers = Containers::default();
    let (port, serving) = kubelet::listen(containers.clone()).await?;
    let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
    let nodes = Api::all_with(scope.client.clone(), &Type("v1", "Node").resource());
    pods::create(&nodes, json!({"metadata": {"name": name}, "status": status})).await?;
    let (client, scratch) = (scope.client.clone(), Scratch::new()?);
    let node = Arc::new(Node {
        name,
        client,
        spark_home,
        containers,
        deleting: Mutex::default(),
        executions: Mutex::default(),
        scratch,
    });
    let controller = Controller::new_with(scope.all(POD), watcher::Config::default(), POD.resource());
    let tending = controller
        .run(|pod, node| async move { node.tend(&pod).await }, try_again, node.clone())
        .for_each(|_| async {});
    let mut events = watcher(scope.all(POD), watcher::Config::default()).default_backoff().boxed();
    let forgetting = async move {
        while let Some(event) = events.next().await {
            if let Ok(watcher::Event::Delete(pod)) = event {
                node.forget(&pod);
            }
        }
    };
    Ok(async { drop(tokio::join!(tending, forgetting, serving)) })
}

fn key(pod: &DynamicObject) -> (String, String) {
    (pod.namespace().unwrap_or_default(), pod.name_any())
}

impl Node {
    async fn tend(&self, pod: &DynamicObject) -> kube::Result<Action> {
        let api = POD.within(&self.client, &pod.namespace().unwrap_or_default());
        let (job, name) = (Job::from_annotations(pod.annotations()), pod.name_any());
        let phase = pod.data["status"]["phase"].as_str().unwrap_or_default();
        let is_driver = pod.labels().get("spark-role").is_some_and(|role| role == "driver");
        if pod.metadata.deletion_timestamp.is_some() {
            return self.terminate(&api, pod, &job).await;
        } else if let Some(message) = &job.unschedulable {
            let condition =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
            return set_status(&api, pod, json!({"conditions": [condition]})).await;
        } else if pod.data["spec"]["nodeName"].is_null() {
            let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name, "uid": pod.uid()}, "target": {"name": self.name}});
            api.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await?;
        } else if job.manual {
        } else if phase == "Pending" {
            if !self.start(pod, &job).map_err(|error| kube::Error::Service(error.into()))?.is_real() {
                start_executors(&api, pod).await?;
            }
            return set_status(&api, pod, status(pod, "Running", &json!({"running": {"startedAt": now()}}))).await;
        } else if let Some(container) = self.container(pod).filter(|_| phase == "Running" && is_driver) {
            let (simulated, remaining) =
                (self.exit_code(pod, &job), job.runs_for.saturating_sub(container.started.elapsed()));
            let code = match container.poll_spark() {
                Some(code) => code,
                None if container.is_real() => return Ok(Action::requeue(POLL_SPARK)),
                None if remaining.is_zero() => simulated,
                None => return Ok(Action::requeue(remaining)),
            };
            // By name, since a selector would make the API server go through the whole namespace.
            for (_, executor) in executors(pod) {
                pods::delete(&api, &executor).await?;
            }
            return self.exit(&api, pod, code).await;
        }
        Ok(Action::await_change())
    }

    async fn terminate(&self, api: &Api<DynamicObject>, pod: &DynamicObject, job: &Job) -> kube::Result<Action> {
        let waited = self.deleting.lock().entry(pod.uid().unwrap_or_default()).or_insert_with(Instant::now).elapsed();
        let (phase, grace) = (&pod.data["status"]["phase"], pod.metadata.deletion_grace_period_seconds.unwrap_or(0));
        if let Some(spark) = self.container(pod).filter(|container| container.is_real() && phase == "Running") {
            spark.stop_spark(waited.as_secs() as i64 >= grace);
            return match spark.poll_spark() {
                Some(code) => self.exit(api, pod, code).await,
                None => Ok(Action::requeue(POLL_SPARK)),
            };
        }
        if phase != "Succeeded" && phase != "Failed" && waited < job.stop_takes && grace > 0 {
            return Ok(Action::requeue(job.stop_takes - waited));
        }
        if phase == "Running" && !job.manual {
            return self.exit(api, pod, job.stop_exit_code).await;
        }
        let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
        api.delete(
            &pod.name_any(),
            &DeleteParams { grace_period_seconds: Some(0), preconditions, ..Default::default() },
        )
        .await?;
        Ok(Action::await_change())
    }

    fn container(&self, pod: &DynamicObject) -> Option<Arc<Container>> {
        self.containers
            .lock()
            .get(&key(pod))
            .filter(|(uid, _)| Some(uid) == pod.metadata.uid.as_ref())
            .map(|(_, container)| container.clone())
    }

    fn start(&self, pod: &DynamicObject, job: &Job) -> Result<Arc<Container>> {
        if let Some(started) = self.container(pod) {
            return Ok(started);
        }
        let uid = pod.uid().unwrap_or_default();
        let container = Arc::new(Container::new(&self.scratch.join(&uid))?);
        let program = pod.annotations().get(&Program::annotation()).filter(|_| !job.stays_simulated);
        match program.zip(self.spark_home.as_ref()) {
            Some((program, home)) => container.run_spark(&serde_json::from_str(program)?, home)?,
            None => {
                container.print(format!("{} is simulated: no Spark code runs", pod.name_any()));
                (1..=job.log_lines)
                    .for_each(|number| container.print(format!("line {number} {}", "é".repeat(job.log_width / 2))));
            }
        }
        self.containers.lock().insert(key(pod), (uid, container.clone()));
        Ok(container)
    }

    async fn exit(&self, api: &Api<DynamicObject>, pod: &DynamicObject, code: i32) -> kube::Result<Action> {
        if let Some(container) = self.container(pod) {
            container.end((!container.is_real()).then(|| format!("exiting with code {code}")));
        }
        set_status(api, pod, ended(pod, code)).await
    }

    /// A pod's log goes with it, though whoever has it open can read on to its end.
    fn forget(&self, pod: &DynamicObject) {
        let uid = pod.uid().unwrap_or_default();
        self.deleting.lock().remove(&uid);
        if let Some(container) = self.container(pod) {
            self.containers.lock().retain(|_, (other, _)| *other != uid);
            container.stop_spark(true);
            container.end(None);
        }
        let _ = std::fs::remove_dir_all(self.scratch.join(&uid));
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

/// What the driver asks for: a count and labels.
fn wanted_executors(driver: &DynamicObject) -> Value {
    let wanted = driver.annotations().get(&pods::executors_annotation());
    wanted.and_then(|wanted| serde_json::from_str(wanted).ok()).unwrap_or_default()
}

/// The number and name of each of the driver's executors.
fn executors(driver: &DynamicObject) -> impl Iterator<Item = (u64, String)> + use<> {
    let prefix = format!("{}-{:.8}", driver.name_any().trim_end_matches("-driver"), driver.uid().unwrap_or_default());
    (1..=wanted_executors(driver)["count"].as_u64().unwrap_or(0))
        .map(move |number| (number, format!("{prefix}-exec-{number}")))
}

async fn start_executors(api: &Api<DynamicObject>, driver: &DynamicObject) -> kube::Result<()> {
    let (mut annotations, mut labels) = (driver.annotations().clone(), wanted_executors(driver)["labels"].take());
    annotations.remove(&pods::executors_annotation());
    annotations.remove(&Program::annotation());
    let owner = pods::owner(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": driver.metadata}), false);
    for (number, name) in executors(driver) {
        labels["spark-exec-id"] = number.to_string().into();
        let metadata = json!({"name": name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]});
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
