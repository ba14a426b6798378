//! One run's page.

use askama::Template;
use axum::{Extension, extract::State};
use similar::ChangeTag;
use sparkgate_proto::{self as api, GetParams, Run};

use super::{
    Console,
    frame::{Frame, Page, render},
    manifest::{self, Manifest},
    show::{self, ShownRun},
    timeline::{self, Step},
};
use crate::{access::Caller, api::rest::convert::Path, service::Abilities, time::clock};

const STALE: &str = "the gateway cannot see the cluster now, so this run may have moved on";

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    frame: Frame,
    run: Run,
    may: Abilities,
    steps: Vec<Step>,
    /// It never changes, so a refresh leaves it out.
    manifest: Option<Result<Manifest, String>>,
}

pub async fn page(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
    Path((namespace, name, run_id)): Path<(String, String, String)>,
) -> Page {
    let run = service.get(&caller, &namespace, &name, Some(run_id), GetParams::default()).await?;
    let may = service.abilities(&caller, &run).await?;
    let manifest = if frame.is_refresh { None } else { Some(manifest::of(&service, &caller, &run).await) };
    let warnings = Vec::from_iter(run.stale.then(|| STALE.into()));
    let frame = Frame { namespace, ..frame }.live("runs", u32::from(!run.is_final), warnings);
    Ok(render(RunPage { frame, steps: timeline::steps(&run, clock::now()), run, may, manifest }))
}
