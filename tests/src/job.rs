//! Manifests for tests. Each says how the job behaves twice: for a real cluster, and for the stand-in node.

use serde_json::{Value, json};
use sparkgate_sandbox::stand_in::PREFIX;

const MAIN_CLASS: &str = "org.apache.spark.examples.SparkPi";
const JAR: &str = "local:///opt/spark/examples/jars/spark-examples.jar";

#[derive(Clone, Debug)]
pub struct Job(pub Value);

fn setting(name: &str, default: &str) -> String {
    std::env::var(format!("SPARKGATE_TEST_{name}")).unwrap_or_else(|_| default.into())
}

impl Job {
    fn brisk(api_version: &str, spec: Value) -> Self {
        let job = Self(json!({"apiVersion": api_version, "kind": "SparkApplication", "spec": spec}));
        job.simulate("submit-takes", "50ms").simulate("runs-for", "300ms").simulate("stop-takes", "300ms")
    }

    /// A job for Kubeflow's operator that succeeds soon.
    pub fn quick() -> Self {
        let spec = json!({
            "type": "Scala",
            "mode": "cluster",
            "sparkVersion": "4.0.1",
            "image": setting("IMAGE", "spark:4.0.1"),
            "mainClass": MAIN_CLASS,
            "mainApplicationFile": JAR,
            "driver": {"serviceAccount": setting("SERVICE_ACCOUNT", "spark-operator-spark")},
            "executor": {"instances": 1},
        });
        Self::brisk("sparkoperator.k8s.io/v1beta2", spec)
    }

    /// The same for Apache's operator.
    pub fn apache() -> Self {
        let conf = json!({
            "spark.executor.instances": "1",
            "spark.kubernetes.container.image": setting("IMAGE", "spark:4.0.1"),
            "spark.kubernetes.authenticate.driver.serviceAccountName": setting("SERVICE_ACCOUNT", "spark"),
        });
        Self::brisk(
            "spark.apache.org/v1",
            json!({"runtimeVersions": {"sparkVersion": "4.0.1"}, "mainClass": MAIN_CLASS, "jars": JAR, "sparkConf": conf}),
        )
    }

    /// A job for Kubeflow's operator whose manifest has almost 500 KiB.
    pub fn large() -> Self {
        Self::quick().set("/spec/arguments", json!(vec!["x".repeat(97); 5000]))
    }

    /// A SparkCluster with two workers, whose pods have these annotations of the stand-ins'.
    pub fn cluster(simulated: &[(&str, &str)]) -> Self {
        let annotations: serde_json::Map<_, _> =
            simulated.iter().map(|(name, value)| (format!("{PREFIX}{name}"), json!(value))).collect();
        let pods = json!({"statefulSetSpec": {"template": {"metadata": {"annotations": annotations}}}});
        let tolerations = json!({"instanceConfig": {"initWorkers": 2, "minWorkers": 2, "maxWorkers": 2}});
        let spec = json!({"runtimeVersions": {"sparkVersion": "4.0.1"}, "clusterTolerations": tolerations, "masterSpec": pods, "workerSpec": pods});
        Self(json!({"apiVersion": "spark.apache.org/v1", "kind": "SparkCluster", "spec": spec}))
    }

    fn is_apache(&self) -> bool {
        self.0["apiVersion"] != "sparkoperator.k8s.io/v1beta2"
    }

    /// A job that runs until it is stopped.
    pub fn endless(self) -> Self {
        let arguments = if self.is_apache() { "/spec/driverArgs" } else { "/spec/arguments" };
        self.set(arguments, json!(["1000000"])).simulate("runs-for", "1h")
    }

    /// A job whose driver exits with 101.
    pub fn failing(self) -> Self {
        self.set("/spec/mainClass", "NoSuchClass").simulate("exit-codes", "101")
    }

    /// A job whose driver's status the test writes.
    pub fn manual(self) -> Self {
        self.simulate("manual", "true").simulate("stop-takes", "1h")
    }

    /// Sets one of the stand-ins' annotations.
    pub fn simulate(mut self, name: &str, value: &str) -> Self {
        if self.is_apache() {
            self.0["spec"]["sparkConf"][format!("spark.kubernetes.driver.annotation.{PREFIX}{name}")] = value.into();
        } else {
            self.0["spec"]["driver"]["annotations"][format!("{PREFIX}{name}")] = value.into();
        }
        self
    }

    /// A job whose driver turns SIGTERM into exit 0, as a streaming job with a shutdown handler does.
    pub fn polite(self) -> Self {
        self.endless().simulate("stop-exit-code", "0")
    }

    /// Sets the spec of the driver's pod template. Its first container, if it names none, is the driver's.
    pub fn pod(self, mut spec: Value) -> Self {
        if spec["containers"].is_null() {
            spec["containers"] = json!([{}]);
        }
        spec["containers"][0].as_object_mut().unwrap().entry("name").or_insert(crate::DRIVER.into());
        let path =
            if self.is_apache() { "/spec/driverSpec/podTemplateSpec/spec" } else { "/spec/driver/template/spec" };
        self.set(path, spec)
    }

    /// Sets the field at a path such as `/spec/driver/podName`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').skip(1).fold(&mut self.0, |object, key| &mut object[key]) = value.into();
        self
    }

    /// The operator may run the driver again this many times.
    pub fn retries(self, times: i32) -> Self {
        self.restarts("OnFailure", times)
    }

    pub fn always(self) -> Self {
        self.restarts("Always", 1000)
    }

    pub fn restarts(self, policy: &str, times: i32) -> Self {
        if self.is_apache() {
            let config = json!({"restartPolicy": policy, "maxRestartAttempts": times, "restartBackoffMillis": 1000});
            return self.set("/spec/applicationTolerations/restartConfig", config);
        }
        let policy = json!({"type": policy, "onFailureRetries": times, "onFailureRetryInterval": 1, "onSubmissionFailureRetryInterval": 1});
        self.set("/spec/restartPolicy", policy)
    }

    /// A schedule with this job as its template.
    pub fn every(self, interval: &str, concurrency: &str) -> Self {
        let spec = json!({"schedule": format!("@every {interval}"), "concurrencyPolicy": concurrency, "template": self.0["spec"]});
        Self(json!({"apiVersion": self.0["apiVersion"], "kind": "ScheduledSparkApplication", "spec": spec}))
    }

    pub fn named(&self, name: &str) -> Value {
        self.clone().set("/metadata/name", name).0
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }
}
