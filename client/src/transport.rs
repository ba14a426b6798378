//! Sends a request until it has an answer that repeating would not change.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use sparkgate_proto::{ListParams, Problem, RunPage};
use tokio::time::{Instant, sleep};

use crate::Application;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Above the server's longest wait, and several of its keep-alives.
const SILENCE: Duration = Duration::from_secs(75);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The gateway has refused the call, and nothing was changed.
    #[error(transparent)]
    Refused(Box<Problem>),
    /// No answer came in time. A write may or may not have happened: repeat it with the same key.
    #[error("no answer from {server}: {cause}")]
    NoAnswer { server: String, cause: String },
    #[error("{0:?} is not a server's URL, such as http://127.0.0.1:8080")]
    BadUrl(String),
}

/// A connection to a gateway. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
    patience: Duration,
}

/// Chooses TLS's cryptography for the process, unless something has already.
#[doc(hidden)]
pub fn install_crypto() {
    #[allow(deprecated, reason = "the post-quantum provider is a far heavier build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

impl Client {
    /// An address without a scheme is taken as `http://`.
    pub fn new(server: &str) -> Result<Self, Error> {
        let url = Url::parse(&if server.contains("://") { server.into() } else { format!("http://{server}") });
        let url = url
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::BadUrl(server.into()))?;
        install_crypto();
        let mut http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE);
        if url.scheme() == "http" {
            // Plain HTTP must work on a machine that has no root certificates.
            http = http.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            http = http.no_proxy();
        }
        let http =
            http.build().map_err(|error| Error::NoAnswer { server: server.into(), cause: root_cause(&error) })?;
        Ok(Self { http, server: url, patience: DEFAULT_PATIENCE })
    }

    /// How long to go on repeating a call that gets no answer. The default is a minute.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn application(&self, namespace: &str, name: &str) -> Application {
        Application::new(self.clone(), namespace, name)
    }

    /// One page of each name's latest run.
    pub async fn list(&self, params: &ListParams) -> Result<RunPage, Error> {
        self.call(|| self.request(Method::GET, &["applications"]).query(params)).await
    }

    pub(crate) fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(segments);
        }
        self.http.request(method, url)
    }

    pub(crate) async fn call<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T, Error> {
        let mut attempts = self.attempts();
        loop {
            match attempts.send(&request).await?.json().await {
                Ok(answer) => return Ok(answer),
                Err(error) => attempts.failed(root_cause(&error)).await?,
            }
        }
    }

    pub(crate) fn attempts(&self) -> Attempts {
        Attempts {
            server: self.server.to_string(),
            patience: self.patience,
            failing_since: None,
            backoff: Duration::from_millis(25),
        }
    }
}

/// The failures of one call so far.
pub(crate) struct Attempts {
    server: String,
    patience: Duration,
    failing_since: Option<Instant>,
    backoff: Duration,
}

impl Attempts {
    /// Sends the request until the gateway answers with a success or a refusal.
    pub async fn send(&mut self, request: impl Fn() -> RequestBuilder) -> Result<Response, Error> {
        loop {
            let response = match request().send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => response,
                Err(error) if error.is_builder() => {
                    let detail = format!("cannot send the key or the parameters: {}", root_cause(&error));
                    return Err(Error::Refused(Box::new(Problem::invalid("idempotencyKey", detail))));
                }
                Err(error) => {
                    self.failed(root_cause(&error)).await?;
                    continue;
                }
            };
            let status = response.status();
            match response.json::<Problem>().await {
                Ok(problem) => self.answered(problem).await?,
                Err(_) if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                    self.failed(status.to_string()).await?
                }
                Err(_) => return Err(self.give_up(format!("{status}, and not from a sparkgate server"))),
            }
        }
    }

    pub async fn answered(&mut self, problem: Problem) -> Result<(), Error> {
        if !problem.retryable {
            return Err(Error::Refused(Box::new(problem)));
        }
        self.backoff = self.backoff.max(Problem::RETRY_AFTER);
        self.failed(problem.to_string()).await
    }

    /// Waits before the next attempt, unless patience has run out.
    pub async fn failed(&mut self, cause: String) -> Result<(), Error> {
        if self.failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
            return Err(self.give_up(cause));
        }
        // The jitter keeps callers that failed together from returning together.
        let jitter = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 1024.0;
        sleep(self.backoff.mul_f64(1.0 + jitter)).await;
        self.backoff = MAX_BACKOFF.min(self.backoff * 2);
        Ok(())
    }

    fn give_up(&self, cause: String) -> Error {
        Error::NoAnswer { server: self.server.clone(), cause }
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
