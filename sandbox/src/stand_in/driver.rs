//! How a stand-in operator gets its driver: it creates a simulated one, or calls the real spark-submit.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use kube::{Api, Client, api::DynamicObject, core::Status};
use serde_json::{Value, json};

use super::{
    container::Program,
    job::Job,
    pods::{self, DRIVER_CONTAINER, SIMULATED_IMAGE},
};
use crate::{
    control_plane::Access,
    process::{Process, Scratch},
};

/// A JVM that lives for seconds starts sooner without the optimising compiler.
pub const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

/// The spark-submit to call, for a cluster with a real node.
#[derive(Clone, Debug)]
pub struct SparkSubmit {
    home: PathBuf,
    access: Access,
}

impl SparkSubmit {
    pub fn new(spark_home: &Path, access: &Access) -> Self {
        Self { home: spark_home.into(), access: access.clone() }
    }
}

/// What an application asks of one driver.
pub struct Driver {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owners: Vec<Value>,
    /// The manifest's pod template, or null.
    pub template: Value,
    pub sidecars: Vec<Value>,
    pub executors: u64,
    pub executor_labels: BTreeMap<String, String>,
    pub program: Program,
    /// Counts from 0.
    pub execution: usize,
}

impl Driver {
    pub fn job(&self) -> Job {
        Job::from_annotations(&self.annotations)
    }

    /// The spark-submit for this driver, unless it is simulated.
    fn submitter<'a>(&self, spark: &'a Option<SparkSubmit>) -> Option<&'a SparkSubmit> {
        spark.as_ref().filter(|_| !self.job().stays_simulated)
    }

    /// Takes the time that a simulated submission takes.
    pub async fn begin_submission(&self, client: &Client, application: &Value, spark: &Option<SparkSubmit>) {
        pods::announce_submission(client, application).await;
        if self.submitter(spark).is_none() {
            tokio::time::sleep(self.job().submit_takes).await;
        }
    }

    /// A submission that fails is an error of the API server's, whichever way it was made.
    pub async fn create(&self, pods: &Api<DynamicObject>, spark: &Option<SparkSubmit>) -> kube::Result<()> {
        let Some(spark) = self.submitter(spark) else { return pods::create(pods, self.simulated()).await.map(drop) };
        self.submit(spark).await.map_err(|error| {
            let message = format!("{error:#}");
            let code = if message.contains("code=409") { 409 } else { 500 };
            kube::Error::Api(Box::new(Status { code, message, ..Status::default() }))
        })
    }

    /// The template, with what the operator adds to it.
    fn pod(&self, annotations: BTreeMap<String, String>) -> Value {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": self.template["spec"]});
        let merged = |field: &str, ours: BTreeMap<String, String>| -> BTreeMap<_, _> {
            pods::strings(&self.template["metadata"][field]).into_iter().chain(ours).collect()
        };
        pod["metadata"] = json!({
            "name": self.name, "ownerReferences": self.owners,
            "labels": merged("labels", self.labels.clone()), "annotations": merged("annotations", annotations),
        });
        let mut containers = self.sidecars.clone();
        containers.extend(pod["spec"]["containers"].as_array().into_iter().flatten().cloned());
        if containers.iter().all(|container| container["name"] != DRIVER_CONTAINER) {
            containers.push(json!({"name": DRIVER_CONTAINER}));
        }
        (pod["spec"]["containers"], pod["spec"]["restartPolicy"]) = (containers.into(), "Never".into());
        pod
    }

    /// The stand-in node goes by its annotations, and a real node runs a script that does the same.
    fn simulated(&self) -> Value {
        let mut annotations = self.annotations.clone();
        let executors = json!({"count": self.executors.min(20), "labels": self.executor_labels});
        annotations.insert(pods::executors_annotation(), executors.to_string());
        let program = Some(json!(self.program).to_string()).filter(|text| text.len() < 128 << 10);
        annotations.extend(program.map(|text| (Program::annotation(), text)));
        let mut pod = self.pod(annotations);
        for container in pod["spec"]["containers"].as_array_mut().into_iter().flatten() {
            if container["image"].is_null() {
                container["image"] = SIMULATED_IMAGE.into();
            }
            if container["name"] == DRIVER_CONTAINER && container["command"].is_null() {
                container["command"] = json!(["sh", "-c", self.job().script(&self.name, self.execution)]);
            }
        }
        pod
    }

    async fn submit(&self, spark: &SparkSubmit) -> Result<()> {
        let scratch = Scratch::new()?;
        let template = scratch.join("driver.json");
        std::fs::write(&template, self.pod(self.annotations.clone()).to_string())?;
        let mut conf = pods::strings(&self.program.conf);
        let mut set = |key: &str, value: &str| conf.insert(format!("spark.kubernetes.{key}"), value.into());
        set("namespace", &self.namespace);
        set("driver.pod.name", &self.name);
        set("driver.podTemplateFile", &template.to_string_lossy());
        set("driver.podTemplateContainerName", DRIVER_CONTAINER);
        set("submission.waitAppCompletion", "false");
        // Spark sets these itself, and refuses to be given them.
        let is_sparks = |key: &str| matches!(key, "spark-role" | "spark-app-selector");
        for (key, value) in self.executor_labels.iter().filter(|(key, _)| !is_sparks(key)) {
            set(&format!("executor.label.{key}"), value);
        }
        for (name, value) in pods::strings(&self.program.env) {
            set(&format!("driverEnv.{name}"), &value);
        }
        let master = format!("k8s://{}", spark.access.config().await?.cluster_url);
        let mut command = Process::command(spark.home.join("bin/spark-submit"));
        command.current_dir(scratch.path()).env("HOME", scratch.path()).env("SPARK_HOME", &spark.home);
        command.env("KUBECONFIG", &spark.access.kubeconfig).env("SPARK_LOCAL_IP", "127.0.0.1");
        command.env("SPARK_SUBMIT_OPTS", format!("{QUICK_JVM} -Djava.io.tmpdir={}", scratch.path().display()));
        command.args(["--master", master.trim_end_matches('/'), "--deploy-mode", "cluster"]);
        command.args(["--name", self.name.trim_end_matches("-driver")]);
        command.args(self.program.submit_arguments(&conf, str::to_owned));
        Process::start(&mut command, &scratch.join("spark-submit.log"))?.succeeded().await
    }
}
