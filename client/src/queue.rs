//! The calls on queues.

use reqwest::Method;
use sparkgate_proto::{ListQueuesParams, Queue, QueueList};

use crate::{Client, Error};

impl Client {
    pub async fn queues(&self, params: &ListQueuesParams) -> Result<QueueList, Error> {
        self.call(|| self.request(Method::GET, &["queues"]).query(params)).await
    }

    /// Makes the queue admit no new run. The namespace is the queue's own.
    pub async fn pause_queue(&self, namespace: &str, name: &str) -> Result<Queue, Error> {
        self.call(|| self.request(Method::POST, &["namespaces", namespace, "queues", name, "pause"])).await
    }

    pub async fn resume_queue(&self, namespace: &str, name: &str) -> Result<Queue, Error> {
        self.call(|| self.request(Method::POST, &["namespaces", namespace, "queues", name, "resume"])).await
    }
}
