//! Reaches the cluster at start-up, and says what to do if it is not fit for use.

use std::{collections::BTreeSet, net::IpAddr, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use http::Uri;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::{
    Changes, Connection, Lease, OUR_API,
    api::{ApiError, encode},
    budget::Budget,
};
use crate::flags::Flags;

pub async fn open(flags: &Flags) -> Result<Connection> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "the post-quantum provider is a far heavier build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = config(flags.kubeconfig.as_deref()).await?;
    Ok(Connection {
        server: config.cluster_url.to_string(),
        lease_namespace: flags.lease_namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
        client: kube::Client::try_from(config).context("cannot use the kubeconfig")?,
        budget: Budget::new(),
        namespaces: BTreeSet::from_iter(flags.namespaces.clone()),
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
    let mut config = match file {
        Some(file) => {
            let named =
                named_proxy(&file).map(str::parse).transpose().context("cannot use the kubeconfig's proxy-url")?;
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            let mut config = config.context("cannot use the kubeconfig")?;
            let proxy_url = named.or(config.proxy_url.clone().filter(|_| may_use_proxy(&config.cluster_url)));
            config.proxy_url = proxy_url.map(with_scheme).transpose()?;
            config
        }
        None => Config::incluster().context("cannot use the pod's service account")?,
    };
    config.default_retry = false;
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

/// The cluster is slow or away. Unlike a wrong configuration, that can pass.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot reach the cluster at {server}: {error}; check that it is up, and that --kubeconfig names the right one"
)]
pub struct Unreachable {
    server: String,
    error: ApiError,
}

pub async fn check(connection: &Connection) -> Result<()> {
    let Connection { server, lease_namespace, .. } = connection;
    let advise = |error: ApiError| match error.code() {
        Some(401) => {
            anyhow!("the cluster at {server} refuses the credentials: {error}; renew them, or use another --kubeconfig")
        }
        Some(403) => {
            anyhow!("{error}; grant the rights that docs/install.md lists, or narrow the server with --namespace")
        }
        None if error.to_string().contains("certificate") => {
            anyhow!("cannot trust the cluster at {server}: {error}; check the certificates of --kubeconfig")
        }
        None | Some(408 | 429 | 500..) => Unreachable { server: server.clone(), error }.into(),
        Some(_) => anyhow!("{server} answers unlike an API server: {error}; check --kubeconfig"),
    };
    let probe = async |scope: &str| {
        for plural in ["sparkslots", "sparkruns", "sparkscheduleslots"] {
            match connection.collection(OUR_API, plural, scope).probe(&[]).await {
                Err(error) if error.code() == Some(404) => bail!(
                    "the cluster has no CRD {plural}.sparkgate.dev; install it with: sparkgate-server crds | kubectl apply --server-side -f -"
                ),
                probed => probed.map(drop).map_err(advise)?,
            }
        }
        connection.collection("v1", "pods", scope).probe(&[]).await.map(drop).map_err(advise)
    };
    // A namespace that is deleted takes our rights in it along, which must not keep us from serving the others.
    let mut faults = Vec::new();
    for scope in connection.scopes() {
        faults.extend(probe(scope).await.err());
    }
    if faults.len() == connection.scopes().count() {
        return Err(faults.remove(0));
    }
    faults.iter().for_each(|fault| tracing::warn!("{fault:#}"));
    let trial = serde_json::json!({"metadata": {"name": Lease::NAME}});
    match connection.leases().dry_run(encode(&trial)?).await {
        Err(error) if error.is_missing_namespace() => {
            bail!(
                "the Lease's namespace {lease_namespace} does not exist; create it, or name another with --lease-namespace"
            )
        }
        tried => tried.map_err(advise),
    }
}
