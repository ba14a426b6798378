//! The gateway under measurement, as its caller sees it.

use std::time::Duration;

use serde_json::json;
use sparkgate::Run;
use sparkgate_tests::{Gateway, eventually};

use crate::{
    rig::{Rig, applications, send},
    times::timed,
};

pub struct Target {
    pub gateway: Gateway,
    pub namespace: String,
    pub token: String,
    pub http: reqwest::Client,
}

impl Target {
    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}{path}", self.gateway.url)).bearer_auth(&self.token)
    }

    pub fn on(&self, method: &str, tail: &str) -> reqwest::RequestBuilder {
        self.request(method, &format!("/v1/namespaces/{}/applications/{tail}", self.namespace))
    }

    /// `verb` is `submit` or `replace`, and serves as the key too.
    pub async fn launch(&self, rig: &Rig, verb: &str, name: &str) -> Run {
        let request = self.on("POST", &format!("{name}/{verb}")).header("idempotency-key", verb);
        let answer = send(request.json(&rig.manifest(&self.namespace, name))).await;
        serde_json::from_slice::<sparkgate::RunResult>(&answer).unwrap().run.unwrap()
    }

    pub async fn watch(&self, run: &Run) -> Watch {
        let request = self.on("GET", &format!("{}/watch?runId={}", run.name, run.run_id));
        Watch(request.send().await.unwrap().error_for_status().unwrap(), Vec::new())
    }

    /// How long a new name's Submit takes until STARTING, and then its Replace.
    pub async fn time_a_rerun(&self, rig: &Rig, name: &str) -> (Duration, Duration) {
        let start = async |verb| self.watch(&self.launch(rig, verb, name).await).await.until("STARTING").await;
        let submit = timed(start("submit")).await;
        // Without a report from the operator, the drain would wait out the grace.
        let status = json!({"applicationState": {"state": "SUBMISSION_FAILED"}, "driverInfo": {}});
        rig.set_status(&format!("{}/{name}", applications(&self.namespace)), status).await;
        (submit, timed(start("replace")).await)
    }

    /// The sum of the series that begin like this.
    pub async fn metric(&self, prefix: &str) -> usize {
        let metrics = String::from_utf8(send(self.request("GET", "/metrics")).await).unwrap();
        let lines = metrics.lines().filter(|line| line.starts_with(&format!("sparkgate_{prefix}")));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
    }

    /// How many unfinished runs the gateway has in this state.
    pub async fn count(&self, state: &str) -> usize {
        self.metric(&format!("runs{{state=\"{state}\"")).await
    }

    /// Waits until the gateway has created nothing, such as an Event, for a second.
    pub async fn until_quiet(&self) {
        let mut before = None;
        while let creates = Some(self.metric("api_requests_total{verb=\"POST\"").await)
            && creates != before
        {
            before = creates;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Waits for as long as their number falls.
    pub async fn until_none(&self, state: &str) {
        while let left @ 1.. = self.count(state).await {
            tokio::time::sleep(Duration::from_millis(250)).await;
            eventually("progress", async || (self.count(state).await < left).then_some(())).await;
        }
    }
}

/// A stream of a run's changes, and its text so far.
pub struct Watch(reqwest::Response, Vec<u8>);

impl Watch {
    pub async fn until(&mut self, state: &str) {
        while !String::from_utf8_lossy(&self.1).contains(state) {
            let chunk = self.0.chunk().await.unwrap();
            self.1.extend(chunk.unwrap_or_else(|| panic!("no {state} in {}", String::from_utf8_lossy(&self.1))));
        }
    }
}
