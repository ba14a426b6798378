//! Why a call changes nothing.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Refusal {
    pub reason: RefusalReason,
    /// The cause, for people.
    pub detail: String,
    /// The run involved, if any.
    pub run_id: Option<String>,
    /// The parameter at fault, if any.
    pub field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RefusalReason {
    InvalidArgument,
    InvalidManifest,
    TooLarge,
    NotFound,
    NameInUse,
    RunMismatch,
    IdempotencyKeyReused,
    Overloaded,
    Rejected,
}

impl fmt::Display for RefusalReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl RefusalReason {
    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { reason: self, detail: detail.into(), run_id: None, field: None }
    }
}

impl Refusal {
    /// A bad parameter.
    pub fn invalid(field: &str, detail: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..RefusalReason::InvalidArgument.because(detail) }
    }

    pub fn invalid_manifest(detail: impl AsRef<str>) -> Self {
        sparkgate_manifest::invalid(detail).into()
    }

    pub fn about_run(self, run_id: &str) -> Self {
        Self { run_id: Some(run_id.into()), ..self }
    }
}

impl From<sparkgate_manifest::Error> for Refusal {
    fn from(error: sparkgate_manifest::Error) -> Self {
        match error {
            sparkgate_manifest::Error::TooLarge(detail) => RefusalReason::TooLarge.because(detail),
            sparkgate_manifest::Error::Invalid(detail) => {
                Self { field: Some("manifest".into()), ..RefusalReason::InvalidManifest.because(detail) }
            }
        }
    }
}
