//! Manifests for tests. Each says how the job behaves twice: for a real cluster, and for the stand-in node.

use serde_json::{Value, json};
use sparkgate_sandbox::stand_in::PREFIX;

#[derive(Clone, Debug)]
pub struct Job(pub Value);

impl Job {
    /// A job that succeeds soon.
    pub fn quick() -> Self {
        let setting = |name: &str, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
        Self(json!({
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "spec": {
                "type": "Scala",
                "mode": "cluster",
                "sparkVersion": "4.0.1",
                "image": setting("SPARKGATE_TEST_IMAGE", "spark:4.0.1"),
                "mainClass": "org.apache.spark.examples.SparkPi",
                "mainApplicationFile": "local:///opt/spark/examples/jars/spark-examples.jar",
                "driver": {"serviceAccount": setting("SPARKGATE_TEST_SERVICE_ACCOUNT", "spark-operator-spark")},
                "executor": {"instances": 1},
            },
        }))
        .simulate("submit-takes", "50ms")
        .simulate("runs-for", "300ms")
        .simulate("stop-takes", "300ms")
    }

    /// A job that runs until it is stopped.
    pub fn endless(self) -> Self {
        self.set("/spec/arguments", json!(["1000000"])).simulate("runs-for", "1h")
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
        self.0["spec"]["driver"]["annotations"][format!("{PREFIX}{name}")] = value.into();
        self
    }

    /// Sets the field at a path such as `/spec/driver/podName`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').skip(1).fold(&mut self.0, |object, key| &mut object[key]) = value.into();
        self
    }

    /// The operator may run the driver again this many times.
    pub fn retries(self, times: i32) -> Self {
        self.set(
            "/spec/restartPolicy",
            json!({"type": "OnFailure", "onFailureRetries": times, "onFailureRetryInterval": 1}),
        )
    }

    pub fn always(self) -> Self {
        self.set(
            "/spec/restartPolicy",
            json!({"type": "Always", "onFailureRetryInterval": 1, "onSubmissionFailureRetryInterval": 1}),
        )
    }

    pub fn named(&self, name: &str) -> Value {
        self.clone().set("/metadata/name", name).0
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }
}
