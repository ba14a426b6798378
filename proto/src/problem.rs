//! The contract's errors, and how each is spelt in HTTP and in gRPC.

use std::{collections::HashMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use utoipa::ToSchema;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ErrorReason {
    InvalidArgument,
    InvalidManifest,
    Unauthenticated,
    PermissionDenied,
    NotFound,
    LogsGone,
    NameInUse,
    RunMismatch,
    TooLarge,
    IdempotencyKeyReused,
    OperatorNotInstalled,
    Rejected,
    Overloaded,
    ClusterUnavailable,
}

impl ErrorReason {
    fn spelling(self) -> (u16, Code, &'static str) {
        match self {
            Self::InvalidArgument => (400, Code::InvalidArgument, "Invalid argument"),
            Self::InvalidManifest => (400, Code::InvalidArgument, "Invalid manifest"),
            Self::Unauthenticated => (401, Code::Unauthenticated, "Unauthenticated"),
            Self::PermissionDenied => (403, Code::PermissionDenied, "Permission denied"),
            Self::NotFound => (404, Code::NotFound, "Not found"),
            Self::LogsGone => (410, Code::NotFound, "Logs gone"),
            Self::NameInUse => (409, Code::AlreadyExists, "Name in use"),
            Self::RunMismatch => (409, Code::FailedPrecondition, "Run mismatch"),
            Self::TooLarge => (413, Code::ResourceExhausted, "Too large"),
            Self::IdempotencyKeyReused => (422, Code::FailedPrecondition, "Idempotency key reused"),
            Self::OperatorNotInstalled => (422, Code::FailedPrecondition, "Operator not installed"),
            Self::Rejected => (422, Code::FailedPrecondition, "Rejected by the cluster"),
            Self::Overloaded => (429, Code::ResourceExhausted, "Overloaded"),
            Self::ClusterUnavailable => (503, Code::Unavailable, "Cluster unavailable"),
        }
    }

    /// A problem with this reason.
    pub fn because(self, detail: impl Into<String>) -> Problem {
        let (status, _, title) = self.spelling();
        let retryable = matches!(self, Self::Overloaded | Self::ClusterUnavailable);
        Problem {
            status,
            title: title.into(),
            detail: detail.into(),
            reason: self,
            retryable,
            run_id: None,
            field: None,
        }
    }
}

impl fmt::Display for ErrorReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A failed call, as in RFC 9457.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// The HTTP status.
    pub status: u16,
    pub title: String,
    /// The cause, for people.
    pub detail: String,
    pub reason: ErrorReason,
    /// The same request may succeed later. Repeat it with the same key.
    pub retryable: bool,
    /// The run involved, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub run_id: Option<String>,
    /// The parameter at fault, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub field: Option<String>,
}

impl Problem {
    /// How long a caller should wait before it repeats a retryable request.
    pub const RETRY_AFTER: Duration = Duration::from_secs(1);

    /// A bad parameter.
    pub fn invalid(field: &str, detail: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..ErrorReason::InvalidArgument.because(detail) }
    }

    pub fn about_run(self, run_id: &str) -> Self {
        Self { run_id: Some(run_id.into()), ..self }
    }

    /// Reads the problem out of a gRPC status, if the gateway wrote it.
    pub fn from_status(status: &Status) -> Option<Self> {
        let details = status.get_error_details();
        let info = details.error_info()?;
        let reason: ErrorReason = serde_json::from_value(info.reason.as_str().into()).ok()?;
        let violation = details.bad_request().and_then(|bad| bad.field_violations.first());
        Some(Self {
            retryable: info.metadata.get("retryable").is_some_and(|retryable| retryable == "true"),
            run_id: info.metadata.get("runId").cloned(),
            field: violation.map(|violation| violation.field.clone()),
            ..reason.because(status.message())
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.detail)
    }
}

impl std::error::Error for Problem {}

impl From<Problem> for Status {
    fn from(problem: Problem) -> Self {
        let mut metadata = HashMap::from([("retryable".to_owned(), problem.retryable.to_string())]);
        metadata.extend(problem.run_id.map(|id| ("runId".to_owned(), id)));
        let mut details = ErrorDetails::with_error_info(problem.reason.to_string(), "sparkgate.dev", metadata);
        if let Some(field) = problem.field {
            details.add_bad_request_violation(field, &problem.title);
        }
        if problem.retryable {
            details.set_retry_info(Some(Problem::RETRY_AFTER));
        }
        Status::with_error_details(problem.reason.spelling().1, problem.detail, details)
    }
}
