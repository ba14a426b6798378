//! Who a token stands for, and the answers when that cannot be told.

use serde::{Deserialize, Serialize};
use sparkgate_proto::{ErrorReason, Problem};

/// A user, as in a TokenReview's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    #[serde(rename(deserialize = "username"))]
    pub user: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: std::collections::BTreeMap<String, Vec<String>>,
}

pub fn unauthenticated(detail: impl Into<String>) -> Problem {
    ErrorReason::Unauthenticated.because(detail)
}

pub fn unchecked(what: &str, cause: impl std::fmt::Display) -> Problem {
    ErrorReason::ClusterUnavailable.because(format!("cannot check {what}, so nothing was done: {cause}"))
}

pub fn only_by_proxy() -> Problem {
    unauthenticated("this gateway takes only users whom its authenticating proxy names; go through that")
}

/// `prefix` goes before each name that comes from outside the cluster.
pub fn check_prefix(flag: &str, prefix: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        !prefix.starts_with("system:") && !"system:".starts_with(prefix),
        "with {flag} {prefix:?}, a caller could pose as one of Kubernetes' own system: identities"
    );
    Ok(())
}
