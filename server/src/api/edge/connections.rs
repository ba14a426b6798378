//! Accepts connections up to a limit, and closes those that say nothing.

use std::{
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use axum::{Router, extract::Request};
use hyper::body::Incoming;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sparkgate_proto::Problem;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::Tls;
use crate::{
    concurrency::{FairLimit, Permit},
    flags::Limits,
    telemetry::METRICS,
};

/// This many connections past the limit get one request: a Cancel or a probe is served, and all else gets 429.
const SURPLUS: usize = 128;
/// Files kept for requests to the API server.
const OWN_FILES: u64 = 2048;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const PING_EVERY: Duration = Duration::from_secs(15);

/// The other end of a request's connection.
#[derive(Clone)]
pub struct Peer {
    address: SocketAddr,
    pub is_surplus: bool,
    calls: watch::Sender<usize>,
}

/// Keeps its connection from counting as idle.
pub struct Busy(watch::Sender<usize>);

impl Peer {
    pub fn new(address: SocketAddr, is_surplus: bool) -> Self {
        Self { address, is_surplus, calls: watch::Sender::new(0) }
    }

    /// A permit for a request of which nothing else is known yet.
    pub fn enter(&self, permits: &Arc<FairLimit>) -> Result<Permit, Problem> {
        permits.enter(&[("host", &self.address.ip().to_string()), ("connection", &self.address.port().to_string())])
    }

    pub fn ip(&self) -> IpAddr {
        self.address.ip()
    }

    pub fn busy(&self) -> Busy {
        self.calls.send_modify(|calls| *calls += 1);
        Busy(self.calls.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|calls| *calls -= 1);
    }
}

struct Connections {
    http: Builder<TokioExecutor>,
    router: Router,
    tls: Option<Arc<Tls>>,
    limits: Limits,
    stopping: CancellationToken,
}

/// Serves until `stopping`, and then until the calls in flight have finished.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    tls: Option<Arc<Tls>>,
    limits: Limits,
    stopping: CancellationToken,
) {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().max_buf_size(MAX_HEAD_BYTES).header_read_timeout(None);
    http.http2().timer(TokioTimer::new()).keep_alive_interval(PING_EVERY);
    http.http2()
        .max_concurrent_streams(limits.max_streams.saturating_add(limits.max_calls))
        .max_header_list_size(MAX_HEAD_BYTES as u32);
    let limit = affordable(limits.max_connections);
    let shared = Arc::new(Connections { http, router, tls, limits, stopping: stopping.clone() });
    let (mut regular, mut surplus) = (JoinSet::new(), JoinSet::new());
    loop {
        METRICS.connections.set((regular.len() + surplus.len()) as i64);
        tokio::select! {
            biased;
            () = stopping.cancelled() => break,
            Some(_) = regular.join_next() => {}
            Some(_) = surplus.join_next() => {}
            accepted = listener.accept(), if regular.len() < limit || surplus.len() < SURPLUS => match accepted {
                Ok((stream, address)) => {
                    let peer = Peer::new(address, regular.len() >= limit);
                    if peer.is_surplus { &mut surplus } else { &mut regular }.spawn(shared.clone().serve(stream, peer));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    while regular.join_next().await.is_some() || surplus.join_next().await.is_some() {}
}

/// Raises the limit on open files as far as it goes, and says how many of the connections that allows.
fn affordable(wanted: u32) -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // If this fails, the next line reads the old limit.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let limit = u64::from(wanted).min(files - OWN_FILES.min(files / 2));
    if limit < wanted.into() {
        tracing::info!("taking at most {limit} connections, since the process may open only {files} files");
    }
    limit as usize
}

impl Connections {
    async fn serve(self: Arc<Self>, stream: TcpStream, peer: Peer) {
        drop(stream.set_nodelay(true));
        // Boxed, so that a connection takes the memory of only one of the two.
        let Some(tls) = &self.tls else { return Box::pin(self.speak_http(stream, peer)).await };
        if let Ok(Ok(stream)) = Box::pin(timeout(self.limits.read_timeout, tls.acceptor().accept(stream))).await {
            Box::pin(self.speak_http(Box::new(stream), peer)).await;
        }
    }

    async fn speak_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, peer: Peer) {
        let Limits { read_timeout, idle_timeout, .. } = self.limits;
        let (mut calls, is_surplus, router) = (peer.calls.subscribe(), peer.is_surplus, self.router.clone());
        let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            router.clone().oneshot(request)
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        // A connection that is new when the server stops still gets its first request answered.
        tokio::select! {
            _ = &mut connection => return,
            first = timeout(read_timeout, calls.changed()) => if first.is_err() { return },
        }
        tokio::select! {
            _ = &mut connection => return,
            () = idle_for(&mut calls, idle_timeout), if !is_surplus => {}
            () = std::future::ready(()), if is_surplus => {}
            () = self.stopping.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            () = idle_for(&mut calls, read_timeout) => {}
        }
    }
}

/// Completes when no call has been in flight for this long. A head that comes too slowly is no call yet.
async fn idle_for(calls: &mut watch::Receiver<usize>, limit: Duration) {
    while calls.wait_for(|calls| *calls == 0).await.is_ok()
        && matches!(timeout(limit, calls.changed()).await, Ok(Ok(())))
    {}
}
