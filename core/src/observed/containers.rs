//! Finds Spark among a pod's containers, and reads how it ended.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{
    Container, ContainerStateTerminated, ContainerStatus, PodCondition, PodSpec, PodStatus,
};
use sparkgate_text::{brief, clip};

use crate::adapter::DRIVER_CONTAINER;

/// How a container ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exit {
    /// Set if an init container ended the pod before Spark started.
    pub init_container: Option<String>,
    pub code: i32,
    pub reason: String,
    /// The runtime's, such as why it could not start the container.
    pub message: String,
    pub at: Option<Timestamp>,
}

pub struct Containers<'a> {
    pub spec: &'a PodSpec,
    pub status: &'a PodStatus,
    /// The one that runs Spark. A pod template can rename it, and a sidecar can come first.
    pub spark: Option<&'a Container>,
}

impl<'a> Containers<'a> {
    /// `role` is the pod's `spark-role` label, after which a cluster's container is named.
    pub fn of(spec: &'a PodSpec, status: &'a PodStatus, role: &str) -> Self {
        let all = || spec.containers.iter();
        let is_named = |it: &&Container| [DRIVER_CONTAINER, "spark-kubernetes-executor"].contains(&&*it.name);
        let has_sparks_variable = |it: &&Container| {
            it.env.iter().flatten().any(|env| ["SPARK_DRIVER_BIND_ADDRESS", "SPARK_EXECUTOR_ID"].contains(&&*env.name))
        };
        let mut containers = Self { spec, status, spark: None };
        // With nothing to tell them apart, the one with the least claim to success speaks for the pod.
        let claim = |it: &&Container| containers.status_of(it).and_then(ended).map(|ended| ended.exit_code == 0);
        containers.spark = all()
            .find(is_named)
            .or_else(|| all().find(has_sparks_variable))
            .or_else(|| all().find(|it| it.name == role))
            .or_else(|| all().min_by_key(claim));
        containers
    }

    pub fn status_of(&self, container: &Container) -> Option<&'a ContainerStatus> {
        let all = self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        all.flatten().find(|status| status.name == container.name)
    }

    pub fn sparks_status(&self) -> Option<&'a ContainerStatus> {
        self.status_of(self.spark?)
    }

    pub fn inits(&self) -> impl Iterator<Item = &'a Container> + use<'a> {
        self.spec.init_containers.iter().flatten()
    }

    pub fn any_runs(&self) -> bool {
        self.inits().chain(&self.spec.containers).filter_map(|it| self.status_of(it)).any(runs)
    }

    /// The container whose end is the pod's: Spark's, or an init container that has failed.
    fn last(&self) -> Option<(&'a Container, &'a ContainerStateTerminated)> {
        let phase = self.status.phase.as_deref();
        match self.sparks_status().and_then(ended) {
            Some(end) if phase == Some("Running") && restarts_after(self.spark?, end.exit_code) => None,
            Some(end) => Some((self.spark?, end)),
            None if phase == Some("Failed") => self
                .inits()
                .filter(|init| !is_sidecar(init))
                .find_map(|init| Some((init, ended(self.status_of(init)?).filter(|end| end.exit_code != 0)?))),
            None => None,
        }
    }

    /// What that container wrote as its last words. Spark's log is read whole, so the kubelet's copy of its end adds nothing.
    pub fn termination_message(&self) -> Option<&'a str> {
        let (container, ended) = self.last().filter(|(_, ended)| has_jobs_words(ended))?;
        let may_be_log = container.termination_message_policy.as_deref() == Some("FallbackToLogsOnError");
        let message = ended.message.as_deref()?;
        (!may_be_log || self.spark != Some(container) || message.lines().count() == 1).then_some(message)
    }

    pub fn exit(&self) -> Option<Exit> {
        let (container, ended) = self.last()?;
        Some(Exit {
            init_container: (self.spark != Some(container)).then(|| container.name.clone()),
            code: ended.exit_code,
            reason: clip(ended.reason.as_deref().unwrap_or_default(), 64),
            message: brief(ended.message.as_deref().filter(|_| !has_jobs_words(ended)).unwrap_or_default()),
            at: ended.finished_at.as_ref().map(|time| time.0),
        })
    }

    /// Whether a sidecar ran on for so long after this end that no stop of the whole pod can have caused both.
    pub fn outlived(&self, end: Timestamp, margin: SignedDuration) -> bool {
        let grace = SignedDuration::from_secs(self.spec.termination_grace_period_seconds.unwrap_or(30));
        let ends = self.status.container_statuses.iter().flatten().filter_map(|it| ended(it)?.finished_at.as_ref());
        ends.map(|other| other.0.duration_since(end)).any(|gap| gap - margin > grace)
    }

    /// Whether the pod has a disk limit, or Spark a probe or a hook, for which the kubelet would stop it.
    pub fn has_checks(&self) -> bool {
        let limits_disk = |it: &Container| {
            it.resources.iter().flat_map(|resources| &resources.limits).any(|all| all.contains_key("ephemeral-storage"))
        };
        let is_probed = |it: &Container| {
            let hook = it.lifecycle.as_ref().and_then(|hooks| hooks.post_start.as_ref());
            it.liveness_probe.is_some() || it.startup_probe.is_some() || hook.is_some()
        };
        let mut folders = self.spec.volumes.iter().flatten().filter_map(|volume| volume.empty_dir.as_ref());
        folders.any(|folder| folder.size_limit.is_some())
            || self.inits().chain(&self.spec.containers).any(limits_disk)
            || self.spark.is_some_and(is_probed)
    }
}

/// Whether its message is the job's own, which is as private as its log.
fn has_jobs_words(ended: &ContainerStateTerminated) -> bool {
    matches!(ended.reason.as_deref(), None | Some("Error" | "Completed" | "OOMKilled"))
}

pub fn condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind && condition.status == value)
}

/// A native sidecar is listed among the init containers, and runs beside Spark.
pub fn is_sidecar(init: &Container) -> bool {
    init.restart_policy.as_deref() == Some("Always")
}

pub fn runs(container: &ContainerStatus) -> bool {
    container.state.as_ref().is_some_and(|state| state.running.is_some())
}

fn ended(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// Whether the container's own restart policy makes the kubelet run it again after this exit code.
fn restarts_after(container: &Container, code: i32) -> bool {
    let mut rules = container.restart_policy_rules.iter().flatten().filter_map(|rule| rule.exit_codes.as_ref());
    rules.any(|codes| codes.values.iter().flatten().any(|listed| *listed == code) == (codes.operator == "In"))
        || match container.restart_policy.as_deref() {
            Some("Always") => true,
            Some("OnFailure") => code != 0,
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::observed::Pod;

    fn read(role: &str, containers: Value, statuses: Value) -> Pod {
        let metadata = json!({"labels": {"spark-role": role}});
        let status = json!({"phase": "Running", "containerStatuses": statuses});
        Pod::read(
            serde_json::from_value(json!({"metadata": metadata, "spec": {"containers": containers}, "status": status}))
                .unwrap(),
            Default::default(),
        )
    }

    #[test]
    fn sparks_container_is_found_behind_a_sidecar() {
        let renamed = json!({"name": "main", "env": [{"name": "SPARK_EXECUTOR_ID"}]});
        for (role, spark) in
            [("master", json!({"name": "master"})), ("worker", json!({"name": "worker"})), ("executor", renamed)]
        {
            assert_eq!(read(role, json!([{"name": "agent"}, spark]), json!([])).container, spark["name"]);
        }
    }

    #[test]
    fn an_exit_after_which_the_kubelet_restarts_the_container_is_no_end() {
        let rule = |operator: &str| json!([{"action": "Restart", "exitCodes": {"operator": operator, "values": [42]}}]);
        for (policy, rules, code, has_ended) in [
            ("OnFailure", json!(null), 1, false),
            ("OnFailure", json!(null), 0, true),
            ("Never", rule("In"), 42, false),
            ("Never", rule("In"), 1, true),
            ("Never", rule("NotIn"), 1, false),
        ] {
            let containers = json!([{"name": "driver", "restartPolicy": policy, "restartPolicyRules": rules}]);
            let statuses = json!([{"name": "driver", "state": {"terminated": {"exitCode": code}}}]);
            assert_eq!(read("driver", containers, statuses).exit.is_some(), has_ended, "{policy} {code}");
        }
    }
}
