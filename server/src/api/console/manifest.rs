//! A run's manifest, and how it differs from that of its job's last success.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use sparkgate_crds::{KeptChange, Unpacked};
use sparkgate_proto::{HistoryParams, Problem, Run, State};

use super::show::sentence;
use crate::{
    access::Caller,
    service::{RunCall, Service},
};

const CONTEXT_LINES: usize = 3;
/// After this, the comparison settles for a longer difference than the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub struct Manifest {
    /// As it was sent.
    pub text: String,
    pub changes: Vec<KeptChange>,
    /// Or why there is nothing to compare with.
    pub difference: Result<Difference, String>,
}

pub struct Difference {
    pub last_success: Run,
    /// Each is some changed lines with their neighbours. Equal manifests have none.
    pub hunks: Vec<Vec<(ChangeTag, String)>>,
}

/// Or why it cannot be shown.
pub async fn of(service: &Service, caller: &Caller, run: &Run) -> Result<Manifest, String> {
    let own = read(service, caller, run).await.map_err(|problem| sentence(&problem.detail))?;
    let difference = match compare(service, caller, run, &own).await {
        Ok(Some(difference)) => Ok(difference),
        Ok(None) => Err("The history has no earlier success of this job to compare with.".into()),
        Err(problem) => Err(format!("It cannot be compared with the job's last success: {}.", problem.detail)),
    };
    Ok(Manifest { text: own.sent, changes: own.changes, difference })
}

async fn read(service: &Service, caller: &Caller, run: &Run) -> Result<Unpacked, Problem> {
    service.kept_forms(RunCall { caller, namespace: &run.namespace, name: &run.name, run_id: run.run_id.clone() }).await
}

async fn compare(service: &Service, caller: &Caller, run: &Run, own: &Unpacked) -> Result<Option<Difference>, Problem> {
    let mut params = HistoryParams::default();
    (params.namespace, params.job) = (Some(run.namespace.clone()), Some(run.job.clone()));
    (params.state, params.until, params.page_size) = (Some(State::Succeeded), Some(run.accepted_at), Some(1));
    let Some(last_success) = service.history(caller, params).await?.runs.pop() else { return Ok(None) };
    let earlier = read(service, caller, &last_success).await?;
    Ok(Some(Difference { last_success, hunks: hunks(&as_yaml(&earlier), &as_yaml(own)) }))
}

/// One spelling for all, so that neither comments nor the order of fields count as a difference.
fn as_yaml(manifest: &Unpacked) -> String {
    let mut object: Value = serde_json::from_str(manifest.prepared.get()).unwrap_or_default();
    object.sort_all_objects();
    serde_saphyr::to_string(&object).unwrap_or_else(|_| format!("{object:#}"))
}

fn hunks(before: &str, after: &str) -> Vec<Vec<(ChangeTag, String)>> {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(before, after);
    let lines = |group: Vec<_>| {
        let changes = group.iter().flat_map(|operation| diff.iter_changes(operation));
        changes.map(|change| (change.tag(), change.value().trim_end_matches('\n').to_owned())).collect()
    };
    diff.grouped_ops(CONTEXT_LINES).into_iter().map(lines).collect()
}
