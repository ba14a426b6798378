//! Puts the parts together, and takes them apart in the right order.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    heap,
    preflight::{self, Unreachable},
    readiness::Readiness,
};
use crate::{
    access::Access,
    api::{
        console::Console,
        edge::{self, Limiter, OtherSites, Tls},
        grpc, livy, rest,
    },
    clusters::Clusters,
    concurrency::FairLimit,
    flags::{Flags, PublicUrl},
    health::Health,
    history::History,
    kubernetes::connect,
    logs::{Archive, Collector},
    reconciler::{Reconciler, Settings},
    service::{DryRuns, Service},
    store::{Store, lease::Lease},
    telemetry::{self, Exporter},
};

/// How long requests in flight get to finish at shutdown, the callers' and the reconciler's.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(13);
/// A cluster that takes longer to check is waited for with the port open, so that probes can tell why.
const FIRST_CHECK: Duration = Duration::from_secs(5);
/// All the watchers of a replica that stops arrive at once.
const BACKLOG: u32 = 4096;

/// A server that has bound its port, and found nothing wrong with its configuration.
pub struct Server {
    flags: Flags,
    listener: TcpListener,
    health: Arc<Health>,
    is_checked: bool,
    archive: Option<Arc<Archive>>,
    history: History,
    access: Option<Arc<Access>>,
    tls: Option<Arc<Tls>>,
    exporter: Option<Exporter>,
}

impl Server {
    pub async fn bind(flags: Flags) -> Result<Self> {
        let is_exposed = !flags.listen.ip().is_loopback();
        if is_exposed && flags.auth.modes.is_empty() {
            bail!(
                "refusing to listen on {} without --auth; choose kubernetes, oidc, proxy or none, or listen on loopback",
                flags.listen
            );
        }
        let connection = connect(&flags).await?;
        let access = Access::new(&flags.auth, flags.public_url.as_ref(), &connection)?;
        let files = flags.auth.tls_cert.clone().zip(flags.auth.tls_key.clone());
        let tls = files.map(|(cert, key)| Tls::load(cert, key)).transpose()?;
        match (&access, &tls) {
            (None, _) if is_exposed => {
                tracing::warn!("with --auth none, anyone who can connect has the gateway's rights")
            }
            (_, None) if is_exposed => tracing::warn!("without --tls-cert, tokens reach this server unencrypted"),
            _ => {}
        }
        let exporter = Exporter::start(flags.otlp_endpoint.as_ref())?;
        telemetry::runs::label_by_namespace(flags.metrics_by_namespace);
        let location = flags.log_archive.as_deref().filter(|location| !location.is_empty());
        let archive = location.map(Archive::open).transpose().context("cannot use --log-archive")?.map(Arc::new);
        let history = History::new(&flags.history)?;
        let store = Store::new(connection.clone(), flags.lease_namespace.clone());
        let health = Arc::new(Health {
            changes: connection.changes.clone(),
            clusters: Clusters::new(connection, store.clone(), flags.targets_kubeconfig.clone()),
            store,
            copies: Arc::default(),
            uploads: Arc::default(),
            hearing: Arc::default(),
        });
        let is_checked = match timeout(FIRST_CHECK, preflight::check(&health.store, &health.clusters.home)).await {
            Ok(Err(error)) if !error.is::<Unreachable>() => return Err(error),
            checked => matches!(checked, Ok(Ok(()))),
        };
        let listener = listen(flags.listen)
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", flags.listen))?;
        Ok(Self { flags, listener, health, is_checked, archive, history, access, tls, exporter })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Serves until `stop` completes. Calls in flight then finish, and the Lease is handed over.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        tracing::info!("listening on {}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address()?);
        let Self { flags, listener, health, is_checked, archive, history, access, tls, exporter: _exporter } = self;
        let mut tasks = JoinSet::new();
        let Health { store, clusters, changes, uploads, copies, hearing } = &*health;
        store.start(&mut tasks);
        clusters.home.start(&mut tasks);
        tasks.spawn(health.clone().watch_retired());
        tasks.spawn(clusters.clone().keep());
        let lease = Lease::new(store, health.clone(), flags.lease_duration);
        let settings = Settings {
            driver_grace: flags.driver_grace.try_into()?,
            retention: flags.retention.try_into()?,
            max_retained_runs: flags.max_retained_runs as usize,
        };
        let logs = Arc::new(Collector::new(archive.clone(), uploads.clone(), copies.clone()));
        let reconciler = Reconciler::new(health.clone(), lease.clone(), logs.clone(), settings);
        tasks.spawn(lease.clone().run());
        history.start(&health, &lease, &mut tasks);
        tasks.spawn(heap::keep_trimmed());
        tasks.extend(tls.clone().map(Tls::follow));
        let reconciling = tasks.spawn(reconciler.clone().run());

        let (reporter, grpc_health) = tonic_health::server::health_reporter();
        let readiness = Readiness { rest: watch::Sender::new(None), grpc: reporter };
        readiness.set(Some("the caches are not filled yet".into())).await;
        let stopping = CancellationToken::new();
        // A sixth is for calls in flight, which hold several copies of theirs. The rest is for runs that have yet to start.
        let manifest_bytes = (flags.limits.max_manifest_mib as usize) << 20;
        let manifests = FairLimit::of_bytes(manifest_bytes / 6, "--max-manifest-mib");
        let service = Arc::new(Service {
            manifests: manifests.clone(),
            max_waiting_bytes: manifest_bytes - manifest_bytes / 6,
            dry_runs: DryRuns::new(),
            store: store.clone(),
            clusters: clusters.clone(),
            changes: changes.clone(),
            health: health.clone(),
            lease: lease.clone(),
            archive,
            history,
            start_timeout: flags.start_timeout,
            retention: flags.retention.try_into()?,
            ui_url: flags.ui_url,
            history_url: flags.history_url,
            public_url: flags.public_url.clone(),
            stopping: stopping.clone(),
        });
        let console = Console { service: service.clone(), access: access.clone() };
        let trusted = flags.public_url.iter().chain(&flags.auth.trusted_origins).map(PublicUrl::origin).collect();
        let other_sites = OtherSites { trusted, is_open: access.is_none() };
        let rest = rest::face(service.clone(), readiness.rest.subscribe()).merge(console.face());
        let rest = if flags.livy { rest.merge(livy::face(service.clone())) } else { rest };
        let limiter = Limiter::new(access, manifests, hearing.clone(), &flags.limits);
        let router = console.around(edge::router(rest, grpc::face(service, grpc_health)?, limiter, other_sites));
        let router = edge::under_prefix(router, flags.public_url.as_ref().map_or("", PublicUrl::prefix));
        let serving = edge::serve(listener, router, tls, flags.limits, stopping.clone());
        let serving = AbortOnDropHandle::new(tokio::spawn(serving));

        let outcome = tokio::select! {
            () = stop => Ok(()),
            failed = readiness.announce(&health, is_checked) => failed,
            // None of these tasks ends by itself. A server that has lost one must not go on looking healthy.
            ended = tasks.join_next() => Err(anyhow::anyhow!("a task has stopped: {ended:?}")),
        };
        readiness.set(Some("it is stopping".into())).await;
        let hand_over = async {
            // A Lease whose requests are still in flight is left to lapse.
            let idle = timeout(SHUTDOWN_TIMEOUT, reconciler.resign()).await.is_ok();
            reconciling.abort();
            if idle && let Err(error) = lease.release().await {
                tracing::warn!("cannot hand over the Lease, so it will lapse: {error}");
            }
            logs.flush(SHUTDOWN_TIMEOUT).await;
        };
        let finish_calls = async {
            sleep(flags.shutdown_delay).await;
            stopping.cancel();
            timeout(SHUTDOWN_TIMEOUT, serving).await
        };
        let _ = tokio::join!(hand_over, finish_calls);
        outcome
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
