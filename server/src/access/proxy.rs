//! Takes an authenticating proxy's word for who a caller is.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use axum::http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use sparkgate_proto::Problem;

use super::identity::{Identity, check_prefix, unauthenticated};
use crate::flags::AuthFlags;

pub struct Proxy {
    networks: Vec<IpNet>,
    user_header: HeaderName,
    groups_header: Option<HeaderName>,
    prefix: String,
}

impl Proxy {
    pub fn new(flags: &AuthFlags) -> Result<Self> {
        ensure!(
            !flags.proxy_networks.is_empty(),
            "--auth proxy needs --proxy-network, since whoever connects from there can pose as any user"
        );
        check_prefix("--proxy-prefix", &flags.proxy_prefix)?;
        Ok(Self {
            networks: flags.proxy_networks.clone(),
            user_header: flags.proxy_user_header.clone(),
            groups_header: flags.proxy_groups_header.clone(),
            prefix: flags.proxy_prefix.clone(),
        })
    }

    /// `None` unless the request comes from the proxy, and names a user.
    pub fn identity(&self, from: IpAddr, headers: &HeaderMap) -> Result<Option<Identity>, Problem> {
        if !self.networks.iter().any(|network| network.contains(&from.to_canonical())) {
            return Ok(None);
        }
        let texts = |name: &HeaderName| {
            let texts = headers.get_all(name).iter().map(|value| str::from_utf8(value.as_bytes()));
            texts.collect::<Result<Vec<_>, _>>().map_err(|_| unauthenticated(format!("the header {name} is not UTF-8")))
        };
        let user = match texts(&self.user_header)?[..] {
            [] | [""] => return Ok(None),
            [user] => user,
            // The proxy has added its own to one that the caller sent.
            _ => return Err(unauthenticated(format!("the request has several headers {}", self.user_header))),
        };
        let groups = self.groups_header.as_ref().map(texts).transpose()?.unwrap_or_default();
        let groups = groups.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|group| !group.is_empty());
        let prefixed = |name: &str| format!("{}{name}", self.prefix);
        Ok(Some(Identity { user: prefixed(user), groups: groups.map(prefixed).collect(), ..Identity::default() }))
    }
}
