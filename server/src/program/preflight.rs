//! Checks at start-up that the cluster is fit for use, and says what to do if it is not.

use anyhow::{Result, anyhow, bail};

use crate::{kubernetes::ApiError, store::Store, target::Target};

/// The cluster is slow or away. Unlike a wrong configuration, that can pass.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot reach the cluster at {server}: {error}; check that it is up, and that --kubeconfig names the right one"
)]
pub struct Unreachable {
    server: String,
    error: ApiError,
}

pub async fn check(store: &Store, target: &Target) -> Result<()> {
    let (server, lease_namespace) = (store.server(), store.lease_namespace());
    let advise = |error: ApiError| match error.code() {
        Some(401) => {
            anyhow!("the cluster at {server} refuses the credentials: {error}; renew them, or use another --kubeconfig")
        }
        Some(403) => {
            anyhow!(
                "{error}; grant the rights that docs/reference/chart.md lists, or narrow the server with --namespace"
            )
        }
        None if error.to_string().contains("certificate") => {
            anyhow!("cannot trust the cluster at {server}: {error}; check the certificates of --kubeconfig")
        }
        None | Some(408 | 429 | 500..) => Unreachable { server: server.into(), error }.into(),
        Some(_) => anyhow!("{server} answers unlike an API server: {error}; check --kubeconfig"),
    };
    let probe = async |scope: &str| {
        if let Some(crd) = store.missing_crd(scope).await.map_err(advise)? {
            bail!(
                "the cluster has no CRD {crd}; install it with: sparkgate-server crds | kubectl apply --server-side -f -"
            );
        }
        target.probe_pods(scope).await.map_err(advise)
    };
    // A namespace that is deleted takes our rights in it along, which must not keep us from serving the others.
    let mut faults = Vec::new();
    for scope in store.scopes() {
        faults.extend(probe(scope).await.err());
    }
    if faults.len() == store.scopes().count() {
        return Err(faults.remove(0));
    }
    faults.iter().for_each(|fault| tracing::warn!("{fault:#}"));
    match store.probe_lease().await {
        Err(error) if error.is_missing_namespace() => {
            bail!(
                "the Lease's namespace {lease_namespace} does not exist; create it, or name another with --lease-namespace"
            )
        }
        tried => tried.map_err(advise),
    }
}
