//! The statuses that the stand-in node writes. `tests/tests/node` compares them with a real kubelet's.

use serde_json::{Value, json};

/// The current time as Kubernetes stores it.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// A pod, as JSON.
#[derive(Clone, Copy)]
pub struct Pod<'a>(pub &'a Value);

impl<'a> Pod<'a> {
    pub fn containers(self) -> impl Iterator<Item = &'a Value> {
        items(&self.0["spec"]["containers"])
    }

    pub fn inits(self) -> impl Iterator<Item = &'a Value> {
        items(&self.0["spec"]["initContainers"])
    }

    /// The container's state as last written.
    fn state(self, container: &Value) -> &'a Value {
        &self.written(container)["state"]
    }

    pub fn has_new_image(self, container: &Value) -> bool {
        self.runs(container) && self.written(container)["image"] != container["image"]
    }

    fn written(self, container: &Value) -> &'a Value {
        let mut all =
            ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|it| items(&self.0["status"][it]));
        all.find(|status| status["name"] == container["name"]).unwrap_or(&Value::Null)
    }

    fn runs(self, container: &Value) -> bool {
        self.state(container)["running"].is_object()
    }

    /// A sidecar that ignores the end of Spark, and SIGTERM too. Any other ends when Spark does.
    fn runs_on(self, container: &Value) -> bool {
        is_native_sidecar(container)
            || (container["command"] == json!(["sleep", "inf"]) && self.containers().count() > 1)
    }

    pub fn spark_runs(self) -> bool {
        self.containers().any(|container| self.runs(container) && !self.runs_on(container))
    }

    /// Whether a container runs that keeps the pod from ending.
    pub fn is_kept_running(self) -> bool {
        self.containers().any(|container| self.runs(container))
    }

    /// The containers that run, as an Event names them.
    pub fn running_paths(self) -> Vec<String> {
        let inits = self.inits().filter(|it| self.runs(it)).map(|it| path("initContainers", it));
        inits.chain(self.containers().filter(|it| self.runs(it)).map(|it| path("containers", it))).collect()
    }

    pub fn waiting(self, is_set_up: bool, reason: &str, message: Option<&str>) -> Value {
        self.status("Pending", is_set_up, |_, _| json!({"waiting": {"reason": reason, "message": message}}))
    }

    /// Every init container has done its work, unless it is `false`. Then nothing after it starts.
    pub fn started(self) -> Value {
        let failed = self.inits().position(|init| init["command"] == json!(["false"]));
        self.status(if failed.is_some() { "Pending" } else { "Running" }, true, |container, position| match failed {
            Some(failed) if position == failed => self.terminated(container, 1),
            Some(failed) if position > failed => json!({"waiting": {"reason": "PodInitializing"}}),
            _ if position < self.inits().count() && !is_native_sidecar(container) => self.terminated(container, 0),
            _ => json!({"running": {"startedAt": now()}}),
        })
    }

    pub fn has_failed_init(self) -> bool {
        self.inits().any(|init| !is_native_sidecar(init) && self.state(init)["terminated"]["exitCode"] == 1)
    }

    pub fn has_sandbox(self) -> bool {
        items(&self.0["status"]["conditions"])
            .any(|it| it["type"] == "PodReadyToStartContainers" && it["status"] == "True")
    }

    /// Its sandbox has died, and its containers still run.
    pub fn without_sandbox(self) -> Value {
        self.status("Running", false, |container, _| self.state(container).clone())
    }

    /// The first write after Spark's exit, which has no phase or cause yet. A pod that was stopped has no sandbox.
    pub fn exited(self, code: i32, was_stopped: bool) -> Value {
        self.status("Running", !was_stopped, |container, _| match (self.runs(container), self.runs_on(container)) {
            (true, false) => self.terminated(container, code),
            (true, true) if was_stopped => self.terminated(container, 137),
            _ => self.state(container).clone(),
        })
    }

    /// The last write. The phase goes by the exit codes.
    pub fn ended(self) -> Value {
        let succeeded = self.containers().all(|container| self.state(container)["terminated"]["exitCode"] == 0);
        self.status(if succeeded { "Succeeded" } else { "Failed" }, false, |container, _| {
            if self.runs(container) { self.terminated(container, 137) } else { self.state(container).clone() }
        })
    }

    /// The last write for a pod that was deleted before it started.
    pub fn abandoned(self) -> Value {
        self.status(
            "Failed",
            false,
            |_, _| json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}),
        )
    }

    fn terminated(self, container: &Value, code: i32) -> Value {
        let started = self.state(container)["running"]["startedAt"].as_str().map_or_else(now, Into::into);
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now()}})
    }

    /// `state` gets each container and its position, init containers first.
    fn status(self, phase: &str, is_set_up: bool, state: impl Fn(&Value, usize) -> Value) -> Value {
        let status = |(position, container): (usize, &Value)| {
            let state = state(container, position);
            let runs = state["running"].is_object();
            json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": runs, "started": runs, "restartCount": 0, "state": state})
        };
        let mut inits: Vec<Value> = self.inits().chain(self.containers()).enumerate().map(status).collect();
        let containers = inits.split_off(self.inits().count());
        let ours =
            [("PodReadyToStartContainers", is_set_up), ("Ready", containers.iter().all(|it| it["ready"] == true))];
        let others =
            items(&self.0["status"]["conditions"]).filter(|it| ours.iter().all(|(kind, _)| it["type"] != *kind));
        let ours = ours.map(|(kind, holds)| json!({"type": kind, "status": if holds { "True" } else { "False" }}));
        let conditions: Vec<Value> = others.cloned().chain(ours).collect();
        json!({"phase": phase, "initContainerStatuses": inits, "containerStatuses": containers, "conditions": conditions})
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// How an Event names a container.
pub fn path(list: &str, container: &Value) -> String {
    format!("spec.{list}{{{}}}", container["name"].as_str().unwrap_or_default())
}

fn is_native_sidecar(container: &Value) -> bool {
    container["restartPolicy"] == "Always"
}
