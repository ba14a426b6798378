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
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{
    access::Access,
    backoff::Backoff,
    cluster::{
        Cluster, Connection, Lease,
        connect::{self, Unreachable},
    },
    edge::{self, Tls},
    flags::Flags,
    grpc, heap,
    lane::Lane,
    lock::Locks,
    logs::{Archive, Keeper},
    reconciler::{Reconciler, Settings},
    rest,
    service::{Service, Trials},
    telemetry::Exporter,
};

/// How long requests in flight get to finish at shutdown, the callers' and the reconciler's.
const DRAIN: Duration = Duration::from_secs(13);
/// A cluster that takes longer to check is waited for with the port open, so that probes can tell why.
const FIRST_CHECK: Duration = Duration::from_secs(5);
/// All the watchers of a replica that stops arrive at once.
const BACKLOG: u32 = 4096;

/// A server that has bound its port, and found nothing wrong with its configuration.
pub struct Server {
    flags: Flags,
    listener: TcpListener,
    connection: Connection,
    is_checked: bool,
    archive: Option<Arc<Archive>>,
    access: Option<Arc<Access>>,
    tls: Option<Arc<Tls>>,
    exporter: Option<Exporter>,
}

impl Server {
    pub async fn bind(flags: Flags) -> Result<Self> {
        let is_exposed = !flags.listen.ip().is_loopback();
        if is_exposed && flags.auth.modes.is_empty() {
            bail!(
                "refusing to listen on {} without --auth; choose kubernetes, oidc or none, or listen on loopback",
                flags.listen
            );
        }
        let connection = connect::open(&flags).await?;
        let access = Access::new(&flags.auth, &connection)?;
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
        let location = flags.log_archive.as_deref().filter(|location| !location.is_empty());
        let archive = location.map(Archive::open).transpose().context("cannot use --log-archive")?.map(Arc::new);
        let is_checked = match timeout(FIRST_CHECK, connect::check(&connection)).await {
            Ok(Err(error)) if !error.is::<Unreachable>() => return Err(error),
            checked => matches!(checked, Ok(Ok(()))),
        };
        let listener = listen(flags.listen)
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", flags.listen))?;
        Ok(Self { flags, listener, connection, is_checked, archive, access, tls, exporter })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Serves until `stop` completes. Calls in flight then finish, and the Lease is handed over.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        tracing::info!("listening on {}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address()?);
        let Self { flags, listener, connection, is_checked, archive, access, tls, exporter: _exporter } = self;
        let mut tasks = JoinSet::new();
        let (cluster, locks) = (Cluster::start(connection, &mut tasks), Arc::new(Locks::default()));
        let lease = Lease::new(cluster.clone(), flags.lease_duration);
        let settings = Settings {
            driver_grace: flags.driver_grace.try_into()?,
            retention: flags.retention.try_into()?,
            max_retained_runs: flags.max_retained_runs as usize,
        };
        let logs = Arc::new(Keeper::new(cluster.clone(), archive.clone()));
        let reconciler = Reconciler::new(cluster.clone(), lease.clone(), locks.clone(), logs.clone(), settings);
        tasks.spawn(lease.clone().run());
        tasks.spawn(heap::keep_trimmed());
        tasks.extend(tls.clone().map(Tls::follow));
        let reconciling = tasks.spawn(reconciler.clone().run());

        let (reporter, health) = tonic_health::server::health_reporter();
        let readiness = Readiness { rest: watch::Sender::new(None), grpc: reporter };
        readiness.set(Some("the caches are not filled yet".into())).await;
        let stopping = CancellationToken::new();
        // A sixth is for calls in flight, which hold several copies of theirs. The rest is for runs that have yet to start.
        let manifest_bytes = (flags.limits.max_manifest_mib as usize) << 20;
        let manifests = Lane::of_bytes(manifest_bytes / 6, "--max-manifest-mib");
        let service = Arc::new(Service {
            manifests: manifests.clone(),
            max_waiting_bytes: manifest_bytes - manifest_bytes / 6,
            trials: Trials::new(),
            cluster: cluster.clone(),
            lease: lease.clone(),
            locks,
            archive,
            start_timeout: flags.start_timeout,
            retention: flags.retention.try_into()?,
            ui_url: flags.ui_url,
            history_url: flags.history_url,
            stopping: stopping.clone(),
        });
        let (rest, grpc) = (rest::router(service.clone(), readiness.rest.subscribe()), grpc::router(service, health)?);
        let serving = edge::serve(
            listener,
            edge::router(rest, grpc, access, manifests, &flags.limits),
            tls,
            flags.limits,
            stopping.clone(),
        );
        let serving = AbortOnDropHandle::new(tokio::spawn(serving));

        let outcome = tokio::select! {
            () = stop => Ok(()),
            failed = readiness.announce(&cluster, is_checked) => failed,
            // None of these tasks ends by itself. A server that has lost one must not go on looking healthy.
            ended = tasks.join_next() => Err(anyhow::anyhow!("a task has stopped: {ended:?}")),
        };
        readiness.set(Some("it is stopping".into())).await;
        let hand_over = async {
            // A Lease whose requests are still in flight is left to lapse.
            let idle = timeout(DRAIN, reconciler.resign()).await.is_ok();
            reconciling.abort();
            if idle && let Err(error) = lease.release().await {
                tracing::warn!("cannot hand over the Lease, so it will lapse: {error}");
            }
            logs.flush(DRAIN).await;
        };
        let finish_calls = async {
            sleep(flags.shutdown_delay).await;
            stopping.cancel();
            timeout(DRAIN, serving).await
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

/// `/readyz` and gRPC's health.
struct Readiness {
    /// Why the server is not ready, unless it is.
    rest: watch::Sender<Option<String>>,
    grpc: HealthReporter,
}

impl Readiness {
    /// Ends only if the configuration turns out to be wrong. Readiness is not taken back in an outage: watchers should
    /// be told `stale`, not cut off.
    async fn announce(&self, cluster: &Cluster, is_checked: bool) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(5));
        while !is_checked && let Err(error) = connect::check(&cluster.connection).await {
            let why = error.downcast::<Unreachable>()?.to_string();
            if self.rest.borrow().as_ref() != Some(&why) {
                tracing::warn!("waiting, not ready: {why}");
            }
            self.set(Some(why)).await;
            sleep(backoff.pause()).await;
        }
        let mut health = cluster.connection.changes.health();
        while !cluster.is_synced() && health.changed().await.is_ok() {}
        heap::trim();
        self.set(None).await;
        std::future::pending().await
    }

    async fn set(&self, why_not: Option<String>) {
        let ready = why_not.is_none();
        for service in ["", grpc::SERVICE_NAME] {
            self.grpc
                .set_service_status(service, if ready { ServingStatus::Serving } else { ServingStatus::NotServing })
                .await;
        }
        self.rest.send_replace(why_not);
    }
}
