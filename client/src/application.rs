//! The calls on one application name.

use std::time::{Duration, Instant};

use eventsource_stream::Eventsource;
use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use sparkgate_proto::{
    CancelOptions, CancelParams, GetParams, ListRunsParams, LogChunk, LogsOptions, LogsParams, ReplaceParams, Run,
    RunOptions, RunPage, RunResult, SubmitParams, WatchParams,
};

use crate::{Client, Error};

/// A stream that has stayed open this long has ended the failures before it.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);

/// One namespace and name on one gateway.
#[derive(Clone, Debug)]
pub struct Application {
    pub(crate) client: Client,
    namespace: String,
    name: String,
}

impl Client {
    pub fn application(&self, namespace: &str, name: &str) -> Application {
        Application::new(self.clone(), namespace, name)
    }
}

impl Application {
    pub(crate) fn new(client: Client, namespace: &str, name: &str) -> Self {
        Self { client, namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn request(&self, method: Method, tail: &[&str], params: &impl Serialize) -> RequestBuilder {
        self.client
            .request(method, &[&["namespaces", &self.namespace, "applications", &self.name], tail].concat())
            .query(params)
    }

    /// Starts a run, unless the name has a live one. The manifest is YAML or JSON.
    pub async fn submit(
        &self,
        key: &str,
        manifest: impl Into<Vec<u8>>,
        params: &SubmitParams,
    ) -> Result<RunResult, Error> {
        self.submit_with(key, manifest, params, &RunOptions::default()).await
    }

    /// The same with retries, a time limit, a heartbeat or a job's name.
    pub async fn submit_with(
        &self,
        key: &str,
        manifest: impl Into<Vec<u8>>,
        params: &SubmitParams,
        options: &RunOptions,
    ) -> Result<RunResult, Error> {
        self.launch("submit", key, manifest.into(), params, options).await
    }

    /// Starts a run in place of whatever holds the name.
    pub async fn replace(
        &self,
        key: &str,
        manifest: impl Into<Vec<u8>>,
        params: &ReplaceParams,
    ) -> Result<RunResult, Error> {
        self.replace_with(key, manifest, params, &RunOptions::default()).await
    }

    /// The same with retries, a time limit, a heartbeat or a job's name.
    pub async fn replace_with(
        &self,
        key: &str,
        manifest: impl Into<Vec<u8>>,
        params: &ReplaceParams,
        options: &RunOptions,
    ) -> Result<RunResult, Error> {
        self.launch("replace", key, manifest.into(), params, options).await
    }

    async fn launch(
        &self,
        verb: &str,
        key: &str,
        manifest: Vec<u8>,
        params: &impl Serialize,
        options: &RunOptions,
    ) -> Result<RunResult, Error> {
        let request =
            || self.request(Method::POST, &[verb], params).query(options).header("content-type", "application/yaml");
        self.client.call(|| request().header("idempotency-key", key).body(manifest.clone())).await
    }

    pub async fn cancel(&self, params: &CancelParams) -> Result<RunResult, Error> {
        self.cancel_with(params, &CancelOptions::default()).await
    }

    pub async fn cancel_with(&self, params: &CancelParams, options: &CancelOptions) -> Result<RunResult, Error> {
        self.client.call(|| self.request(Method::POST, &["cancel"], params).query(options)).await
    }

    /// The run with this id, or with the key in `params`, or else the latest.
    pub async fn get(&self, run_id: Option<&str>, params: &GetParams) -> Result<Run, Error> {
        let tail = run_id.map(|id| vec!["runs", id]).unwrap_or_default();
        self.client.call(|| self.request(Method::GET, &tail, params)).await
    }

    /// One page of the name's runs, newest first.
    pub async fn runs(&self, params: &ListRunsParams) -> Result<RunPage, Error> {
        self.client.call(|| self.request(Method::GET, &["runs"], params)).await
    }

    /// The run as it is now and then each change, up to its verdict. Without an id it is the run that is
    /// the latest at first. A broken stream is resumed on that same run, and nothing is repeated.
    pub fn watch(&self, run_id: Option<&str>) -> impl Stream<Item = Result<Run, Error>> + use<> {
        let (this, mut params) = (self.clone(), WatchParams { run_id: run_id.map(Into::into) });
        async_stream::try_stream! {
            let mut attempts = this.client.attempts();
            let mut last: Option<Run> = None;
            loop {
                let after = last.as_ref().map(|last| last.sequence.to_string()).unwrap_or_default();
                let response = attempts.send(|| this.request(Method::GET, &["watch"], &params).header("last-event-id", &after)).await?;
                let mut events = response.bytes_stream().eventsource();
                while let Some(Ok(event)) = events.next().await {
                    if let ("error", Ok(problem)) = (&*event.event, serde_json::from_str(&event.data)) {
                        attempts.answered(problem).await?;
                    } else if let ("run", Ok(run)) = (&*event.event, serde_json::from_str::<Run>(&event.data)) {
                        attempts = this.client.attempts();
                        params.run_id = Some(run.run_id.clone());
                        let is_final = run.is_final;
                        if last.replace(run.clone()).as_ref() != Some(&run) {
                            yield run;
                        }
                        if is_final {
                            return;
                        }
                    }
                }
                attempts.failed("the stream ended before the verdict".into()).await?;
            }
        }
    }

    /// The log of a driver or an executor. A broken stream is resumed on the same run, with no gap and no repeat.
    pub fn logs(&self, params: &LogsParams) -> impl Stream<Item = Result<LogChunk, Error>> + use<> {
        self.logs_with(params, &LogsOptions::default())
    }

    /// The same for one attempt.
    pub fn logs_with(
        &self,
        params: &LogsParams,
        options: &LogsOptions,
    ) -> impl Stream<Item = Result<LogChunk, Error>> + use<> {
        let (this, mut params, options) = (self.clone(), params.clone(), options.clone());
        async_stream::try_stream! {
            if params.run_id.is_none() {
                params.run_id = Some(this.get(None, &GetParams::default()).await?.run_id);
            }
            let mut attempts = this.client.attempts();
            loop {
                let response = attempts.send(|| this.request(Method::GET, &["logs"], &params).query(&options).header("accept", "text/event-stream")).await?;
                let (mut events, opened) = (response.bytes_stream().eventsource(), Instant::now());
                loop {
                    let next = events.next().await;
                    // A log can be quiet for hours, and what breaks it off then is a new failure.
                    if opened.elapsed() > HEALTHY_AFTER {
                        attempts = this.client.attempts();
                    }
                    let Some(Ok(event)) = next else { break };
                    if event.event == "end" {
                        return;
                    } else if let ("error", Ok(problem)) = (&*event.event, serde_json::from_str(&event.data)) {
                        attempts.answered(problem).await?;
                    } else if let Ok(chunk) = serde_json::from_str::<LogChunk>(&event.data) {
                        (attempts, params.cursor) = (this.client.attempts(), Some(chunk.cursor.clone()));
                        yield chunk;
                    }
                }
                attempts.failed("the log broke off".into()).await?;
            }
        }
    }

    /// The run once it has its verdict.
    pub async fn wait(&self, run_id: &str) -> Result<Run, Error> {
        self.watch(Some(run_id)).try_fold(Run::default(), async |_, run| Ok(run)).await
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
        time::sleep,
    };

    use super::*;

    /// Follows a log from a mock, which gives each reply on a connection of its own and closes that after its delay.
    async fn follow(replies: &[(&str, Duration)]) -> Result<Vec<LogChunk>, Error> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::new(&listener.local_addr().unwrap().to_string()).unwrap();
        let app = client.with_patience(Duration::from_millis(20)).application("default", "job");
        let params = LogsParams { run_id: Some("run".into()), follow: true, ..Default::default() };
        let serve = async {
            for (events, delay) in replies {
                let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
                while !lines.next_line().await.unwrap().unwrap().is_empty() {}
                lines.get_mut().write_all(format!("HTTP/1.1 200 OK\r\n\r\n{events}").as_bytes()).await.unwrap();
                sleep(*delay).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            log = app.logs(&params).try_collect() => log,
            never = serve => never,
        }
    }

    #[tokio::test]
    async fn a_log_that_was_quiet_for_long_is_resumed_and_one_that_keeps_breaking_is_given_up() {
        let (broken, quiet) = (("", Duration::ZERO), ("", 2 * HEALTHY_AFTER));
        let end = ("event: end\ndata: {}\n\n", Duration::ZERO);
        assert!(follow(&[broken, quiet, end]).await.unwrap().is_empty());
        assert!(matches!(follow(&[broken, broken, end]).await, Err(Error::NoAnswer { .. })));
    }
}
