//! The checks that `--auth` turns on.

use std::sync::Arc;

use anyhow::{Result, bail};
use sparkgate_proto::Problem;

use super::{identity::Identity, oidc::Oidc, reviews::Reviews};
use crate::{
    flags::{Auth, AuthFlags},
    kubernetes::Connection,
};

pub struct Access {
    pub(super) reviews: Reviews,
    reviews_tokens: bool,
    oidc: Option<Oidc>,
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

    pub(super) async fn identify(&self, token: &str) -> Result<Arc<Identity>, Problem> {
        match &self.oidc {
            Some(oidc) if !self.reviews_tokens || oidc.is_named_in(token) => oidc.verify(token).await.map(Arc::new),
            _ => self.reviews.token(token).await,
        }
    }
}
