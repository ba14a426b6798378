//! The pages that are one list: runs, schedules and namespaces.

use askama::Template;
use axum::{Extension, extract::State};
use sparkgate_proto::{self as api, ListSchedulesParams, Run, Schedule, ScheduleState};

use super::{
    Console,
    filters::{Filters, WINDOWS},
    frame::{Frame, Page, render},
    show::{self, ShownRun},
};
use crate::{access::Caller, api::rest::convert::Query};

const PAGE_SIZE: i64 = 50;

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs {
    frame: Frame,
    filters: Filters,
    runs: Vec<Run>,
    next_page_token: Option<String>,
    /// How far back the history goes.
    reach: String,
}

pub async fn runs(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
    Query(filters): Query<Filters>,
) -> Page {
    let page = service.history(&caller, filters.params(PAGE_SIZE)?).await?;
    Ok(render(Runs {
        frame: frame.live("runs", 2, page.warnings),
        filters,
        runs: page.runs,
        next_page_token: page.next_page_token,
        reach: show::span(service.history_reach()),
    }))
}

#[derive(Template)]
#[template(path = "schedules.html")]
struct Schedules {
    frame: Frame,
    filters: Filters,
    schedules: Vec<Schedule>,
    next_page_token: Option<String>,
}

fn schedule_tone(state: &ScheduleState) -> &'static str {
    match state {
        ScheduleState::Active => "good",
        ScheduleState::Invalid => "bad",
        ScheduleState::Applying | ScheduleState::Deleting => "waiting",
        ScheduleState::Suspended | ScheduleState::Deleted => "ended",
    }
}

pub async fn schedules(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
    Query(filters): Query<Filters>,
) -> Page {
    let api::HistoryParams { namespace, label_selector, page_size, page_token, .. } = filters.params(PAGE_SIZE)?;
    let page = service
        .list_schedules(&caller, ListSchedulesParams { namespace, label_selector, page_size, page_token })
        .await?;
    // Each look is several live lists on the API server.
    let frame = frame.live("schedules", 10, Vec::new());
    Ok(render(Schedules { frame, filters, schedules: page.schedules, next_page_token: page.next_page_token }))
}

#[derive(Template)]
#[template(path = "namespaces.html")]
struct Namespaces {
    frame: Frame,
    namespaces: Vec<String>,
    may_see_all: bool,
}

pub async fn namespaces(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
) -> Page {
    let (namespaces, may_see_all) = service.namespaces(&caller).await?;
    Ok(render(Namespaces { frame, namespaces, may_see_all }))
}
