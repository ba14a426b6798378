//! The shapes of History, ListJobs and GetUi.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Run, State};

/// Which runs History and ListJobs go through. Start from `HistoryParams::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct HistoryParams {
    /// Only this namespace; all served ones by default.
    pub namespace: Option<String>,
    /// Only runs of the application with this name.
    pub name: Option<String>,
    /// Only runs of this job.
    pub job: Option<String>,
    /// Only runs in this state.
    pub state: Option<State>,
    /// Only runs with this reason, such as DRIVER_OOM_KILLED.
    pub reason: Option<String>,
    /// Only runs whose labels match this Kubernetes label selector.
    pub label_selector: Option<String>,
    /// Only runs that this user has asked for.
    pub submitted_by: Option<String>,
    /// Only runs in this cluster. The gateway's own is `home`.
    pub cluster: Option<String>,
    /// Only runs that had not ended before this time.
    pub since: Option<Timestamp>,
    /// Only runs that were accepted before this time.
    pub until: Option<Timestamp>,
    /// 100 by default. More than 1000 counts as 1000.
    #[param(minimum = 0)]
    pub page_size: Option<i64>,
    /// The previous page's `nextPageToken`.
    pub page_token: Option<String>,
}

/// One page of the history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryPage {
    /// Newest first, by acceptance. A page can be short, and still not be the last.
    pub runs: Vec<Run>,
    /// Fetches the next page. Left out on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next_page_token: Option<String>,
    /// Runs may be missing. The warnings say why.
    pub incomplete: bool,
    pub warnings: Vec<String>,
}

/// One page of jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobPage {
    /// Ordered by namespace and job.
    pub jobs: Vec<JobSummary>,
    /// Fetches the next page. Left out on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next_page_token: Option<String>,
    /// Runs may be missing from the figures. The warnings say why.
    pub incomplete: bool,
    pub warnings: Vec<String>,
}

/// The figures of one job, over those of its runs that match the filters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub namespace: String,
    pub job: String,
    pub counts: Counts,
    /// Up to ten, newest first.
    pub last_runs: Vec<BriefRun>,
    /// From acceptance until a driver ran. Left out if none has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub wait: Option<Spread>,
    /// From then until the verdict. Left out if no run has had both.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub duration: Option<Spread>,
}

/// How many runs have each verdict, and how many have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub succeeded: i64,
    pub failed: i64,
    pub cancelled: i64,
    pub replaced: i64,
    pub unfinished: i64,
}

impl Counts {
    /// Counts this many more runs in that state.
    pub fn add(&mut self, state: State, runs: i64) {
        *match state {
            State::Succeeded => &mut self.succeeded,
            State::Failed => &mut self.failed,
            State::Cancelled => &mut self.cancelled,
            State::Replaced => &mut self.replaced,
            _ => &mut self.unfinished,
        } += runs;
    }

    pub fn total(&self) -> i64 {
        self.succeeded + self.failed + self.cancelled + self.replaced + self.unfinished
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, Self { succeeded, failed, cancelled, replaced, unfinished }: Self) {
        self.succeeded += succeeded;
        self.failed += failed;
        self.cancelled += cancelled;
        self.replaced += replaced;
        self.unfinished += unfinished;
    }
}

/// A median and a 95th percentile, each by nearest rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spread {
    pub median_seconds: f64,
    pub p95_seconds: f64,
}

/// A few of a Run's fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BriefRun {
    pub run_id: String,
    pub name: String,
    pub state: State,
    /// The gateway cannot see the run, or Kubernetes no longer has it.
    pub stale: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub reason: Option<String>,
    pub accepted_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub finished_at: Option<Timestamp>,
}

/// Where a run's Spark UI is now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UiLink {
    /// The live UI, or for a finished run the history server's page.
    pub url: String,
}
