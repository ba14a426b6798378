//! The ways in which a call fails, as the contract's problems.

use std::{ops::RangeInclusive, time::Duration};

use sparkgate_core::{
    name::{Name, is_dns_subdomain},
    refusal::{Refusal, RefusalReason},
};
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::{brief, quoted};

use crate::kubernetes::ApiError;

/// The contract promises an answer within ten seconds.
pub const CALL_DEADLINE: Duration = Duration::from_secs(9);
/// The most that a parameter in seconds may be.
pub const MAX_SECONDS: i64 = 365 * 24 * 3600;

pub fn refused(refusal: impl Into<Refusal>) -> Problem {
    let Refusal { reason, detail, run_id, field } = refusal.into();
    let reason = match reason {
        RefusalReason::InvalidArgument => ErrorReason::InvalidArgument,
        RefusalReason::InvalidManifest => ErrorReason::InvalidManifest,
        RefusalReason::TooLarge => ErrorReason::TooLarge,
        RefusalReason::NotFound => ErrorReason::NotFound,
        RefusalReason::NameInUse => ErrorReason::NameInUse,
        RefusalReason::RunMismatch => ErrorReason::RunMismatch,
        RefusalReason::IdempotencyKeyReused => ErrorReason::IdempotencyKeyReused,
        RefusalReason::Overloaded => ErrorReason::Overloaded,
        RefusalReason::Rejected => ErrorReason::Rejected,
    };
    Problem { run_id, field, ..reason.because(detail) }
}

pub fn invalid_manifest(detail: impl AsRef<str>) -> Problem {
    refused(Refusal::invalid_manifest(detail))
}

pub async fn in_time<T>(call: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    tokio::time::timeout(CALL_DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(unavailable("the API server did not answer in time")))
}

pub fn unavailable(cause: impl ToString) -> Problem {
    ErrorReason::ClusterUnavailable.because(format!("{}; repeat the same request", brief(&cause.to_string())))
}

/// The answer to a caller whose request the API server did not carry out.
pub fn from_cluster(name: &Name, error: ApiError) -> Problem {
    if error.is_missing_namespace() {
        ErrorReason::NotFound.because(format!("the namespace {} does not exist, or is being deleted", name.namespace))
    } else if error.is_refusal() && error.says("strict decoding error") {
        let advice = "update them with: sparkgate-server crds | kubectl apply --server-side -f -";
        ErrorReason::Rejected.because(format!("the cluster's sparkgate CRDs are too old for this request; {advice}"))
    } else if error.is_refusal() {
        ErrorReason::Rejected.because(brief(&error.to_string()))
    } else {
        unavailable(error)
    }
}

/// Checks an optional number against its range.
pub fn within(field: &str, value: Option<i64>, range: RangeInclusive<i64>) -> Result<Option<i64>, Problem> {
    match value {
        Some(value) if !range.contains(&value) => Err(Problem::invalid(
            field,
            format!("{field} is {value}; it must be from {} to {}", range.start(), range.end()),
        )),
        _ => Ok(value),
    }
}

/// Checks the name of a profile, a queue or a cluster, which goes into an API path.
pub fn check_object_name(field: &str, name: Option<&str>) -> Result<(), Problem> {
    match name.filter(|name| !is_dns_subdomain(name)) {
        Some(odd) => Err(Problem::invalid(field, format!("{} is not the name of a {field}", quoted(odd)))),
        None => Ok(()),
    }
}
