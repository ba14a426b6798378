//! The calls on clusters.

use reqwest::Method;
use sparkgate_proto::{Cluster, ClusterList, CordonParams};

use crate::{Client, Error};

impl Client {
    pub async fn clusters(&self) -> Result<ClusterList, Error> {
        self.call(|| self.request(Method::GET, &["clusters"])).await
    }

    /// Makes the cluster take no new run.
    pub async fn cordon(&self, cluster: &str, params: &CordonParams) -> Result<Cluster, Error> {
        self.call(|| self.request(Method::POST, &["clusters", cluster, "cordon"]).query(params)).await
    }

    pub async fn uncordon(&self, cluster: &str) -> Result<Cluster, Error> {
        self.call(|| self.request(Method::POST, &["clusters", cluster, "uncordon"])).await
    }
}
