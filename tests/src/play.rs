//! Lets a test play the operator and the kubelet, to reach states that a working cluster seldom shows.

use serde_json::{Value, json};
use sparkgate::Run;
use sparkgate_sandbox::stand_in::{EVENT, NODE};

use crate::{DRIVER, Job, Operator, Setup, World};

/// A run named `job`, whose Kubeflow application exists and has no status yet.
pub struct Play {
    pub world: World,
    pub run: Run,
}

impl Play {
    pub async fn new(setup: Setup, job: Job) -> Self {
        let world = setup.operator(Operator::None).start().await;
        let run = world.submit("job", &job).await;
        world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
        Self { world, run }
    }

    /// A run whose only container is running, as the operator and the gateway both know.
    pub async fn running(setup: Setup, job: Job) -> Self {
        let play = Self::new(setup, job).await;
        play.create_driver(&[DRIVER]).await;
        play.report("RUNNING", "").await;
        play.driver("Running", running()).await;
        play.world.running(&play.run).await;
        play
    }

    pub async fn create_driver(&self, containers: &[&str]) {
        let containers: Vec<Value> = containers.iter().map(|name| json!({"name": name, "image": "none"})).collect();
        self.create_driver_with(json!({"containers": containers})).await;
    }

    pub async fn create_driver_with(&self, mut spec: Value) {
        (spec["nodeName"], spec["restartPolicy"]) = (NODE.into(), "Never".into());
        let labels = json!({
            "sparkoperator.k8s.io/app-name": "job",
            "sparkoperator.k8s.io/submission-id": "first",
            "sparkgate.dev/run-id": self.run.run_id,
            "spark-role": "driver",
        });
        let annotations = &Job::quick().manual().0["spec"]["driver"]["annotations"];
        self.world
            .pods()
            .create(
                json!({"metadata": {"name": "job-driver", "labels": labels, "annotations": annotations}, "spec": spec}),
            )
            .await;
    }

    /// The operator reports on its first submission.
    pub async fn report(&self, state: &str, error: &str) {
        let status = json!({
            "applicationState": {"state": state, "errorMessage": error},
            "driverInfo": {"podName": "job-driver"},
            "submissionID": "first",
            "submissionAttempts": 1,
            "executionAttempts": 1,
        });
        self.world.applications().set_status("job", status).await;
    }

    /// The kubelet reports the pod's phase and the driver container's state.
    pub async fn driver(&self, phase: &str, state: Value) {
        self.pod(json!({"phase": phase}), &[(DRIVER, state)]).await;
    }

    /// The kubelet reports this status, with these containers' states.
    pub async fn pod(&self, mut status: Value, containers: &[(&str, Value)]) {
        status["containerStatuses"] = Self::statuses(containers);
        self.world.pods().set_status("job-driver", status).await;
    }

    /// The kubelet sends this Event about the driver's container, or with `Evicted` about its pod.
    pub async fn event(&self, reason: &str, message: &str) {
        let kind = if matches!(reason, "Killing" | "Pulling") { "Normal" } else { "Warning" };
        self.event_with(json!({"type": kind, "reason": reason, "message": message})).await;
    }

    pub async fn event_with(&self, mut event: Value) {
        let uid = self.world.pods().get("job-driver").await.unwrap()["metadata"]["uid"].take();
        let path = (event["reason"] != "Evicted").then(|| format!("spec.containers{{{DRIVER}}}"));
        let about = json!({"kind": "Pod", "namespace": self.world.namespace, "name": "job-driver", "uid": uid, "fieldPath": path});
        for (field, value) in [
            ("involvedObject", about),
            ("firstTimestamp", now().into()),
            ("metadata", json!({"generateName": "event-"})),
        ] {
            event.as_object_mut().unwrap().entry(field).or_insert(value);
        }
        self.world.objects(EVENT).create(event).await;
    }

    pub fn statuses(containers: &[(&str, Value)]) -> Value {
        let status = |(name, state): &(&str, Value)| json!({"name": name, "image": "spark:4", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        containers.iter().map(status).collect()
    }

    pub async fn shows(&self, status: &str) -> Run {
        self.world.until_status(&self.run, status).await
    }

    pub async fn ends(&self, status: &str) -> Run {
        self.world.ends(&self.run, status).await
    }

    /// Waits until the run shows this state of the operator's, so the gateway has weighed it.
    pub async fn has_heard(&self, operator_state: &str) -> Run {
        self.world.until(&self.run, |run| run.operator_state.as_deref() == Some(operator_state)).await
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub fn running() -> Value {
    json!({"running": {"startedAt": now()}})
}

pub fn exited(code: i32, reason: &str) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now(), "finishedAt": now()}})
}

pub fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}
