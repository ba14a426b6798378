//! The one route of a kubelet that `pods/log` needs. The API server reaches it over TLS, and checks no certificate.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Router,
    body::Body,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
    serve::Listener,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{
    fs::File,
    io::{AsyncBufReadExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::container::Container;

/// Each pod's UID and container, by namespace and name.
pub type Containers = Arc<Mutex<HashMap<(String, String), (String, Arc<Container>)>>>;

/// Returns the port, and the future that serves it.
pub async fn listen(containers: Containers) -> Result<(u16, impl Future<Output = std::io::Result<()>>)> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    sparkgate::install_crypto();
    let crypto = rustls::crypto::CryptoProvider::get_default().context("TLS has no cryptography")?.clone();
    let config = rustls::ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into())?;
    let listener = Tls(TcpListener::bind("127.0.0.1:0").await?, TlsAcceptor::from(Arc::new(config)));
    let router = Router::new().route("/containerLogs/{namespace}/{pod}/{container}", get(logs)).with_state(containers);
    Ok((listener.0.local_addr()?.port(), axum::serve(listener, router).into_future()))
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            let _ = stream.set_nodelay(true);
            if let Ok(Ok(secured)) = tokio::time::timeout(Duration::from_secs(10), self.1.accept(stream)).await {
                return (secured, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Options {
    follow: bool,
    timestamps: bool,
    tail_lines: Option<usize>,
    since_time: Option<Timestamp>,
}

async fn logs(
    State(containers): State<Containers>,
    Path((namespace, pod, _)): Path<(String, String, String)>,
    Query(options): Query<Options>,
) -> Result<Body, StatusCode> {
    let (_, container) = containers.lock().get(&(namespace, pod)).cloned().ok_or(StatusCode::BAD_REQUEST)?;
    let open = async || {
        File::open(&container.log)
            .await
            .map(|file| BufReader::with_capacity(1 << 18, file))
            .map_err(|_| StatusCode::NOT_FOUND)
    };
    let (mut reader, mut skip) = (open().await?, 0usize);
    if let Some(tail) = options.tail_lines {
        let mut lines = open().await?.split(b'\n');
        while let Ok(Some(_)) = lines.next_segment().await {
            skip += 1;
        }
        skip = skip.saturating_sub(tail);
    }
    let since = options.since_time.map(|time| format!("{time:.9}").into_bytes()).unwrap_or_default();
    Ok(Body::from_stream(async_stream::stream! {
        let (mut line, mut batch) = (Vec::new(), Vec::new());
        loop {
            let over = container.has_ended() || !options.follow;
            let at_end = !reader.read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0);
            if line.ends_with(b"\n") {
                let text = line.iter().position(|byte| *byte == b' ').filter(|_| !options.timestamps).map_or(0, |space| space + 1);
                if skip == 0 && line >= since {
                    batch.extend_from_slice(&line[text..]);
                }
                skip = skip.saturating_sub(1);
                line.clear();
            }
            if batch.len() > 1 << 16 || (at_end && !batch.is_empty()) {
                yield Ok::<_, std::io::Error>(std::mem::take(&mut batch));
            }
            match (at_end, over) {
                (true, true) => break,
                (true, false) => tokio::time::sleep(Duration::from_millis(25)).await,
                _ => {}
            }
        }
    }))
}
