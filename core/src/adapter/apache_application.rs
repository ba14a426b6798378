//! Apache's SparkApplication.

use std::collections::BTreeMap;

use num_bigint::BigUint;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sparkgate_text::clip;

use super::{
    Adapter, Companion, Failure, Language, Phase, Report, ResourceType, Restart, SubmissionIds,
    apache_fields::{Policy, Resource, State},
    layout::{self, Layout},
    spark::{driver_container, spark_conf},
    submit_error,
};
use crate::{
    name::{Name, is_dns_subdomain},
    refusal::Refusal,
    run::Reason,
};

pub struct ApacheApplication;

const DEFAULT_MAX_RESTARTS: i64 = 3;
const DEFAULT_BACKOFF_MILLIS: i64 = 30_000;
const POD_NAME: &str = "spark.kubernetes.driver.pod.name";
const APPLICATION_ID: &str = "spark.app.id";
const MAX_PREFIX: usize = 46;
const TEN_YEARS_MILLIS: i64 = 10 * 365 * 24 * 3600 * 1000;

impl Adapter for ApacheApplication {
    fn resource(&self) -> ResourceType {
        ResourceType { group: "spark.apache.org", kind: "SparkApplication", plural: "sparkapplications" }
    }

    fn language(&self) -> Language {
        Language::Java
    }

    fn layout(&self) -> &'static Layout {
        &layout::APACHE_APPLICATION
    }

    fn name_label(&self) -> &'static str {
        "spark.operator/spark-app-name"
    }

    fn pod_labels(&self) -> &'static [&'static str] {
        &["/spec/driverSpec/podTemplateSpec/metadata/labels", "/spec/executorSpec/podTemplateSpec/metadata/labels"]
    }

    fn prepare(&self, manifest: &mut Value) -> Result<Option<i64>, Refusal> {
        if manifest["spec"]["deploymentMode"] == "ClientMode" {
            return Err(Refusal::invalid_manifest(
                "spec.deploymentMode: the operator can neither run nor delete a ClientMode application; use ClusterMode",
            ));
        }
        let tolerations = manifest.pointer_mut("/spec/applicationTolerations").and_then(Value::as_object_mut);
        let millis = tolerations.and_then(|tolerations| tolerations.remove("ttlAfterStopMillis")?.as_u64());
        Ok(millis.map(|millis| millis.div_ceil(1000) as i64))
    }

    /// The object's own labels do not reach its pods.
    fn label_fields(&self, label: &str) -> Vec<(&'static str, String)> {
        ["driver", "executor"].map(|role| ("/spec/sparkConf", format!("spark.kubernetes.{role}.label.{label}"))).into()
    }

    fn own_retries(&self, manifest: &Value) -> Option<&'static str> {
        let config = Resource::deserialize(manifest).ok()?.spec.application_tolerations.restart_config;
        (config.restart_policy != Policy::Never)
            .then_some("spec.applicationTolerations.restartConfig makes the operator retry too")
    }

    fn driver_name(&self, name: &Name, object: &Value) -> String {
        if let Some(chosen) = spark_conf(object, POD_NAME) {
            return chosen.into();
        }
        let attempt = object["status"]["currentAttemptSummary"]["attemptInfo"]["id"].as_i64().unwrap_or(0);
        format!(
            "{}-driver",
            spark_conf(object, APPLICATION_ID).map_or_else(|| application_id(name, attempt), Into::into)
        )
    }

    /// These belong to the driver pod, and go some time after it. The operator would take them over as they are.
    fn companions(&self, name: &Name, manifest: &Value) -> Vec<Companion> {
        let spec = &manifest["spec"];
        let policy = spec["applicationTolerations"]["restartConfig"]["restartPolicy"].as_str();
        let prefixes = match (spark_conf(manifest, APPLICATION_ID), policy) {
            (Some(chosen), _) => vec![chosen.to_owned()],
            (None, None | Some("Never")) => vec![application_id(name, 0)],
            // A later attempt begins a back-off later, by when only a stalled garbage collector has left anything.
            (None, _) => (0..=DEFAULT_MAX_RESTARTS).map(|attempt| application_id(name, attempt)).collect(),
        };
        let mut kinds = vec![("services", "driver-svc"), ("configmaps", "spark-drv-conf-map")];
        if spec["executorSpec"].is_object()
            || spark_conf(manifest, "spark.kubernetes.executor.podTemplateFile").is_some()
        {
            kinds.push(("configmaps", "driver-podspec-conf-map"));
        }
        if spark_conf(manifest, "spark.kubernetes.kerberos.krb5.path").is_some() {
            kinds.push(("configmaps", "krb5-file"));
        }
        let of =
            |prefix: String| kinds.iter().map(move |(plural, suffix)| ("v1", *plural, format!("{prefix}-{suffix}")));
        prefixes.into_iter().flat_map(of).filter(|(.., object)| is_dns_subdomain(object)).collect()
    }

    /// Five minutes after the last change of state, the operator would delete the driver without grace, and its
    /// process could outlive the pod. Deleting the driver first would invite a restart; a spec edit restarts nothing.
    fn before_delete(&self) -> Option<Value> {
        let timeouts = json!({"forceTerminationGracePeriodMillis": TEN_YEARS_MILLIS});
        Some(json!({"spec": {"applicationTolerations": {"applicationTimeoutConfig": timeouts}}}))
    }

    fn guards_submissions(&self) -> bool {
        true
    }

    fn deletes_finished_drivers(&self) -> bool {
        true
    }

    fn submission_of(&self, pod_name: &str, _: &BTreeMap<String, String>) -> Option<String> {
        Some(pod_name.into())
    }

    /// `stage` stays `Settled`: the operator's own finalizer holds the object until a submission is over.
    fn report(&self, name: &Name, object: &Value) -> Result<Report, serde_json::Error> {
        let Resource { spec, status } = Resource::deserialize(object)?;
        let (config, attempt) =
            (&spec.application_tolerations.restart_config, &status.current_attempt_summary.attempt_info);
        let may_reset = config.restart_counter_reset_millis.is_some_and(|millis| millis >= 0);
        let restarts = attempt.restart_counter.unwrap_or(attempt.id.into());
        let any_left = may_reset || restarts < config.max_restart_attempts.unwrap_or(DEFAULT_MAX_RESTARTS);
        let failures_left = any_left
            && (may_reset || config.max_restart_on_failure.is_none_or(|most| attempt.failure_restart_counter < most));
        let policy = config.restart_policy;
        let retries = failures_left && matches!(policy, Policy::Always | Policy::OnFailure);
        let state = status.current_state.current_state_summary.as_str();
        let restarts_after = |ending: &Phase| match state {
            "SchedulingFailure" | "DriverStartTimedOut" | "ExecutorsStartTimedOut" => {
                any_left && policy != Policy::Never
            }
            _ if *ending == Phase::Succeeded => any_left && policy == Policy::Always,
            _ => retries,
        };
        // A driver that its node refuses fails at once, but the operator goes on waiting for it, and then tries again.
        let may_time_out = matches!(
            state,
            "" | "Submitted"
                | "ScheduledToRestart"
                | "DriverRequested"
                | "DriverStarted"
                | "DriverReady"
                | "InitializedBelowThresholdExecutors"
        );
        let waiting = matches!(state, "" | "Submitted" | "ScheduledToRestart");
        let container = driver_container(object, &object["spec"]["driverSpec"]["podTemplateSpec"]);
        let ending = |state: &State| ending(state, container);
        let phase = match (state, ending(&status.current_state)) {
            _ if waiting && spec.suspend => Phase::Suspended,
            ("" | "Submitted", _) => Phase::New,
            ("ScheduledToRestart", _) => Phase::Restarting("the operator waits out its restart backoff".into()),
            ("ResourceReleased" | "TerminatedWithoutReleaseResources", _) => {
                let history = status
                    .state_transition_history
                    .iter()
                    .filter_map(|(key, state)| Some((key.parse::<u64>().ok()?, state)));
                let history: BTreeMap<u64, &State> = history.collect();
                let is_this_attempts = |state: &&State| state.current_state_summary != "ScheduledToRestart";
                history.into_values().rev().take_while(is_this_attempts).find_map(ending).unwrap_or_else(|| {
                    let verdict =
                        Reason::DriverLost.retryable_failure("the operator has ended the application without a result");
                    Phase::Failed(Failure::Operator, verdict)
                })
            }
            (_, Some(ending)) if restarts_after(&ending) => {
                Phase::Restarting(format!("the attempt has ended as {state}"))
            }
            (_, Some(ending)) => ending,
            (_, None) => Phase::Active,
        };
        let backoffs =
            [config.restart_backoff_millis_for_failure, config.restart_backoff_millis_for_scheduling_failure];
        let backoff = backoffs
            .into_iter()
            .flatten()
            .fold(config.restart_backoff_millis.unwrap_or(DEFAULT_BACKOFF_MILLIS), i64::max);
        let driver_name = self.driver_name(name, object);
        let names_its_driver = [POD_NAME, APPLICATION_ID].iter().any(|key| spark_conf(object, key).is_some());
        Ok(Report {
            phase,
            state: (!state.is_empty()).then(|| clip(state, 64)),
            driver_container: container.into(),
            restart: Restart::of(
                policy == Policy::Always,
                retries || (any_left && policy != Policy::Never && may_time_out),
            ),
            retry_delay_seconds: backoff / 1000,
            executions: attempt.id.saturating_add(i32::from(!waiting)),
            submission: (!matches!(state, "" | "Submitted")).then(|| driver_name.clone()),
            submission_ids: if names_its_driver { SubmissionIds::Reused } else { SubmissionIds::Unique },
            driver_name,
            ..Report::default()
        })
    }
}

/// The prefix of an attempt's resources. A long one becomes its first 9 characters and a hash.
fn application_id(name: &Name, attempt: i64) -> String {
    let plain = format!("{}-{attempt}", name.name);
    if plain.len() <= MAX_PREFIX {
        return plain;
    }
    let hash = BigUint::from_bytes_be(&Sha256::digest(format!("{name}/{attempt}"))).to_str_radix(36);
    format!("{plain:.9}-{hash:.36}")
}

/// The result that this state gives an attempt, if it ends one.
fn ending(state: &State, driver_container: &str) -> Option<Phase> {
    let (summary, message) = (state.current_state_summary.as_str(), &state.message);
    // The operator judges by whichever container ends first, which may be a sidecar.
    let containers = state.last_observed_driver_status.iter().flat_map(|pod| pod.container_statuses.iter().flatten());
    let ends: Vec<_> = containers
        .map(|container| (&container.name, container.state.as_ref().and_then(|state| state.terminated.as_ref())))
        .collect();
    let named = ends.iter().find(|(name, _)| *name == driver_container);
    let driver = named.or(ends.iter().min_by_key(|(_, end)| end.map(|end| end.exit_code == 0))).map(|(_, end)| *end);
    let verdict = match (summary, driver) {
        ("Succeeded" | "Failed", Some(Some(end))) if end.reason.as_deref() == Some("OOMKilled") => {
            Reason::DriverOomKilled.job_failure("the driver exceeded its memory limit")
        }
        ("Succeeded" | "Failed", Some(Some(end))) if end.exit_code != 0 => {
            Reason::DriverFailed.job_failure(&format!("the driver exited with code {}", end.exit_code))
        }
        ("Succeeded", Some(None)) => {
            Reason::DriverFailed.job_failure("the operator ended the application when a sidecar exited")
        }
        ("Succeeded", _) => return Some(Phase::Succeeded),
        ("Failed", _) if message.starts_with("Driver removed") => {
            let verdict =
                Reason::DriverNotFound.retryable_failure("the operator made a driver pod, but it is not there");
            return Some(Phase::Failed(Failure::DriverMissing, verdict));
        }
        ("Failed", _) => Reason::DriverFailed.job_failure(message),
        ("DriverEvicted", _) => Reason::DriverEvicted.retryable_failure("the driver was evicted"),
        ("SchedulingFailure", _) => submit_error::failure(message),
        ("DriverStartTimedOut" | "DriverReadyTimedOut" | "ExecutorsStartTimedOut", _) => {
            Reason::StartTimeout.retryable_failure(&format!("the operator gave up ({summary}): {message}"))
        }
        _ => return None,
    };
    let saw_the_driver_fail = matches!(summary, "Failed" | "DriverEvicted") && !matches!(driver, Some(None));
    Some(Phase::Failed(if saw_the_driver_fail { Failure::Driver } else { Failure::Operator }, verdict))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn phase(policy: &str, attempt: i32, states: &[&str]) -> String {
        let state = |summary: &str| json!({"currentStateSummary": summary, "message": "why"});
        // From 8 on, so that the order as text is not the order as numbers.
        let history: serde_json::Map<_, _> =
            states.iter().zip(8..).map(|(summary, key)| (key.to_string(), state(summary))).collect();
        let object = json!({
            "spec": {"applicationTolerations": {"restartConfig": {"restartPolicy": policy}}},
            "status": {
                "currentState": state(states.last().unwrap()),
                "stateTransitionHistory": history,
                "currentAttemptSummary": {"attemptInfo": {"id": attempt, "restartCounter": attempt}},
            },
        });
        match ApacheApplication.report(&Name::new("etl", "job"), &object).unwrap().phase {
            Phase::Failed(_, verdict) => verdict.reason.unwrap(),
            Phase::Restarting(_) => "Restarting".into(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_final_state_takes_the_result_of_the_last_attempt() {
        let earlier = ["RunningHealthy", "Succeeded", "ScheduledToRestart", "DriverRequested"];
        for (last, result) in [
            ("Succeeded", "Succeeded"),
            ("Failed", "DRIVER_FAILED"),
            ("DriverEvicted", "DRIVER_EVICTED"),
            ("SchedulingFailure", "SUBMISSION_FAILED"),
            ("DriverReadyTimedOut", "START_TIMEOUT"),
            ("RunningHealthy", "DRIVER_LOST"),
        ] {
            for end in [&["ResourceReleased"][..], &["TerminatedWithoutReleaseResources", "ResourceReleased"]] {
                assert_eq!(phase("Always", 1, &[&earlier[..], &[last], end].concat()), result);
            }
        }
    }

    #[test]
    fn an_attempts_end_is_a_restart_while_the_policy_and_the_limit_allow() {
        for (policy, attempt, state, result) in [
            ("Never", 0, "Failed", "DRIVER_FAILED"),
            ("OnFailure", 2, "Failed", "Restarting"),
            ("OnFailure", 3, "Failed", "DRIVER_FAILED"),
            ("OnFailure", 0, "Succeeded", "Succeeded"),
            ("Always", 2, "Succeeded", "Restarting"),
            ("Always", 3, "Succeeded", "Succeeded"),
            ("OnInfrastructureFailure", 0, "SchedulingFailure", "Restarting"),
            ("OnInfrastructureFailure", 0, "DriverEvicted", "DRIVER_EVICTED"),
        ] {
            assert_eq!(phase(policy, attempt, &[state]), result, "{policy} {attempt} {state}");
        }
    }

    #[test]
    fn a_sidecars_success_is_not_the_drivers() {
        let container = |name, state| json!({"name": name, "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let containers =
            [container("sidecar", json!({"terminated": {"exitCode": 0}})), container("main", json!({"running": {}}))];
        let state =
            json!({"currentStateSummary": "Succeeded", "lastObservedDriverStatus": {"containerStatuses": containers}});
        let state = State::deserialize(state).unwrap();
        assert!(matches!(ending(&state, "unknown"), Some(Phase::Failed(..))));
        assert_eq!(
            ending(&state, "sidecar"),
            Some(Phase::Succeeded),
            "the manifest says which container is the driver"
        );
    }

    #[test]
    fn a_long_name_is_hashed_as_the_operator_does() {
        let driver = |name: &str| ApacheApplication.driver_name(&Name::new("etl", name), &json!({}));
        assert_eq!(driver(&"a".repeat(44)), format!("{}-0-driver", "a".repeat(44)));
        assert_eq!(driver(&"a".repeat(45)), "aaaaaaaaa-4e5ls9iz3whecy2cjfcnnzdbjyrrkot1x6is-driver");
    }
}
