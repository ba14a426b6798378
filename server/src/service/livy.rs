//! Livy's batch calls, each as a Submit, a Get, a List, a Logs or a Cancel. The answers have Livy's shapes.

use std::{collections::VecDeque, pin::pin, sync::Arc};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sparkgate_core::{
    adapter::Kind,
    livy::{self, Request},
    name::{Key, Name},
    run::{Run, State},
    slot::{RunRef, Slot},
};
use sparkgate_proto::{CancelParams, ErrorReason, IfChanged, LogsParams, Problem, RunOptions, SubmitParams};
use sparkgate_text::clip;

use super::{
    ManifestCall, Service, choice,
    problems::{check_object_name, in_time, refused, unavailable, within},
};
use crate::access::{Caller, Right};

/// Clients page through a whole log, a hundred lines at a time, and each page is one more read of it.
const LOG_LINES: i64 = 10_000;
const MAX_LINE_BYTES: usize = 16 * 1024;
const MAX_PAGE_BYTES: usize = 4 << 20;
const DEFAULT_SIZE: i64 = 100;
const MAX_BATCHES: usize = 1000;
/// The operators' kinds of job, in the order in which they are tried if no profile has one.
const API_VERSIONS: [&str; 2] = ["sparkoperator.k8s.io/v1beta2", "spark.apache.org/v1"];
const KIND: &str = "SparkApplication";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub id: u64,
    name: Option<String>,
    owner: Option<String>,
    proxy_user: Option<String>,
    pub state: &'static str,
    app_id: Option<String>,
    app_info: AppInfo,
    /// What the gateway has to say. The driver's log would cost a read at each poll.
    log: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AppInfo {
    driver_log_url: Option<String>,
    spark_ui_url: Option<String>,
}

#[derive(Serialize)]
pub struct Batches {
    from: usize,
    total: usize,
    sessions: Vec<Batch>,
}

#[derive(Serialize)]
pub struct BatchLog {
    id: u64,
    from: usize,
    total: usize,
    log: VecDeque<String>,
}

/// A part of a list. As in Livy, a negative `size` means all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    from: Option<i64>,
    size: Option<i64>,
}

impl Window {
    fn size(&self) -> usize {
        usize::try_from(self.size.unwrap_or(DEFAULT_SIZE)).unwrap_or(usize::MAX)
    }
}

/// Keeps a window of the lines that pass. Without a `from`, that is the last ones.
struct Page {
    from: Option<usize>,
    size: usize,
    total: usize,
    lines: VecDeque<String>,
    bytes: usize,
}

impl Page {
    fn add(&mut self, line: &str) {
        let is_wanted = |from| self.total >= from && self.lines.len() < self.size && self.bytes < MAX_PAGE_BYTES;
        if self.from.is_none_or(is_wanted) {
            self.lines.push_back(clip(line, MAX_LINE_BYTES));
            self.bytes += self.lines.back().map_or(0, String::len);
        }
        while self.from.is_none() && (self.lines.len() > self.size || self.bytes > MAX_PAGE_BYTES) {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len());
        }
        self.total += 1;
    }
}

fn status_line(state: State, reason: Option<&str>, message: Option<&str>) -> String {
    let why = [reason, message].into_iter().flatten().map(|part| format!(": {part}"));
    format!("sparkgate: {state}{}", String::from_iter(why))
}

impl Service {
    /// `key` is the header's, or empty.
    pub async fn create_batch(
        &self,
        caller: &Caller,
        namespace: &str,
        key: &str,
        body: &[u8],
    ) -> Result<Batch, Problem> {
        in_time(async {
            self.enter(caller, namespace, "livy", |name| Right::on_any_kind("create", name)).await?;
            let request = Request::read(body).map_err(refused)?;
            let given = match (request.key.as_deref(), key) {
                (Some(in_conf), header) if !header.is_empty() && header != in_conf => {
                    return Err(Problem::invalid(
                        "idempotencyKey",
                        "the Idempotency-Key and conf.sparkgate.key differ",
                    ));
                }
                (in_conf, header) => in_conf.or(Some(header).filter(|header| !header.is_empty())),
            };
            let key =
                Key::parse(&given.map_or_else(|| uuid::Uuid::new_v4().to_string(), Into::into)).map_err(refused)?;
            let id = livy::id_for(&key);
            let name = Name::new(namespace, &livy::name_of(id));
            caller.record.note().name = Some(name.clone());
            let api_version = self.api_version_for(&name, given.is_some(), &request).await?;
            let manifest = request.manifest(&api_version).map_err(refused)?.to_string();
            let mut options = RunOptions::default();
            (options.job, options.queue, options.profile) = (request.name, request.queue, request.profile);
            (options.priority, options.retries) = (request.priority, request.retries);
            options.timeout_seconds = request.timeout_seconds;
            (options.cluster, options.cluster_selector) = (request.cluster, request.cluster_selector);
            let call =
                ManifestCall { caller, namespace, name: &name.name, key: key.as_str(), manifest: manifest.as_bytes() };
            let if_changed = if request.replays_if_changed { IfChanged::Replay } else { IfChanged::Reject };
            // A field that the cluster would drop is refused.
            self.submit(call, SubmitParams { strict: true, if_changed, ..SubmitParams::default() }, options).await?;
            Ok(self.present_batch(id, &self.find_run(&name, &RunRef::Key(key)).await?))
        })
        .await
    }

    /// A repeated POST is for the operator that the first was for, whatever the profiles say by now.
    async fn api_version_for(&self, name: &Name, may_be_known: bool, request: &Request) -> Result<String, Problem> {
        let profile = request.profile.as_deref();
        check_object_name("profile", profile)?;
        let slot = if may_be_known { self.store.read_slot::<Slot>(name).await.map_err(unavailable)? } else { None };
        if let Some(first) = slot.and_then(|slot| slot.value.latest()?.api_version.clone()) {
            return Ok(first);
        }
        let profiles = self.profiles_for(&name.namespace, profile).await?;
        let wish = choice::with_profiles(
            &choice::wish_of(request.cluster.clone(), request.cluster_selector.clone())?,
            &profiles,
        )?;
        let allowed = self.clusters.ranked(&wish, "").map(|all| Vec::from_iter(all.into_iter().map(|it| it.target)));
        let targets = allowed.unwrap_or_else(|_| self.clusters.targets());
        let entries = profiles.iter().rev().flat_map(|profile| &profile.manifests).filter(|entry| entry.kind == KIND);
        for named in Vec::from_iter(entries.map(|entry| entry.api_version.as_str()).chain(API_VERSIONS)) {
            let Some(kind) = Kind::of(named, KIND) else { continue };
            // An entry covers every version of its kind, also if the cluster does not serve the one that it names.
            if let Some(served) =
                targets.iter().find_map(|it| it.last_seen_definition(kind.resource())?.api_version.clone())
            {
                return Ok(served);
            }
        }
        Ok(API_VERSIONS[0].into())
    }

    /// The cache comes first, since Livy's clients fail a task at the first poll that fails.
    async fn batch_run(&self, caller: &Caller, verb: &'static str, namespace: &str, id: u64) -> Result<Run, Problem> {
        let name = self.enter(caller, namespace, &livy::name_of(id), |name| Right::on_any_kind(verb, name)).await?;
        let cached =
            self.store.last_seen_slot(&name).and_then(|slot| Some(RunRef::Id(slot.value.latest()?.id.clone())));
        match self.resolve_for(caller, verb, &name, cached).await {
            Err(problem) if problem.reason == ErrorReason::NotFound => {
                Err(ErrorReason::NotFound.because(format!("there is no batch {id} in the namespace {namespace}")))
            }
            found => Ok(found?.0),
        }
    }

    fn present_batch(&self, id: u64, run: &Run) -> Batch {
        let shown = self.present_to_anyone(run);
        Batch {
            id,
            name: run.job.clone(),
            owner: shown.submitted_by,
            proxy_user: run.proxy_user.clone(),
            state: livy::state_of(run.state),
            app_id: shown.spark_application_id,
            app_info: AppInfo { driver_log_url: shown.console_url, spark_ui_url: shown.ui_url },
            log: vec![status_line(run.state, shown.reason.as_deref(), shown.message.as_deref())],
        }
    }

    pub async fn get_batch(&self, caller: &Caller, namespace: &str, id: u64) -> Result<Batch, Problem> {
        Ok(self.present_batch(id, &self.batch_run(caller, "get", namespace, id).await?))
    }

    pub async fn delete_batch(&self, caller: &Caller, namespace: &str, id: u64) -> Result<(), Problem> {
        let Run { id, name, .. } = self.batch_run(caller, "delete", namespace, id).await?;
        let params =
            CancelParams { run_id: Some(id), message: Some("deleted through Livy's API".into()), ..Default::default() };
        self.cancel(caller, namespace, &name.name, params, Default::default()).await.map(drop)
    }

    /// Oldest first.
    pub async fn list_batches(&self, caller: &Caller, namespace: &str, window: Window) -> Result<Batches, Problem> {
        let filter = self.filter(caller, "list", Some(namespace), None).await?;
        let from = within("from", window.from, 0..=i64::MAX)?.unwrap_or(0) as usize;
        let is_batch = |run: &Run| livy::id_of(&run.name.name).is_some() && filter.matches(run);
        let slots = self.store.last_seen_page(namespace, None, usize::MAX, |slot| slot.latest().is_some_and(is_batch));
        let mut runs = Vec::from_iter(slots.iter().filter_map(|slot| slot.value.latest()));
        runs.sort_by_key(|run| run.accepted_at);
        let page = runs.iter().skip(from).take(window.size().min(MAX_BATCHES));
        let sessions = page.filter_map(|run| Some(self.present_batch(livy::id_of(&run.name.name)?, run))).collect();
        Ok(Batches { from, total: runs.len(), sessions })
    }

    /// A log that cannot be had is a line that says so. An error would make Airflow fail a task that has succeeded.
    pub async fn batch_log(
        self: &Arc<Self>,
        caller: &Caller,
        namespace: &str,
        id: u64,
        window: Window,
    ) -> Result<BatchLog, Problem> {
        let run = self.batch_run(caller, "get", namespace, id).await?;
        let from = window.from.and_then(|from| usize::try_from(from).ok());
        let mut page = Page { from, size: window.size(), total: 0, lines: VecDeque::new(), bytes: 0 };
        if let Err(problem) = in_time(self.read_lines(caller, &run, &mut page)).await {
            page.add(&format!("sparkgate: the driver's log cannot be read: {}", problem.detail));
        }
        if run.is_final() && run.state != State::Succeeded {
            page.add(&status_line(run.state, run.reason.as_deref(), run.message.as_deref()));
        }
        Ok(BatchLog { id, from: from.unwrap_or(page.total - page.lines.len()), total: page.total, log: page.lines })
    }

    async fn read_lines(self: &Arc<Self>, caller: &Caller, run: &Run, page: &mut Page) -> Result<(), Problem> {
        let params = LogsParams { run_id: Some(run.id.clone()), tail_lines: Some(LOG_LINES), ..LogsParams::default() };
        let mut chunks = pin!(self.logs(caller, &run.name.namespace, &run.name.name, params, None).await?);
        let mut line = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            for piece in chunk.bytes.split_inclusive(|byte| *byte == b'\n') {
                line.extend(piece.iter().take((2 * MAX_LINE_BYTES).saturating_sub(line.len())));
                if piece.ends_with(b"\n") {
                    page.add(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end_matches(['\r', '\n']));
                }
            }
        }
        if !line.is_empty() {
            page.add(&String::from_utf8_lossy(&line));
        }
        Ok(())
    }
}
