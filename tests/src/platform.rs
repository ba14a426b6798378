//! The profiles and queues of a test's namespace.

use serde_json::{Value, json};
use sparkgate::{ListQueuesParams, Queue};
use sparkgate_sandbox::stand_in::Type;

use crate::{Objects, World, eventually};

impl World {
    pub fn profiles(&self) -> Objects {
        self.objects(Type("sparkgate.dev/v1", "SparkProfile"))
    }

    pub fn queues(&self) -> Objects {
        self.objects(Type("sparkgate.dev/v1", "SparkQueue"))
    }

    /// Creates or replaces a profile, and gives its status once the leader has seen it.
    pub async fn set_profile(&self, name: &str, spec: Value) -> Value {
        self.profiles().set_spec(name, spec).await;
        self.profiles().until_observed(name).await
    }

    /// Creates or replaces a queue, and waits until the gateway shows its caps.
    pub async fn set_queue(&self, name: &str, spec: Value) {
        self.queues().set_spec(name, spec.clone()).await;
        let has_caps = |queue: &Queue| {
            let shown = json!(queue);
            ["maxRunning", "maxStarting", "maxQueued"].iter().all(|cap| shown[cap] == spec[cap])
                && queue.paused == (spec["paused"] == true)
        };
        self.until_queue(name, has_caps).await;
    }

    pub async fn until_queue(&self, name: &str, condition: impl Fn(&Queue) -> bool) -> Queue {
        let found = async || {
            let all = self.client.queues(&ListQueuesParams::default()).await.unwrap().queues;
            all.into_iter().find(|queue| queue.name == name && condition(queue))
        };
        eventually(&format!("the queue {name} to meet a condition"), found).await
    }
}

impl Objects {
    /// Creates or replaces a profile or a queue.
    pub async fn set_spec(&self, name: &str, spec: Value) {
        let kind = if self.0.resource_url().ends_with("sparkqueues") { "SparkQueue" } else { "SparkProfile" };
        let swap = async || {
            let Some(mut object) = self.get(name).await else {
                self.create(
                    json!({"apiVersion": "sparkgate.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}),
                )
                .await;
                return Some(());
            };
            object["spec"] = spec.clone();
            match self.0.replace(name, &Default::default(), &serde_json::from_value(object).unwrap()).await {
                Err(kube::Error::Api(status)) if status.code == 409 => None,
                replaced => replaced.map(|_| Some(())).unwrap(),
            }
        };
        eventually("the spec to be stored", swap).await;
    }

    /// The status that is about the present spec.
    pub async fn until_observed(&self, name: &str) -> Value {
        self.until(name, |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]).await["status"].take()
    }
}
