//! The checks that `--auth` turns on.

use std::sync::Arc;

use anyhow::{Result, bail};
use sparkgate_proto::Problem;

use super::{
    code_flow::CodeFlow,
    identity::{Identity, only_by_proxy},
    oidc::Oidc,
    proxy::Proxy,
    reviews::Reviews,
};
use crate::{
    flags::{Auth, AuthFlags, PublicUrl},
    kubernetes::Connection,
};

pub struct Access {
    pub(super) reviews: Reviews,
    reviews_tokens: bool,
    oidc: Option<Arc<Oidc>>,
    pub(super) proxy: Option<Proxy>,
    pub code_flow: Option<CodeFlow>,
}

impl Access {
    /// `None` if callers are not to be authenticated.
    pub fn new(
        flags: &AuthFlags,
        public_url: Option<&PublicUrl>,
        connection: &Connection,
    ) -> Result<Option<Arc<Self>>> {
        let has = |mode| flags.modes.contains(&mode);
        let (reviews_tokens, has_oidc, has_proxy) = (has(Auth::Kubernetes), has(Auth::Oidc), has(Auth::Proxy));
        let has_any = reviews_tokens || has_oidc || has_proxy;
        if has(Auth::None) && has_any {
            bail!("--auth none lets everyone in, so it cannot go with another --auth");
        }
        if flags.oidc_issuer.is_some() && !has_oidc {
            bail!("--oidc-issuer has no effect without --auth oidc");
        }
        if flags.oidc_client_id.is_some() && !has_oidc {
            bail!("--oidc-client-id has no effect without --auth oidc");
        }
        if !flags.proxy_networks.is_empty() && !has_proxy {
            bail!("--proxy-network has no effect without --auth proxy");
        }
        let oidc = has_oidc.then(|| Oidc::new(flags)).transpose()?.map(Arc::new);
        let client = oidc.clone().zip(flags.oidc_client_id.as_ref());
        let code_flow = client.map(|(oidc, id)| CodeFlow::new(oidc, id, flags, public_url)).transpose()?;
        let proxy = has_proxy.then(|| Proxy::new(flags)).transpose()?;
        let reviews = || Reviews::new(flags, connection);
        Ok(has_any.then(|| Arc::new(Self { reviews: reviews(), reviews_tokens, oidc, proxy, code_flow })))
    }

    /// Whether a token can be a way in.
    pub fn takes_tokens(&self) -> bool {
        self.reviews_tokens || self.oidc.is_some()
    }

    /// The user that the token stands for.
    pub async fn user_of(&self, token: &str) -> Result<String, Problem> {
        Ok(self.identify(token).await?.user.clone())
    }

    pub(super) async fn identify(&self, token: &str) -> Result<Arc<Identity>, Problem> {
        match &self.oidc {
            Some(oidc) if !self.reviews_tokens || oidc.is_named_in(token) => oidc.verify(token).await.map(Arc::new),
            _ if self.reviews_tokens => self.reviews.token(token).await,
            _ => Err(only_by_proxy()),
        }
    }
}
