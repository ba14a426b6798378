//! The history of runs and jobs, and the link to a run's Spark UI.

use reqwest::{Method, header::ACCEPT};
use sparkgate_proto::{HistoryPage, HistoryParams, JobPage, UiLink};

use crate::{Application, Client, Error};

impl Client {
    /// One page of the runs that match, newest first. See whether it is `incomplete`.
    pub async fn history(&self, params: &HistoryParams) -> Result<HistoryPage, Error> {
        self.call(|| self.request(Method::GET, &["runs"]).query(params)).await
    }

    /// One page of jobs, each with the figures of its runs that match.
    pub async fn jobs(&self, params: &HistoryParams) -> Result<JobPage, Error> {
        self.call(|| self.request(Method::GET, &["jobs"]).query(params)).await
    }
}

impl Application {
    /// Where the run's Spark UI is now.
    pub async fn ui_link(&self, run_id: &str) -> Result<UiLink, Error> {
        let request = || self.request(Method::GET, &["runs", run_id, "ui"], &());
        self.client.call(|| request().header(ACCEPT, "application/json")).await
    }
}
