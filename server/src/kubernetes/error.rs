//! Why a request to the API server has failed, and what follows from that.

use std::time::Duration;

use kube::core::Status;
use sparkgate_core::{
    error_messages::{Meaning, Topic, meaning},
    observed::Unreadable,
};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{} ({})", .0.message, .0.code)]
    Status(Box<Status>),
    /// The connection has failed.
    #[error("the API server did not answer: {0}")]
    NoAnswer(String),
    #[error("the API server did not answer: timed out after {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("the connection has gone silent")]
    WatchSilent,
    /// The watch has ended before its time, or its connection was dropped.
    #[error("the watch was cut")]
    WatchCut,
    /// The request was cut off, since another replica may be acting by now.
    #[error("this replica has lost the Lease")]
    LostLease,
    /// The reply cannot be decoded, or the caches cannot say where to send the request.
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("cannot make the request: {0}")]
    Malformed(String),
    #[error("the API server was too busy to be asked in time")]
    NotSent,
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            _ => None,
        }
    }

    /// How long the API server wants us to wait, if it has turned the request away as one too many.
    pub fn retry_after(&self) -> Option<Duration> {
        let Self::Status(status) = self else { return None };
        let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        // A webhook can give any code for a denial.
        (status.code == 429 && !self.says("denied")).then(|| Duration::from_secs(seconds.min(32).into()))
    }

    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Status(status) if status.message.contains(words))
    }

    /// Someone else's write came first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether it is worth telling anyone. A conflict, or a request that was no longer wanted, only means "decide again".
    pub fn is_failure(&self) -> bool {
        !self.is_conflict() && !matches!(self, Self::NotSent)
    }

    /// The API server looked for this very object and found none. A 404 for the resource type names no object.
    pub fn is_absence_of(&self, name: &str) -> bool {
        self.missing().is_some_and(|(_, missing)| missing == name)
    }

    /// A compare-and-swap found the object changed, created or deleted since it was read.
    pub fn is_lost_race(&self, name: &str) -> bool {
        self.is_conflict() || (self.is_absence_of(name) && !self.is_missing_namespace())
    }

    pub fn is_missing_namespace(&self) -> bool {
        self.missing().is_some_and(|(kind, _)| kind == "namespaces") || self.says("because it is being terminated")
    }

    pub(super) fn missing(&self) -> Option<(&str, &str)> {
        let Self::Status(status) = self else { return None };
        status.details.as_ref().filter(|_| status.code == 404).map(|details| (&*details.kind, &*details.name))
    }

    /// Validation or admission has looked at the object and refused it, and would again.
    /// Any other 403 is about our own rights or a quota, and may pass.
    pub fn is_refusal(&self) -> bool {
        let denied = self.says("denied the request") || self.says("denied request");
        let is_refused = matches!(self.code(), Some(400 | 413 | 422))
            || (denied && self.code().is_some_and(|code| code < 500 && code != 429));
        is_refused && self.meaning().is_none()
    }

    pub fn is_full_quota(&self) -> bool {
        self.meaning() == Some(Meaning::Queued)
    }

    fn meaning(&self) -> Option<Meaning> {
        // Validation quotes the manifest, in which any words can stand.
        let Self::Status(status) = self else { return None };
        meaning(Topic::Admission, &status.message).filter(|_| status.code != 422)
    }

    /// Without the words of validation or admission, which can quote a manifest.
    pub fn for_log(&self) -> String {
        match self {
            Self::Status(status) if self.is_refusal() || self.says("denied") => {
                format!("the cluster refuses it ({})", status.code)
            }
            Self::Unreadable(cause) => cause.for_log(),
            _ => self.to_string(),
        }
    }

    /// The write may have happened, or may yet.
    pub fn is_in_doubt(&self) -> bool {
        !matches!(self, Self::NotSent | Self::Malformed(_))
            && self.code().is_none_or(|code| code >= 500)
            && !self.says("failed calling webhook")
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::NoAnswer(anyhow::Error::new(other).root_cause().to_string()),
        }
    }
}

impl From<ApiError> for Unreadable {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Unreadable(cause) => cause,
            other => Self::Failed(other.to_string()),
        }
    }
}
