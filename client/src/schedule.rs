//! The calls on one schedule.

use reqwest::{Method, RequestBuilder};
use sparkgate_proto::{
    ApplyScheduleParams, ListSchedulesParams, Schedule, ScheduleOptions, SchedulePage, ScheduleResult,
};

use crate::{Client, Error};

/// One schedule's namespace and name on one gateway.
#[derive(Clone, Debug)]
pub struct ScheduleHandle {
    client: Client,
    namespace: String,
    name: String,
}

impl Client {
    pub fn schedule(&self, namespace: &str, name: &str) -> ScheduleHandle {
        ScheduleHandle { client: self.clone(), namespace: namespace.into(), name: name.into() }
    }

    /// One page of schedules.
    pub async fn schedules(&self, params: &ListSchedulesParams) -> Result<SchedulePage, Error> {
        self.call(|| self.request(Method::GET, &["schedules"]).query(params)).await
    }
}

impl ScheduleHandle {
    fn request(&self, method: Method) -> RequestBuilder {
        self.client.request(method, &["namespaces", &self.namespace, "schedules", &self.name])
    }

    /// Creates or changes the schedule. The manifest is a ScheduledSparkApplication, as YAML or JSON.
    pub async fn apply(
        &self,
        key: &str,
        manifest: impl Into<Vec<u8>>,
        params: &ApplyScheduleParams,
    ) -> Result<ScheduleResult, Error> {
        self.apply_with(key, manifest, params, &ScheduleOptions::default()).await
    }

    /// The same, with a profile.
    pub async fn apply_with(
        &self,
        key: &str,
        manifest: impl Into<Vec<u8>>,
        params: &ApplyScheduleParams,
        options: &ScheduleOptions,
    ) -> Result<ScheduleResult, Error> {
        let (manifest, request) = (manifest.into(), || self.request(Method::PUT).query(params).query(options));
        self.client.call(|| request().header("idempotency-key", key).body(manifest.clone())).await
    }

    pub async fn get(&self) -> Result<Schedule, Error> {
        self.client.call(|| self.request(Method::GET)).await
    }

    /// Drains the children, and deletes the schedule.
    pub async fn delete(&self, key: &str) -> Result<ScheduleResult, Error> {
        self.client.call(|| self.request(Method::DELETE).header("idempotency-key", key)).await
    }
}
