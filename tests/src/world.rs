//! Everything that one test runs against.

use std::pin::pin;

use futures::TryStreamExt;
use serde_json::{Value, json};
use sparkgate::{Application, CancelParams, Client, Run, RunResult, State, v1::gateway_client::GatewayClient};
use sparkgate_sandbox::{
    control_plane::Access,
    process::{Process, Scratch},
    proxy::{Fault, Proxy},
    real_node::RealNode,
    stand_in::{self, Kubeflow, POD, Type},
};
use tokio::task::JoinSet;

use crate::{DRIVER, Gateway, Job, Objects, PATIENCE, Setup, Witness, rbac};

pub(crate) const TARGETS_KUBECONFIG: &str = "targets.kubeconfig";

pub fn http() -> reqwest::Client {
    sparkgate::install_crypto();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

pub struct World {
    pub namespace: String,
    pub client: Client,
    pub gateway: Gateway,
    pub witness: Witness,
    pub kube: kube::Client,
    pub access: Access,
    /// The gateway's own.
    pub account: Access,
    pub version: Kubeflow,
    pub(crate) kind: Type,
    pub(crate) flags: String,
    pub(crate) proxy: Option<Proxy>,
    /// The processes of real operators, by the order in which they were started.
    pub operators: Vec<Process>,
    pub node: Option<&'static RealNode>,
    pub(crate) stand_ins: JoinSet<()>,
    /// Those of the targets' kubeconfig.
    pub(crate) contexts: parking_lot::Mutex<std::collections::BTreeMap<String, Access>>,
    pub scratch: Scratch,
}

impl World {
    pub fn setup() -> Setup {
        Setup::default()
    }

    pub async fn start() -> Self {
        Self::setup().start().await
    }

    /// One more replica of the gateway, which reaches the API server directly.
    pub async fn replica(&self) -> Gateway {
        self.replica_with(self.gateway.env.clone()).await
    }

    /// A replica with these variables in its environment.
    pub async fn replica_with(&self, env: Vec<(&'static str, String)>) -> Gateway {
        Gateway::start_with(&self.account.kubeconfig, &self.flags, env).await
    }

    /// The objects of a kind that is in no namespace.
    pub fn global(&self, kind: Type) -> Objects {
        Objects(kube::Api::all_with(self.kube.clone(), &kind.resource()))
    }

    /// A replica that can see everything, and can never take the Lease.
    pub async fn follower(&self) -> (Gateway, Proxy) {
        let proxy = Proxy::start(&self.account, &self.scratch.join("follower.kubeconfig")).await.unwrap();
        proxy.inject([Fault::Status(500).on("create update", "leases")]);
        (Gateway::start(&proxy.access.kubeconfig, &self.flags).await, proxy)
    }

    /// The token of a new service account with these rights, as for [`rbac::grant`].
    pub async fn caller(&self, name: &str, rights: &[&str]) -> String {
        rbac::account(&self.kube, &self.namespace, name, rights).await
    }

    pub fn app_as(&self, token: &str, name: &str) -> Application {
        self.client.clone().with_token(token).unwrap().application(&self.namespace, name)
    }

    pub fn proxy(&self) -> &Proxy {
        self.proxy.as_ref().expect("the test is set up with a proxy")
    }

    pub fn objects(&self, kind: Type) -> Objects {
        Objects(kind.within(&self.kube, &self.namespace))
    }

    /// The SparkApplications of the test's operator.
    pub fn applications(&self) -> Objects {
        self.objects(self.kind)
    }

    pub fn pods(&self) -> Objects {
        self.objects(POD)
    }

    pub fn slots(&self) -> Objects {
        self.objects(Type("sparkgate.dev/v1", "SparkSlot"))
    }

    pub fn spark_runs(&self) -> Objects {
        self.objects(Type("sparkgate.dev/v1", "SparkRun"))
    }

    pub fn app(&self, name: &str) -> Application {
        self.client.application(&self.namespace, name)
    }

    /// A request to a route under the namespace's applications.
    pub fn request(&self, method: &str, tail: &str) -> reqwest::RequestBuilder {
        self.raw(method, &format!("/v1/namespaces/{}/applications/{tail}", self.namespace))
    }

    pub fn raw(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        http().request(method.parse().unwrap(), format!("{}{path}", self.gateway.url))
    }

    pub async fn grpc(&self) -> GatewayClient<tonic::transport::Channel> {
        GatewayClient::connect(self.gateway.url.clone()).await.unwrap()
    }

    pub async fn try_submit(&self, name: &str, key: &str, job: &Job) -> Result<RunResult, sparkgate::Error> {
        self.app(name).submit(key, job.text(), &Default::default()).await
    }

    pub async fn try_replace(&self, name: &str, key: &str, job: &Job) -> Result<RunResult, sparkgate::Error> {
        self.app(name).replace(key, job.text(), &Default::default()).await
    }

    /// Submits under a new key.
    pub async fn submit(&self, name: &str, job: &Job) -> Run {
        self.try_submit(name, &uuid::Uuid::new_v4().to_string(), job).await.unwrap().run.unwrap()
    }

    /// Submits under a new key, with a start deadline.
    pub async fn submit_within(&self, name: &str, job: &Job, seconds: i64) -> Run {
        let params = sparkgate::SubmitParams { start_timeout_seconds: Some(seconds), ..Default::default() };
        self.app(name).submit(&uuid::Uuid::new_v4().to_string(), job.text(), &params).await.unwrap().run.unwrap()
    }

    /// Submits under a new key, with options such as `json!({"retries": 1})`.
    pub async fn submit_with(&self, name: &str, job: &Job, options: Value) -> Run {
        self.try_submit_with(name, &uuid::Uuid::new_v4().to_string(), job, options).await.unwrap().run.unwrap()
    }

    pub async fn try_submit_with(
        &self,
        name: &str,
        key: &str,
        job: &Job,
        options: Value,
    ) -> Result<RunResult, sparkgate::Error> {
        self.app(name)
            .submit_with(key, job.text(), &Default::default(), &serde_json::from_value(options).unwrap())
            .await
    }

    /// Waits until this attempt's driver runs, and gives its pod's name.
    pub async fn running_attempt(&self, run: &Run, attempt: i32) -> String {
        self.until(run, |run| run.state == State::Running && run.attempt == Some(attempt))
            .await
            .driver
            .unwrap()
            .pod_name
    }

    /// Replaces under a new key.
    pub async fn replace(&self, name: &str, job: &Job) -> Run {
        self.try_replace(name, &uuid::Uuid::new_v4().to_string(), job).await.unwrap().run.unwrap()
    }

    pub async fn cancel(&self, run: &Run) -> RunResult {
        self.app(&run.name)
            .cancel(&CancelParams { run_id: Some(run.run_id.clone()), ..Default::default() })
            .await
            .unwrap()
    }

    /// The run as it is now.
    pub async fn now(&self, run: &Run) -> Run {
        self.app(&run.name).get(Some(&run.run_id), &Default::default()).await.unwrap()
    }

    /// Watches until the condition holds. Fails if the run ends first.
    pub async fn until(&self, run: &Run, condition: impl Fn(&Run) -> bool) -> Run {
        let (mut changes, mut last) = (pin!(self.app(&run.name).watch(Some(&run.run_id))), run.clone());
        loop {
            match tokio::time::timeout(PATIENCE, changes.try_next()).await {
                Ok(Ok(Some(next))) if condition(&next) => return next,
                Ok(Ok(Some(next))) => last = next,
                end => panic!("the awaited status never came ({end:?}); the last was {last:#?}"),
            }
        }
    }

    /// Watches until [`crate::status`] gives this.
    pub async fn until_status(&self, run: &Run, wanted: &str) -> Run {
        self.until(run, |run| crate::status(run) == wanted).await
    }

    pub async fn running(&self, run: &Run) -> Run {
        self.until(run, |run| run.state == State::Running).await
    }

    /// Submits a job, and waits until it runs.
    pub async fn run(&self, name: &str, job: &Job) -> Run {
        self.running(&self.submit(name, job).await).await
    }

    /// Waits for the verdict, which must be this [`crate::status`].
    pub async fn ends(&self, run: &Run, wanted: &str) -> Run {
        let verdict = self.until(run, |run| run.is_final).await;
        assert_eq!(crate::status(&verdict), wanted, "{verdict:#?}");
        verdict
    }

    /// Waits until the operator has begun the name's first submission. Returns false if that cannot be seen.
    pub async fn until_submitting(&self, name: &str) -> bool {
        let has_name = |process: std::fs::DirEntry| {
            let command = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
            [format!("app-name={name}\0"), format!("namespace={}\0", self.namespace)]
                .iter()
                .all(|word| String::from_utf8_lossy(&command).contains(word))
        };
        if !self.operators.is_empty() {
            crate::eventually("spark-submit", async || {
                std::fs::read_dir("/proc").unwrap().flatten().any(has_name).then_some(())
            })
            .await;
        } else if !self.stand_ins.is_empty() {
            self.objects(stand_in::EVENT).until_present(&format!("{name}.submitting")).await;
        }
        !self.stand_ins.is_empty() || !self.operators.is_empty()
    }

    /// Removes all that a test has made under names with this prefix, since a real cluster outlasts the test.
    pub async fn clean_up(&mut self, prefix: &str) {
        for objects in [self.applications(), self.slots(), self.spark_runs()] {
            for object in objects.list().await {
                let Some(name) = object["metadata"]["name"].as_str().filter(|name| name.starts_with(prefix)) else {
                    continue;
                };
                objects.delete(name).await;
                objects.until_gone(name).await;
            }
        }
        self.gateway.stop().await;
    }

    /// Edits the stored record of the name's latest run, to stand in for the passing of time.
    pub async fn edit_record(&self, name: &str, edit: impl Fn(&mut Value)) {
        let swap = async || {
            let mut slot = self.slots().get(name).await?;
            edit(slot["spec"]["runs"].as_array_mut()?.last_mut()?);
            self.slots().0.replace(name, &Default::default(), &serde_json::from_value(slot).ok()?).await.ok()
        };
        crate::eventually("the edit to be stored", swap).await;
    }

    /// Makes the start deadline of the name's latest run pass now.
    pub async fn pass_deadline(&self, name: &str) {
        self.edit_record(name, |record| record["startBy"] = json!(jiff::Timestamp::now())).await;
    }

    /// Creates a pod that neither the gateway nor an operator has asked for.
    pub async fn plant_pod(&self, name: &str, labels: Value, stop_takes: &str) -> Value {
        let annotations =
            json!({"sandbox.sparkgate.dev/stop-takes": stop_takes, "sandbox.sparkgate.dev/runs-for": "1h"});
        let spec = json!({"nodeName": stand_in::NODE, "restartPolicy": "Never", "containers": [{"name": DRIVER, "image": "none"}]});
        self.pods()
            .create(json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec}))
            .await
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let operators = self.operators.iter().map(|operator| ("an operator's", operator.output()));
            for (whose, log) in operators.chain(self.node.map(|node| ("the kubelet's", node.kubelet_log()))) {
                eprintln!(
                    "the end of {whose} log:\n{}",
                    &log[log.floor_char_boundary(log.len().saturating_sub(6000))..]
                );
            }
        }
    }
}
