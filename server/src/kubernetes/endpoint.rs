//! Where one cluster's requests go, and how they are counted. A target's client changes with its credentials.

use std::sync::Arc;

use parking_lot::RwLock;
use sparkgate_core::observed::Unreadable;

use super::ApiError;
use crate::telemetry::{METRICS, labels};

pub struct Endpoint {
    client: RwLock<Option<kube::Client>>,
    /// The target's name in metrics. `None` for home.
    target: Option<String>,
}

impl Endpoint {
    pub fn of_home(client: kube::Client) -> Arc<Self> {
        Arc::new(Self { client: RwLock::new(Some(client)), target: None })
    }

    /// Its requests fail until it has a client.
    pub fn of_target(name: &str) -> Arc<Self> {
        Arc::new(Self { client: RwLock::default(), target: Some(name.into()) })
    }

    pub fn is_home(&self) -> bool {
        self.target.is_none()
    }

    pub fn client(&self) -> Result<kube::Client, Unreadable> {
        self.client.read().clone().ok_or_else(|| "the gateway has no connection to the cluster".into())
    }

    pub fn set_client(&self, client: Option<kube::Client>) {
        *self.client.write() = client;
    }

    pub fn count_request(&self, verb: &str) {
        match &self.target {
            None => METRICS.api_requests.get_or_create(&labels([("verb", &verb)])).inc(),
            Some(name) => {
                METRICS.cluster_api_requests.get_or_create(&labels([("cluster", name), ("verb", &verb)])).inc()
            }
        };
    }

    pub fn count_error(&self, verb: &str, error: &ApiError) {
        if error.is_conflict() || error.missing().is_some_and(|(_, name)| !name.is_empty()) {
            return;
        }
        let code = error.code().map_or("none".into(), |code| code.to_string());
        let mut labels = labels([("verb", &verb), ("code", &code)]);
        labels.splice(..0, self.target.iter().map(|name| ("cluster", name.clone())));
        if self.is_home() { &METRICS.api_errors } else { &METRICS.cluster_api_errors }.get_or_create(&labels).inc();
    }
}
