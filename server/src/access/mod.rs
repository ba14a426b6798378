//! Who a caller is, and what Kubernetes would let that caller do. A check that fails denies.

mod caller;
mod oidc;
mod reviews;

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::http::{HeaderMap, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};
use sparkgate_proto::{ErrorReason, Problem};

pub use caller::{Caller, Need};

use self::{oidc::Oidc, reviews::Reviews};
use crate::{
    cluster::Connection,
    flags::{Auth, AuthFlags},
};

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

pub struct Access {
    reviews: Reviews,
    reviews_tokens: bool,
    oidc: Option<Oidc>,
}

fn unauthenticated(detail: impl Into<String>) -> Problem {
    ErrorReason::Unauthenticated.because(detail)
}

fn unchecked(what: &str, cause: impl std::fmt::Display) -> Problem {
    ErrorReason::ClusterUnavailable.because(format!("cannot check {what}, so nothing was done: {cause}"))
}

impl Access {
    /// `None` if callers are not to be authenticated.
    pub fn new(flags: &AuthFlags, connection: &Connection) -> Result<Option<Arc<Self>>> {
        let has = |mode| flags.modes.contains(&mode);
        let (reviews_tokens, has_oidc) = (has(Auth::Kubernetes), has(Auth::Oidc));
        if has(Auth::None) && (reviews_tokens || has_oidc) {
            bail!("--auth none lets everyone in, so it cannot go with another --auth");
        }
        if flags.oidc_issuer.is_some() && !has_oidc {
            bail!("--oidc-issuer has no effect without --auth oidc");
        }
        let oidc = has_oidc.then(|| Oidc::new(flags)).transpose()?;
        Ok((reviews_tokens || has_oidc)
            .then(|| Arc::new(Self { reviews: Reviews::new(flags, connection), reviews_tokens, oidc })))
    }

    async fn identify(&self, token: &str) -> Result<Arc<Identity>, Problem> {
        match &self.oidc {
            Some(oidc) if !self.reviews_tokens || oidc.is_named_in(token) => oidc.verify(token).await.map(Arc::new),
            _ => self.reviews.token(token).await,
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Result<&str, Problem> {
    let mut given = headers.get_all(AUTHORIZATION).iter();
    let only = given.next().filter(|_| given.next().is_none()).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = only.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token
        .filter(|token| !token.is_empty())
        .ok_or_else(|| unauthenticated("send one header Authorization: Bearer <token>"))
}
