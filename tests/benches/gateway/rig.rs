//! A cluster with no operator and no node, so that only the measured requests compete for the cores.

use std::path::Path;

use serde_json::{Value, json};
use sparkgate::Run;
use sparkgate_sandbox::{
    control_plane::{Access, ControlPlane},
    crds,
    stand_in::Kubeflow,
};
use sparkgate_tests::{DRIVER, Gateway, Play, rbac};

use crate::{target::Target, times::at_once};

const EXAMPLE: &str = "kubeflow-2.5.2/examples/spark-pi.yaml";

pub struct Rig {
    pub plane: ControlPlane,
    pub kube: kube::Client,
    /// For the API server and for every gateway alike: HTTP/1.1, on connections that are kept.
    pub http: reqwest::Client,
    /// One connection for all requests, as a gRPC channel has.
    pub multiplexed: reqwest::Client,
    server: String,
    token: String,
    certificate: rcgen::CertifiedKey<rcgen::KeyPair>,
    manifest: Value,
}

impl Rig {
    pub async fn start() -> Self {
        let definitions = [crds::gateway().unwrap(), crds::kubeflow(Kubeflow::V2).unwrap()].concat();
        let plane = ControlPlane::start(&definitions).await.unwrap();
        let config = plane.access.config().await.unwrap();
        let certificate = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let roots = config.root_cert.iter().flatten().map(Vec::as_slice).chain([&**certificate.cert.der()]);
        let roots: Vec<_> = roots.map(|der| reqwest::Certificate::from_der(der).unwrap()).collect();
        let (kube, example) = (plane.access.client().await.unwrap(), crds::upstream().unwrap().join(EXAMPLE));
        // A service account, as a scheduler would be. The administrator skips RBAC and the API server's queues.
        let token = rbac::account(&kube, "default", "bench", &[]).await;
        rbac::grant(
            &kube,
            "",
            "bench",
            json!({"kind": "ServiceAccount", "name": "bench", "namespace": "default"}),
            &["* *.*"],
        )
        .await;
        Self {
            kube,
            multiplexed: reqwest::Client::builder()
                .no_proxy()
                .http2_prior_knowledge()
                .tls_certs_only(roots.clone())
                .build()
                .unwrap(),
            http: reqwest::Client::builder().no_proxy().http1_only().tls_certs_only(roots).build().unwrap(),
            server: config.cluster_url.to_string().trim_end_matches('/').into(),
            token,
            manifest: serde_saphyr::from_str(&std::fs::read_to_string(example).unwrap()).unwrap(),
            certificate,
            plane,
        }
    }

    /// A kubeconfig for the baseline's service account.
    pub fn write_kubeconfig(&self, file: &Path) {
        self.plane.access.for_user(file, json!({"token": self.token})).unwrap();
    }

    pub async fn namespace(&self, name: &str) {
        send(self.api("POST", "/api/v1/namespaces").json(&json!({"metadata": {"name": name}}))).await;
    }

    /// A gateway for a new namespace, under the chart's service account, and the token of a caller with a role there.
    pub async fn gateway(&self, namespace: &str, secure: bool) -> Target {
        self.gateway_through(&self.plane.access, namespace, secure).await
    }

    /// The same, with another way to the API server.
    pub async fn gateway_through(&self, access: &Access, namespace: &str, secure: bool) -> Target {
        self.namespace(namespace).await;
        let (scratch, user) = (&self.plane.scratch, json!({"token": rbac::install_chart(&self.kube, namespace).await}));
        let account = access.for_user(&scratch.join(namespace), user).unwrap();
        let mut flags = format!("--namespace {namespace} --lease-namespace {namespace} --start-timeout 24h");
        if secure {
            let (cert, key) = (scratch.join("tls.crt"), scratch.join("tls.key"));
            std::fs::write(&cert, self.certificate.cert.pem()).unwrap();
            std::fs::write(&key, self.certificate.signing_key.serialize_pem()).unwrap();
            flags += &format!(" --auth kubernetes --tls-cert {} --tls-key {}", cert.display(), key.display());
        }
        let token = rbac::account(&self.kube, namespace, "caller", &["* sparkapplications.sparkoperator.k8s.io"]).await;
        let gateway = Gateway::start(&account.kubeconfig, &flags).await;
        Target { gateway, namespace: namespace.into(), token, http: self.http.clone() }
    }

    pub fn manifest(&self, namespace: &str, name: &str) -> Value {
        let mut manifest = self.manifest.clone();
        manifest["metadata"] = json!({"namespace": namespace, "name": name});
        manifest
    }

    pub fn api(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}{path}", self.server)).bearer_auth(&self.token)
    }

    /// The baseline.
    pub async fn create(&self, namespace: &str, name: &str) {
        self.create_at(&self.server, namespace, name).await;
    }

    pub async fn create_at(&self, server: &str, namespace: &str, name: &str) {
        let request = self.http.post(format!("{server}{}", applications(namespace))).bearer_auth(&self.token);
        send(request.json(&self.manifest(namespace, name))).await;
    }

    /// The slot that accepting this run has stored.
    fn slot_of(&self, run: &Run) -> sparkgate_crds::Slot {
        let request = sparkgate_crds::Request { manifest_hash: "0".repeat(64), ..Default::default() };
        let (manifest, start_by) = (Some(self.manifest.to_string()), Some(run.accepted_at));
        let record = sparkgate_crds::Record {
            run: serde_json::from_value(json!(run)).unwrap(),
            request: Some(request),
            manifest,
            start_by,
            ..Default::default()
        };
        serde_json::from_value(json!({"format": 1, "runs": [record], "lastAcceptedAt": run.accepted_at})).unwrap()
    }

    /// The least that a durable answer can cost: the slot's create, with no gateway.
    pub async fn create_slot(&self, namespace: &str, name: &str, run: &Run) {
        let slots = format!("/apis/sparkgate.dev/v1/namespaces/{namespace}/sparkslots");
        send(self.api("POST", &slots).json(&sparkgate_crds::SparkSlot::new(name, self.slot_of(run)))).await;
    }

    /// The reads that show a new name to be free, side by side.
    pub async fn look_for_predecessors(&self, namespace: &str, name: &str) {
        let paths = [
            format!("/apis/sparkgate.dev/v1/namespaces/{namespace}/sparkslots/{name}"),
            format!("{}/{name}", applications(namespace)),
            format!("/api/v1/namespaces/{namespace}/pods?resourceVersion=0&labelSelector=name%3D{name}"),
            format!("/api/v1/namespaces/{namespace}/pods/{name}"),
            format!("/api/v1/namespaces/{namespace}/services/{name}"),
            format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses/{name}"),
        ];
        at_once(paths.len(), async |at| self.api("GET", &paths[at]).send().await.unwrap().bytes().await.unwrap()).await;
    }

    pub async fn set_status(&self, object: &str, status: Value) {
        let patch =
            self.api("PATCH", &format!("{object}/status")).header("content-type", "application/merge-patch+json");
        send(patch.body(json!({"status": status}).to_string())).await;
    }

    /// Creates a pod of the run on a node that does not exist, and gives its path.
    pub async fn pod(&self, run: &Run, name: &str, role: &str) -> String {
        let labels = json!({
            "sparkoperator.k8s.io/app-name": run.name, "sparkoperator.k8s.io/submission-id": "first",
            "sparkgate.dev/run-id": run.run_id, "spark-role": role, "spark-app-selector": format!("spark-{}", run.run_id),
        });
        let spec = json!({"nodeName": "node", "restartPolicy": "Never", "containers": [{"name": format!("spark-kubernetes-{role}"), "image": "spark"}]});
        let pods = format!("/api/v1/namespaces/{}/pods", run.namespace);
        send(self.api("POST", &pods).json(&json!({"metadata": {"name": name, "labels": labels}, "spec": spec}))).await;
        format!("{pods}/{name}")
    }

    /// Plays the operator and the kubelet until the driver runs, and gives its path.
    pub async fn start_driver(&self, run: &Run) -> String {
        let driver = self.pod(run, &format!("{}-driver", run.name), "driver").await;
        let containers = Play::statuses(&[(DRIVER, sparkgate_tests::running())]);
        self.set_status(&driver, json!({"phase": "Running", "containerStatuses": containers})).await;
        let status = json!({"applicationState": {"state": "RUNNING"}, "driverInfo": {}, "submissionID": "first", "executionAttempts": 1});
        self.set_status(&format!("{}/{}", applications(&run.namespace), run.name), status).await;
        driver
    }

    pub async fn finish_driver(&self, driver: &str) {
        let containers = Play::statuses(&[(DRIVER, sparkgate_tests::exited(0, ""))]);
        self.set_status(driver, json!({"phase": "Succeeded", "containerStatuses": containers})).await;
    }
}

pub fn applications(namespace: &str) -> String {
    format!("/apis/sparkoperator.k8s.io/v1beta2/namespaces/{namespace}/sparkapplications")
}

pub async fn send(request: reqwest::RequestBuilder) -> Vec<u8> {
    let response = request.send().await.unwrap();
    assert!(response.status().is_success(), "{}: {}", response.url().clone(), response.text().await.unwrap());
    response.bytes().await.unwrap().into()
}
