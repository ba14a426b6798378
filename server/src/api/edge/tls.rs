//! The server's certificate, which is read again whenever its files change.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use parking_lot::RwLock;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

use crate::telemetry::METRICS;

/// The files are compared by content, since a mounted Secret changes by a swap of links.
const POLL: Duration = Duration::from_secs(1);

pub struct Tls {
    files: [PathBuf; 2],
    current: RwLock<TlsAcceptor>,
    loaded: [Vec<u8>; 2],
}

fn read([cert, key]: &[PathBuf; 2]) -> Result<[Vec<u8>; 2]> {
    let read = |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    Ok([read(cert)?, read(key)?])
}

fn acceptor([cert, key]: &[Vec<u8>; 2]) -> Result<TlsAcceptor> {
    let chain =
        CertificateDer::pem_slice_iter(cert).collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty());
    // A parser's error could quote the key.
    let key = PrivateKeyDer::from_pem_slice(key).ok().context("--tls-key holds no private key in PEM")?;
    let provider = CryptoProvider::get_default().context("no cryptography is installed")?.clone();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain.context("--tls-cert holds no certificate in PEM")?, key);
    let mut config = config.context("--tls-key is not the key of --tls-cert")?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

impl Tls {
    pub fn load(cert: PathBuf, key: PathBuf) -> Result<Arc<Self>> {
        let files = [cert, key];
        let loaded = read(&files)?;
        Ok(Arc::new(Self { current: RwLock::new(acceptor(&loaded)?), files, loaded }))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.current.read().clone()
    }

    /// Never ends. Files that cannot be used leave the last good certificate in place.
    pub async fn follow(self: Arc<Self>) {
        let mut last = Some(self.loaded.clone());
        loop {
            tokio::time::sleep(POLL).await;
            let found = read(&self.files);
            if found.as_ref().ok() == last.as_ref() {
                continue;
            }
            last = found.as_ref().ok().cloned();
            match found.and_then(|found| acceptor(&found)) {
                Ok(acceptor) => {
                    *self.current.write() = acceptor;
                    tracing::info!("serving a new certificate");
                }
                Err(error) => {
                    METRICS.tls_reload_failures.inc();
                    tracing::warn!("keeping the old certificate: {error:#}");
                }
            }
        }
    }
}
