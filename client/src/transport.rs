//! Sends a request until it has an answer that repeating would not change.

use std::{path::PathBuf, time::Duration};

use reqwest::{
    Certificate, Method, RequestBuilder, Response, Url,
    header::{AUTHORIZATION, HeaderValue},
};
use serde::de::DeserializeOwned;
use sparkgate_proto::{ListParams, Problem, RunPage};
use tokio::time::{Instant, sleep};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Above the server's longest wait, and several of its keep-alives.
const SILENCE: Duration = Duration::from_secs(75);
const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// A failure shorter than this, such as a replica's restart, is not worth a notice.
const NOTICE_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The gateway has refused the call. Only an earlier attempt that got no answer can have changed anything.
    #[error(transparent)]
    Refused(Box<Problem>),
    /// No answer came in time. A write may or may not have happened: repeat it with the same key.
    #[error("no answer from {server}: {cause}")]
    NoAnswer { server: String, cause: String },
    #[error("{0:?} is not a server's URL, such as http://127.0.0.1:8080")]
    BadUrl(String),
    /// The token or the CA cannot be used, so nothing was sent.
    #[error("{0}")]
    BadCredentials(String),
}

/// A connection to a gateway. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
    patience: Duration,
    token: Option<Token>,
    notice: Option<fn(&Error)>,
}

/// Chooses TLS's cryptography for the process, unless something has already.
#[doc(hidden)]
pub fn install_crypto() {
    #[allow(deprecated, reason = "the post-quantum provider is a far heavier build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

#[derive(Clone, Debug)]
enum Token {
    Fixed(HeaderValue),
    File(PathBuf),
}

impl Token {
    fn header(&self) -> Result<HeaderValue, Error> {
        match self {
            Self::Fixed(header) => Ok(header.clone()),
            Self::File(file) => bearer(&std::fs::read_to_string(file).map_err(|error| {
                Error::BadCredentials(format!("cannot read the token file {}: {error}", file.display()))
            })?),
        }
    }
}

fn bearer(token: &str) -> Result<HeaderValue, Error> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim())).ok().filter(|_| !token.trim().is_empty());
    let mut header = header.ok_or_else(|| Error::BadCredentials("the token is empty, or is not one line".into()))?;
    header.set_sensitive(true);
    Ok(header)
}

fn http(server: &Url, roots: Option<Vec<Certificate>>) -> Result<reqwest::Client, Error> {
    install_crypto();
    let mut http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE);
    // Plain HTTP must work on a machine that has no root certificates.
    if let Some(roots) = roots.or((server.scheme() == "http").then(Vec::new)) {
        http = http.tls_certs_only(roots);
    }
    if matches!(server.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        http = http.no_proxy();
    }
    http.build().map_err(|error| Error::NoAnswer { server: server.to_string(), cause: root_cause(&error) })
}

impl Client {
    /// An address without a scheme is taken as `http://`.
    pub fn new(server: &str) -> Result<Self, Error> {
        let url = Url::parse(&if server.contains("://") { server.into() } else { format!("http://{server}") });
        let url = url
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::BadUrl(server.into()))?;
        Ok(Self { http: http(&url, None)?, server: url, patience: DEFAULT_PATIENCE, token: None, notice: None })
    }

    /// Sends this bearer token.
    pub fn with_token(self, token: &str) -> Result<Self, Error> {
        Ok(Self { token: Some(Token::Fixed(bearer(token)?)), ..self })
    }

    /// Sends the token in this file. It is read for each request, so a rotated one is picked up.
    pub fn with_token_file(self, file: impl Into<PathBuf>) -> Result<Self, Error> {
        let token = Token::File(file.into());
        token.header()?;
        Ok(Self { token: Some(token), ..self })
    }

    /// Trusts these certificates, in PEM, in place of the system's.
    pub fn with_ca(self, pem: &[u8]) -> Result<Self, Error> {
        let roots = Certificate::from_pem_bundle(pem).ok().filter(|roots| !roots.is_empty());
        let roots = roots.ok_or_else(|| Error::BadCredentials("the CA holds no certificate in PEM".into()))?;
        Ok(Self { http: http(&self.server, Some(roots))?, ..self })
    }

    /// How long to go on repeating a call that gets no answer. The default is a minute.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Calls `notice`, once, for each call that has failed for two seconds and is still being repeated.
    pub fn with_notice(self, notice: fn(&Error)) -> Self {
        Self { notice: Some(notice), ..self }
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
            token: self.token.clone(),
            notice: self.notice,
            failing_since: None,
            backoff: Duration::from_millis(25),
        }
    }
}

/// The failures of one call so far.
pub(crate) struct Attempts {
    server: String,
    patience: Duration,
    token: Option<Token>,
    notice: Option<fn(&Error)>,
    failing_since: Option<Instant>,
    backoff: Duration,
}

impl Attempts {
    /// Sends the request until the gateway answers with a success or a refusal.
    pub async fn send(&mut self, request: impl Fn() -> RequestBuilder) -> Result<Response, Error> {
        loop {
            let mut request = request();
            match self.token.as_ref().map(Token::header).transpose() {
                Ok(None) => {}
                Ok(Some(header)) => request = request.header(AUTHORIZATION, header),
                // A file that is being rewritten is empty for a moment.
                Err(error) => {
                    self.failed(error.to_string()).await?;
                    continue;
                }
            }
            let response = match request.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => response,
                Err(error) if error.is_builder() => {
                    let detail = format!("cannot send the key or the parameters: {}", root_cause(&error));
                    return Err(Error::Refused(Box::new(Problem::invalid("idempotencyKey", detail))));
                }
                Err(error)
                    if self.failing_since.is_none() && root_cause(&error).contains("invalid peer certificate") =>
                {
                    return Err(Error::BadCredentials(format!("cannot trust {}: {}", self.server, root_cause(&error))));
                }
                Err(error) if let Some(advice) = wrong_scheme(&root_cause(&error)) => {
                    return Err(self.give_up(advice.into()));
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
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        if failing_for >= self.patience {
            return Err(self.give_up(cause));
        }
        if let Some(notice) = self.notice.take_if(|_| failing_for >= NOTICE_AFTER) {
            notice(&self.give_up(cause));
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

/// What to do, if these words of rustls or hyper show that only one side speaks TLS.
fn wrong_scheme(cause: &str) -> Option<&'static str> {
    let signs = [
        ("InvalidContentType", "it does not speak TLS, so try http://"),
        ("invalid HTTP version parsed", "it does not speak plain HTTP, so try https://"),
    ];
    signs.into_iter().find(|(sign, _)| cause.contains(sign)).map(|(_, advice)| advice)
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
