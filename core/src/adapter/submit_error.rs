//! Finds the cause in a failed submission's output, which is mostly log lines and stack frames.

use crate::{
    error_messages::{Meaning, Topic, meaning},
    run::{Reason, Verdict},
};

pub fn failure(output: &str) -> Verdict {
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("at "));
    let api_message = lines().find_map(|line| line.split_once(" Message: ")).map(|(_, rest)| rest);
    let cause = api_message
        .map(|rest| rest.split(". Received status:").next().unwrap_or(rest))
        .or_else(|| lines().filter_map(|line| line.strip_prefix("Caused by: ")).next_back())
        .or_else(|| lines().find_map(|line| line.find("Exception in thread").map(|start| &line[start..])))
        .or_else(|| lines().find(|line| line.contains("Exception") || line.contains("Error")))
        .unwrap_or(if output.is_empty() { "the operator gave no cause" } else { output });
    let message = format!("the submission failed: {cause}");
    if meaning(Topic::Submission, cause) == Some(Meaning::Transient) {
        Reason::SubmissionFailed.retryable_failure(&message)
    } else {
        Reason::SubmissionFailed.job_failure(&message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(message: &str) -> Verdict {
        let noise = "WARN NativeCodeLoader: retrying after a read timed out\n".repeat(200);
        failure(&format!(
            "failed to run spark-submit: {noise}Exception in thread \"main\" KubernetesClientException: \
             Failure executing: POST at: /pods. Message: {message}. Received status: Status(code=403)\n\tat a.B.c"
        ))
    }

    #[test]
    fn an_exceeded_quota_is_retryable_and_a_forbidden_pod_is_not() {
        let quota = refused("pods \"x-driver\" is forbidden: exceeded quota: cpu");
        assert_eq!(
            quota.message.unwrap(),
            "the submission failed: pods \"x-driver\" is forbidden: exceeded quota: cpu"
        );
        assert!(quota.retryable);
        assert!(!refused("pods is forbidden: User \"spark\" cannot create resource \"pods\"").retryable);
    }

    #[test]
    fn the_innermost_exception_is_the_cause() {
        let verdict =
            failure("Exception in thread \"main\" A\nCaused by: B\nCaused by: ConnectException: Connection refused");
        assert_eq!(verdict.message.unwrap(), "the submission failed: ConnectException: Connection refused");
        assert!(verdict.retryable);
    }
}
