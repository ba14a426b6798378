//! Puts the parts together, and serves both protocols on one port.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use axum::{Router, extract::Request, http::header::CONTENT_TYPE, serve::ListenerExt};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic_health::{ServingStatus, server::HealthReporter};
use tower::ServiceExt;

use crate::{
    cluster::{Changes, Cluster, Connection, Lease},
    connect,
    flags::Flags,
    grpc,
    lock::Locks,
    logs::{Archive, Keeper},
    reconciler::{Reconciler, Settings},
    rest,
    service::Service,
};

/// How long calls in flight get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(10);

/// A server that has checked its cluster and bound its port.
pub struct Server {
    flags: Flags,
    listener: TcpListener,
    connection: Connection,
    lease_namespace: String,
    archive: Option<Arc<Archive>>,
    names: tokio::sync::mpsc::UnboundedReceiver<crate::name::Name>,
}

impl Server {
    pub async fn bind(mut flags: Flags) -> Result<Self> {
        if !flags.listen.ip().is_loopback() {
            bail!(
                "refusing to listen on {}: callers are not authenticated, so --listen must be a loopback address",
                flags.listen
            );
        }
        // This fails only if a provider is installed already.
        #[allow(deprecated, reason = "the post-quantum provider is a far heavier build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let location = flags.log_archive.as_deref().filter(|location| !location.is_empty());
        let archive = location.map(Archive::open).transpose().context("cannot use --log-archive")?.map(Arc::new);
        let config = connect::config(flags.kubeconfig.as_deref()).await?;
        let server = config.cluster_url.to_string();
        let lease_namespace = flags.lease_namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let (changes, names) = Changes::new();
        flags.namespaces.sort();
        flags.namespaces.dedup();
        let connection = Connection {
            client: kube::Client::try_from(config).context("cannot use the kubeconfig")?,
            namespaces: flags.namespaces.clone(),
            watch_period: flags.lease_duration,
            changes,
        };
        connect::check(&connection, &server, &lease_namespace).await?;
        let listener = TcpListener::bind(flags.listen).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", flags.listen))?;
        Ok(Self { flags, listener, connection, lease_namespace, archive, names })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Serves until `stop` completes. Calls in flight then finish, and the Lease is handed over.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        tracing::info!("listening on http://{}", self.address()?);
        let Self { flags, listener, connection, lease_namespace, archive, names } = self;
        let (mut watches, mut leading) = (JoinSet::new(), JoinSet::new());
        let (cluster, locks) = (Cluster::start(connection, &mut watches), Arc::new(Locks::default()));
        let lease = Lease::new(cluster.clone(), &lease_namespace, flags.lease_duration);
        let settings = Settings {
            driver_grace: flags.driver_grace.try_into()?,
            retention: flags.retention.try_into()?,
            max_retained_runs: flags.max_retained_runs as usize,
        };
        let logs = Arc::new(Keeper::new(cluster.clone(), archive.clone()));
        leading.spawn(lease.clone().run());
        leading
            .spawn(Reconciler::new(cluster.clone(), lease.clone(), locks.clone(), logs.clone(), settings).run(names));

        let (reporter, health) = tonic_health::server::health_reporter();
        let ready = watch::Sender::new(false);
        let stopping = CancellationToken::new();
        let service = Service {
            cluster: cluster.clone(),
            lease: lease.clone(),
            locks,
            archive,
            start_timeout: flags.start_timeout,
            retention: flags.retention.try_into()?,
            stopping: stopping.clone(),
        };
        let service = Arc::new(service);
        let router = by_protocol(rest::router(service.clone(), ready.subscribe()), grpc::router(service, health)?);
        set_health(&reporter, ServingStatus::NotServing).await;
        watches.spawn(announce_ready(cluster, ready, reporter));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, router).with_graceful_shutdown(stopping.clone().cancelled_owned());
        let mut serving = tokio::spawn(serving.into_future());

        // None of these tasks ends by itself. A server that has lost one must not go on looking healthy.
        let outcome = tokio::select! {
            () = stop => Ok(()),
            ended = watches.join_next() => Err(anyhow::anyhow!("a watch has stopped: {ended:?}")),
            ended = leading.join_next() => Err(anyhow::anyhow!("the reconciler has stopped: {ended:?}")),
        };
        stopping.cancel();
        leading.shutdown().await;
        if let Err(error) = lease.release().await {
            tracing::warn!("cannot hand over the Lease, so it will lapse: {error}");
        }
        if tokio::join!(tokio::time::timeout(DRAIN, &mut serving), logs.flush(DRAIN)).0.is_err() {
            serving.abort();
        }
        outcome
    }
}

fn by_protocol(rest: Router, grpc: Router) -> Router {
    Router::new().fallback_service(tower::service_fn(move |request: Request| {
        let is_grpc =
            request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
        if is_grpc { grpc.clone() } else { rest.clone() }.oneshot(request)
    }))
}

/// Readiness is never taken back in an outage: watchers should be told `stale`, not cut off.
async fn announce_ready(cluster: Arc<Cluster>, ready: watch::Sender<bool>, reporter: HealthReporter) {
    let mut health = cluster.connection.changes.health();
    while !cluster.is_synced() && health.changed().await.is_ok() {}
    set_health(&reporter, ServingStatus::Serving).await;
    ready.send_replace(true);
    std::future::pending().await
}

async fn set_health(reporter: &HealthReporter, status: ServingStatus) {
    for service in ["", grpc::SERVICE_NAME] {
        reporter.set_service_status(service, status).await;
    }
}
