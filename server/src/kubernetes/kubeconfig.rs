//! Makes a connection from a kubeconfig or the pod's service account, with kubectl's rules for proxies.

use std::{collections::BTreeSet, net::IpAddr, path::Path};

use anyhow::{Context, Result};
use http::Uri;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::{Connection, budget::Budget, endpoint::Endpoint};
use crate::{concurrency::Changes, flags::Flags};

pub async fn connect(flags: &Flags) -> Result<Connection> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "the post-quantum provider is a far heavier build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = config(flags.kubeconfig.as_deref()).await?;
    Ok(Connection {
        server: config.cluster_url.to_string(),
        default_namespace: config.default_namespace.clone(),
        endpoint: Endpoint::of_home(kube::Client::try_from(config).context("cannot use the kubeconfig")?),
        budget: Budget::new(),
        namespaces: BTreeSet::from_iter(
            flags.namespaces.iter().cloned().chain(flags.namespaces.is_empty().then(String::new)),
        ),
        watch_period: flags.lease_duration,
        changes: Changes::new(),
    })
}

/// Chooses the source explicitly: kube's own inference falls back to the pod's cluster when a kubeconfig is broken.
async fn config(kubeconfig: Option<&Path>) -> Result<Config> {
    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && std::env::var_os("KUBECONFIG").is_none();
    let file = match kubeconfig {
        Some(path) => {
            Some(Kubeconfig::read_from(path).with_context(|| format!("cannot use --kubeconfig {}", path.display()))?)
        }
        None if in_pod => None,
        None => Some(Kubeconfig::read().context("found no cluster; name one with --kubeconfig FILE")?),
    };
    match file {
        Some(file) => current_context(file).await,
        None => {
            let mut config = Config::incluster().context("cannot use the pod's service account")?;
            config.default_retry = false;
            Ok(config)
        }
    }
}

pub(super) async fn current_context(file: Kubeconfig) -> Result<Config> {
    let named = named_proxy(&file).map(str::parse).transpose().context("cannot use the kubeconfig's proxy-url")?;
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    let mut config = config.context("cannot use the kubeconfig")?;
    let proxy_url = named.or(config.proxy_url.clone().filter(|_| may_use_proxy(&config.cluster_url)));
    (config.proxy_url, config.default_retry) = (proxy_url.map(with_scheme).transpose()?, false);
    Ok(config)
}

/// The `proxy-url` of the current cluster. As with kubectl, `NO_PROXY` does not apply to it.
fn named_proxy(file: &Kubeconfig) -> Option<&str> {
    let context = file.contexts.iter().find(|it| Some(&it.name) == file.current_context.as_ref())?.context.as_ref()?;
    let cluster = file.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.as_deref().filter(|url| !url.is_empty())
}

/// As with kubectl, `HTTPS_PROXY` is neither for plain HTTP nor for this machine.
fn may_use_proxy(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    server.scheme_str() == Some("https")
        && host != "localhost"
        && !host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn with_scheme(proxy: Uri) -> Result<Uri> {
    Ok(if proxy.scheme().is_some() { proxy } else { format!("http://{proxy}").parse()? })
}
