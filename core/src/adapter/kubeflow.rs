//! Kubeflow's SparkApplication, from 1.x to 2.x.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use sparkgate_text::clip;

use super::{
    Adapter, Companion, Failure, Language, MemoryFields, Phase, Report, ResourceType, Restart, SubmissionIds,
    SubmissionStage,
    kubeflow_fields::{Policy, SparkApplication},
    layout::{self, Layout},
    spark::{driver_container, spark_conf},
    submit_error,
};
use crate::{name::Name, refusal::Refusal, run::Reason};

pub struct Kubeflow;

pub const SUBMISSION_LABEL: &str = "sparkoperator.k8s.io/submission-id";
/// The operator puts this on a schedule's children, and it reaches their pods.
pub const PARENT_LABEL: &str = "sparkoperator.k8s.io/scheduled-app-name";
const NOT_FOUND: &str = "driver pod not found";
const DEFAULT_RETRY_INTERVAL: i64 = 5;

/// The name that the manifest gives its driver's pod, if it does.
pub fn chosen_driver_name(object: &Value) -> Option<&str> {
    let chosen = object["spec"]["driver"]["podName"].as_str().filter(|name| !name.is_empty());
    chosen.or_else(|| spark_conf(object, "spark.kubernetes.driver.pod.name"))
}

impl Adapter for Kubeflow {
    fn resource(&self) -> ResourceType {
        ResourceType { group: "sparkoperator.k8s.io", kind: "SparkApplication", plural: "sparkapplications" }
    }

    fn language(&self) -> Language {
        Language::Go
    }

    fn layout(&self) -> &'static Layout {
        &layout::KUBEFLOW
    }

    fn name_label(&self) -> &'static str {
        "sparkoperator.k8s.io/app-name"
    }

    fn pod_labels(&self) -> &'static [&'static str] {
        &[
            "/spec/driver/labels",
            "/spec/executor/labels",
            "/spec/driver/template/metadata/labels",
            "/spec/executor/template/metadata/labels",
        ]
    }

    fn prepare(&self, manifest: &mut Value) -> Result<Option<i64>, Refusal> {
        if let Some(mode) = manifest["spec"]["mode"].as_str().filter(|mode| *mode != "cluster") {
            return Err(Refusal::invalid_manifest(format!(
                "spec.mode: {mode} mode has no driver pod to follow; use cluster"
            )));
        }
        Ok(manifest["spec"].as_object_mut().and_then(|spec| spec.remove("timeToLiveSeconds")?.as_i64()))
    }

    /// The operator copies the object's labels to its pods, and intake has removed what could override them.
    fn label_fields(&self, _: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn own_retries(&self, manifest: &Value) -> Option<&'static str> {
        let policy = SparkApplication::deserialize(manifest).ok()?.spec.restart_policy;
        let has_any = policy.on_failure_retries.max(policy.on_submission_failure_retries) > Some(0);
        (policy.when == Policy::Always || (policy.when == Policy::OnFailure && has_any))
            .then_some("spec.restartPolicy makes the operator retry too")
    }

    fn driver_memory_fields(&self) -> MemoryFields {
        MemoryFields {
            heap: Some("/spec/driver/memory"),
            others: &["/spec/driver/memoryOverhead", "/spec/driver/memoryLimit"],
        }
    }

    fn driver_name(&self, name: &Name, object: &Value) -> String {
        chosen_driver_name(object).map_or_else(|| format!("{}-driver", name.name), Into::into)
    }

    fn companions(&self, name: &Name, manifest: &Value) -> Vec<Companion> {
        let (name, spec) = (&name.name, &manifest["spec"]);
        let mut companions = vec![
            ("v1", "services", format!("{name}-ui-svc")),
            ("networking.k8s.io/v1", "ingresses", format!("{name}-ui-ingress")),
        ];
        if spec["monitoring"]["prometheus"].is_object() {
            companions.push(("v1", "configmaps", format!("{name}-prom-conf")));
        }
        if spec["batchScheduler"] == "volcano" {
            companions.push(("scheduling.volcano.sh/v1beta1", "podgroups", format!("spark-{name}-pg")));
        }
        companions
    }

    fn submission_of(&self, _: &str, labels: &BTreeMap<String, String>) -> Option<String> {
        labels.get(SUBMISSION_LABEL).cloned()
    }

    fn report(&self, name: &Name, object: &Value) -> Result<Report, serde_json::Error> {
        let SparkApplication { spec, status } = SparkApplication::deserialize(object)?;
        let policy = &spec.restart_policy;
        let allows = |limit: Option<i32>, attempts: i32| match policy.when {
            Policy::Always => true,
            Policy::OnFailure => limit.is_some_and(|limit| attempts <= limit),
            Policy::Never => false,
        };
        let retries = allows(policy.on_failure_retries, status.execution_attempts);
        let resubmits = allows(policy.on_submission_failure_retries, status.submission_attempts);
        let repeats = policy.when == Policy::Always;
        let suspended = spec.suspend == Some(true);
        let (state, error) = (status.application_state.state.as_str(), &status.application_state.error_message);
        let again = |cause: &str| Phase::Restarting(cause.into());
        let phase = match state {
            "COMPLETED" => Phase::Succeeded,
            "FAILED" => failed(error),
            _ if suspended => Phase::Suspended,
            "" => Phase::New,
            "SUCCEEDING" if repeats => again("the driver has finished, and the restart policy is Always"),
            "SUCCEEDING" => Phase::Succeeded,
            "FAILING" if retries => again(&clip(error, 300)),
            "SUBMISSION_FAILED" if resubmits => again(&submit_error::failure(error).message.unwrap_or_default()),
            "FAILING" | "SUBMISSION_FAILED" => failed(error),
            "INVALIDATING" => again("its spec was edited"),
            "SUSPENDING" | "SUSPENDED" | "RESUMING" => again("it is no longer suspended"),
            "PENDING_RERUN" => again("the operator is about to submit it again"),
            _ => Phase::Active,
        };
        let born_suspended = suspended && object["metadata"]["generation"] == 1;
        let executors = |wanted: &str| status.executor_state.values().filter(|state| *state == wanted).count() as i32;
        let short = |text: &Option<String>| text.as_deref().filter(|text| !text.is_empty()).map(|text| clip(text, 253));
        let interval = policy.on_failure_retry_interval.unwrap_or(DEFAULT_RETRY_INTERVAL);
        Ok(Report {
            phase,
            state: (!state.is_empty()).then(|| clip(state, 64)),
            stage: match state {
                "" if !born_suspended => SubmissionStage::InFlight,
                "SUBMISSION_FAILED" if resubmits => SubmissionStage::InFlight,
                "PENDING_RERUN" | "RESUMING" => SubmissionStage::InFlight,
                "SUBMITTED" | "RUNNING" | "UNKNOWN" => SubmissionStage::AwaitsDriver,
                _ if error.to_lowercase().contains(NOT_FOUND) => SubmissionStage::AwaitsDriver,
                _ => SubmissionStage::Settled,
            },
            restart: Restart::of(repeats, retries),
            driver_container: driver_container(object, &object["spec"]["driver"]["template"]).into(),
            submission_ids: SubmissionIds::Unique,
            retry_delay_seconds: interval
                .saturating_mul(status.execution_attempts.max(status.submission_attempts).into()),
            executions: status.execution_attempts,
            submission: short(&status.submission_id),
            driver_name: short(&status.driver_info.pod_name).unwrap_or_else(|| self.driver_name(name, object)),
            spark_application_id: short(&status.spark_application_id),
            ui_url: short(&status.driver_info.web_ui_ingress_address),
            executors_finished: executors("COMPLETED"),
            executors_failed: executors("FAILED"),
        })
    }
}

/// FAILED does not say which step failed; only its message does.
fn failed(error: &str) -> Phase {
    let lower = error.to_lowercase();
    if lower.contains(NOT_FOUND) {
        let verdict =
            Reason::DriverNotFound.retryable_failure("the operator submitted the job, but no driver pod appeared");
        Phase::Failed(Failure::DriverMissing, verdict)
    } else if lower.contains("driver pod already exist") {
        let verdict =
            Reason::SubmissionFailed.retryable_failure("another pod held the driver's name during the submission");
        Phase::Failed(Failure::Collision, verdict)
    } else if lower.starts_with("driver container") {
        let reason = if lower.contains("oomkilled") { Reason::DriverOomKilled } else { Reason::DriverFailed };
        Phase::Failed(Failure::Driver, reason.job_failure(error))
    } else {
        Phase::Failed(Failure::Operator, submit_error::failure(error))
    }
}
