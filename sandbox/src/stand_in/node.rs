//! A stand-in for the scheduler and the kubelet: it binds pods, writes their status, and removes them when
//! their termination ends. Only a bound pod terminates slowly, and that is the race under test.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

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
    EVENT, POD, Scope, Type,
    container::{Container, Program},
    executors,
    job::{Job, Mishap},
    kubelet::{self, Containers},
    pod_status::{Pod, now},
    pods,
    scope::try_again,
    trouble::{self, Note},
};
use crate::process::Scratch;

/// The node's name. One that serves a single namespace has that namespace appended.
pub const NODE: &str = "sandbox";
const POLL: Duration = Duration::from_millis(100);

struct Node {
    name: String,
    client: Client,
    spark_home: Option<PathBuf>,
    containers: Containers,
    /// When the node began to stop each pod, by UID, and its cause unless the pod was deleted.
    stopping: Mutex<HashMap<String, (Instant, Option<Note>)>>,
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
        stopping: Mutex::default(),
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
        let (api, job, spec) = (self.pods(pod), Job::from_annotations(pod.annotations()), &pod.data["spec"]);
        let is_deleted = pod.metadata.deletion_timestamp.is_some();
        if !is_deleted && (spec["nodeName"].is_null() || job.unschedulable.is_some()) {
            return self.schedule(pod, &job).await;
        }
        let is_stopping = is_deleted || self.stopping.lock().contains_key(&pod.uid().unwrap_or_default());
        let state = Pod(&pod.data);
        match pod.data["status"]["phase"].as_str().unwrap_or_default() {
            "Succeeded" | "Failed" => {}
            _ if job.manual && is_deleted => return self.linger(pod, &job).await,
            _ if job.manual => {}
            "Pending" if state.has_failed_init() => return self.finish(pod, &job).await,
            "Pending" if is_deleted => return self.linger(pod, &job).await,
            "Pending" => return self.set_up(pod, &job).await,
            _ if !state.is_kept_running() => return self.finish(pod, &job).await,
            _ if is_stopping => return self.stop(pod, &job, None).await,
            _ if state.spark_runs() => return self.follow(pod, &job).await,
            _ => {}
        }
        if is_deleted { remove(&api, pod).await } else { Ok(Action::await_change()) }
    }

    fn pods(&self, beside: &DynamicObject) -> Api<DynamicObject> {
        POD.within(&self.client, &beside.namespace().unwrap_or_default())
    }

    async fn schedule(&self, pod: &DynamicObject, job: &Job) -> kube::Result<Action> {
        let (api, name) = (self.pods(pod), pod.name_any());
        let too_large = trouble::is_too_large(Pod(&pod.data)).then_some("0/1 nodes are available: 1 Insufficient cpu.");
        if let Some(message) = job.unschedulable.as_deref().or(too_large) {
            if message.is_empty() {
                return Ok(Action::await_change());
            }
            let condition =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
            return set_status(&api, pod, json!({"conditions": [condition]})).await;
        }
        if pod.data["spec"]["schedulingGates"][0].is_null() {
            let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name, "uid": pod.uid()}, "target": {"name": self.name}});
            api.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await?;
        }
        Ok(Action::await_change())
    }

    async fn set_up(&self, pod: &DynamicObject, job: &Job) -> kube::Result<Action> {
        let (api, state) = (self.pods(pod), Pod(&pod.data));
        if trouble::is_too_large(state) {
            let message = "Pod was rejected: Node didn't have enough resource: cpu";
            return set_status(&api, pod, json!({"phase": "Failed", "reason": "OutOfcpu", "message": message})).await;
        }
        if let Some(missing) =
            trouble::missing_volume(&self.client, &pod.namespace().unwrap_or_default(), state).await?
        {
            self.note(pod, &missing).await;
            set_status(&api, pod, state.waiting(false, "ContainerCreating", None)).await?;
            return Ok(Action::requeue(5 * POLL));
        }
        if let Some(message) = trouble::invalid_image(state) {
            return set_status(&api, pod, state.waiting(true, "InvalidImageName", Some(&message))).await;
        }
        if let Some(message) = trouble::runs_as_root(state) {
            return set_status(&api, pod, state.waiting(true, "CreateContainerConfigError", Some(message))).await;
        }
        let status = state.started();
        if status["phase"] == "Running"
            && !self.start(pod, job).map_err(|error| kube::Error::Service(error.into()))?.is_real()
        {
            executors::start(&api, pod).await?;
        }
        set_status(&api, pod, status).await
    }

    /// Waits for a driver's own end, or for a reason to stop it.
    async fn follow(&self, pod: &DynamicObject, job: &Job) -> kube::Result<Action> {
        let is_driver = pod.labels().get("spark-role").is_some_and(|role| role == "driver");
        let Some(container) = self.container(pod).filter(|_| is_driver) else { return Ok(Action::await_change()) };
        let (age, simulated) = (container.started.elapsed(), self.exit_code(pod, job));
        let stop = trouble::first_stop(Pod(&pod.data), job);
        let next = stop.as_ref().map_or(job.runs_for, |stop| stop.after.min(job.runs_for));
        let code = match (container.poll_spark(), stop.filter(|stop| stop.after <= age)) {
            (Some(code), _) => code,
            (None, Some(_)) if job.befalls == Some(Mishap::DeadSandbox) && Pod(&pod.data).has_sandbox() => {
                return set_status(&self.pods(pod), pod, Pod(&pod.data).without_sandbox()).await;
            }
            (None, Some(stop)) => return self.stop(pod, job, Some(stop.cause)).await,
            (None, None) if container.is_real() => return Ok(Action::requeue(POLL)),
            (None, None) if job.runs_for <= age => simulated,
            (None, None) => return Ok(Action::requeue(next - age)),
        };
        executors::delete(&self.pods(pod), pod).await?;
        self.exit(pod, code, false).await
    }

    /// How long ago the node began to stop the pod. If that is now, it says so in Events.
    async fn begin_to_stop(&self, pod: &DynamicObject, job: &Job, cause: Option<Note>) -> Duration {
        let uid = pod.uid().unwrap_or_default();
        if let Some((since, _)) = self.stopping.lock().get(&uid) {
            return since.elapsed();
        }
        self.stopping.lock().insert(uid, (Instant::now(), cause.clone()));
        if let Some(cause) = &cause {
            self.note(pod, cause).await;
        }
        if !job.manual {
            self.note_killing(pod).await;
        }
        Duration::ZERO
    }

    async fn stop(&self, pod: &DynamicObject, job: &Job, cause: Option<Note>) -> kube::Result<Action> {
        let waited = self.begin_to_stop(pod, job, cause).await;
        let own_grace = pod.data["spec"]["terminationGracePeriodSeconds"].as_i64();
        let grace = Duration::from_secs(pod.metadata.deletion_grace_period_seconds.or(own_grace).unwrap_or(0) as u64);
        if let Some(spark) = self.container(pod).filter(|container| container.is_real()) {
            spark.stop_spark(waited >= grace);
            let Some(code) = spark.poll_spark() else { return Ok(Action::requeue(POLL)) };
            return self.exit(pod, code, true).await;
        }
        // A stop that takes longer than the grace stands for a node that hangs.
        let (takes, code) = if job.ignores_sigterm { (grace, 137) } else { (job.stop_takes, job.stop_exit_code) };
        if waited < takes && !grace.is_zero() {
            return Ok(Action::requeue(takes - waited));
        }
        self.exit(pod, code, true).await
    }

    /// Removes a deleted pod in which nothing of the node's runs, after the time that its stop takes.
    async fn linger(&self, pod: &DynamicObject, job: &Job) -> kube::Result<Action> {
        let waited = self.begin_to_stop(pod, job, None).await;
        if waited < job.stop_takes && pod.metadata.deletion_grace_period_seconds.unwrap_or(0) > 0 {
            return Ok(Action::requeue(job.stop_takes - waited));
        }
        if !job.manual && pod.data["status"]["containerStatuses"].is_array() {
            return set_status(&self.pods(pod), pod, Pod(&pod.data).abandoned()).await;
        }
        remove(&self.pods(pod), pod).await
    }

    async fn finish(&self, pod: &DynamicObject, job: &Job) -> kube::Result<Action> {
        self.note_killing(pod).await;
        let mut status = Pod(&pod.data).ended();
        let cause = self.stopping.lock().get(&pod.uid().unwrap_or_default()).and_then(|(_, cause)| cause.clone());
        if let Some(cause) =
            cause.as_ref().filter(|_| matches!(job.befalls, Some(Mishap::Pressure | Mishap::CriticalPod)))
        {
            let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", "message": cause.message});
            status["conditions"].as_array_mut().into_iter().for_each(|all| all.push(mark.clone()));
        }
        // An eviction is left out of the status if the containers took it well.
        let is_told =
            |it: &Note| it.reason == "DeadlineExceeded" || (it.reason == "Evicted" && status["phase"] == "Failed");
        if let Some(cause) = cause.filter(is_told) {
            (status["phase"], status["reason"], status["message"]) =
                ("Failed".into(), cause.reason.into(), cause.message.into());
        }
        set_status(&self.pods(pod), pod, status).await
    }

    async fn note_killing(&self, pod: &DynamicObject) {
        for path in Pod(&pod.data).running_paths() {
            let message = "Stopping container".into();
            self.note(pod, &Note { kind: "Normal", reason: "Killing", path: Some(path), message }).await;
        }
    }

    /// Sends an Event, or counts it as repeated. Like a kubelet, it does not mind if that fails.
    async fn note(&self, pod: &DynamicObject, Note { kind, reason, path, message }: &Note) {
        let (namespace, uid) = (pod.namespace().unwrap_or_default(), pod.uid().unwrap_or_default());
        let about =
            json!({"kind": "Pod", "namespace": namespace, "name": pod.name_any(), "uid": uid, "fieldPath": path});
        let name = format!("{uid}.{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one((path, message)));
        let event = json!({
            "metadata": {"name": name}, "involvedObject": about, "type": kind, "reason": reason, "message": message,
            "firstTimestamp": now(), "lastTimestamp": now(),
        });
        let events = EVENT.within(&self.client, &namespace);
        if pods::create(&events, event).await.is_err() {
            let _ = events.patch(&name, &PatchParams::default(), &Patch::Merge(json!({"lastTimestamp": now()}))).await;
        }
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

    async fn exit(&self, pod: &DynamicObject, code: i32, was_stopped: bool) -> kube::Result<Action> {
        if let Some(container) = self.container(pod) {
            container.end((!container.is_real()).then(|| format!("exiting with code {code}")));
        }
        set_status(&self.pods(pod), pod, Pod(&pod.data).exited(code, was_stopped)).await
    }

    /// A pod's log goes with it, though whoever has it open can read on to its end.
    fn forget(&self, pod: &DynamicObject) {
        let uid = pod.uid().unwrap_or_default();
        self.stopping.lock().remove(&uid);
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

async fn remove(api: &Api<DynamicObject>, pod: &DynamicObject) -> kube::Result<Action> {
    let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
    let params = DeleteParams { grace_period_seconds: Some(0), preconditions, ..Default::default() };
    api.delete(&pod.name_any(), &params).await.map(|_| Action::await_change())
}

async fn set_status(api: &Api<DynamicObject>, pod: &DynamicObject, status: Value) -> kube::Result<Action> {
    let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
    api.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Merge(patch))
        .await
        .map(|_| Action::await_change())
}
