//! A stand-in for Kubeflow's controller of ScheduledSparkApplications.
//!
//! It understands `@every` and minute steps such as `*/5 * * * *`. Any other schedule fires every hour.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    Client, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use serde_json::json;

use super::{KUBEFLOW_APPLICATION, KUBEFLOW_SCHEDULE, Kubeflow, Scope, pods, scope::try_again};

const PARENT_LABEL: &str = "sparkoperator.k8s.io/scheduled-app-name";

pub async fn run(version: Kubeflow, scope: Scope) {
    let controller =
        Controller::new_with(scope.all(KUBEFLOW_SCHEDULE), watcher::Config::default(), KUBEFLOW_SCHEDULE.resource());
    let reconcile = move |cached: Arc<DynamicObject>, client: Arc<Client>| async move {
        reconcile(version, &cached, &client).await
    };
    controller.run(reconcile, try_again, Arc::new(scope.client)).for_each(|_| async {}).await;
}

fn interval(schedule: &str) -> Option<Duration> {
    match schedule.strip_prefix("@every ") {
        Some(interval) => humantime::parse_duration(interval).ok(),
        None if schedule.starts_with('@') || schedule.split_whitespace().count() == 5 => {
            let step = schedule
                .strip_suffix(" * * * *")
                .and_then(|minute| minute.replace('*', "1").rsplit('/').next()?.parse().ok());
            Some(Duration::from_secs(60 * step.filter(|_| schedule.starts_with('*')).unwrap_or(60)))
        }
        None => None,
    }
}

async fn reconcile(version: Kubeflow, cached: &DynamicObject, client: &Client) -> kube::Result<Action> {
    let (name, namespace) = (cached.name_any(), cached.namespace().unwrap_or_default());
    let (api, children) =
        (KUBEFLOW_SCHEDULE.within(client, &namespace), KUBEFLOW_APPLICATION.within(client, &namespace));
    let Some(live) = api.get_opt(&name).await? else { return Ok(Action::await_change()) };
    let (spec, now) = (&live.data["spec"], Timestamp::now());
    // 2.x never looks at a schedule again once it has refused it.
    if spec["suspend"] == true
        || (version == Kubeflow::V2 && live.data["status"]["scheduleState"] == "FailedValidation")
    {
        return Ok(Action::await_change());
    }
    let due = live.data["status"]["nextRun"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let status = match (interval(spec["schedule"].as_str().unwrap_or_default()), due) {
        (None, _) => json!({"scheduleState": "FailedValidation", "reason": "not a cron expression"}),
        (Some(interval), None) => json!({"scheduleState": "Scheduled", "nextRun": format!("{:.0}", now + interval)}),
        (Some(_), Some(due)) if due > now => return Ok(Action::requeue(due.duration_since(now).unsigned_abs())),
        (Some(interval), Some(_)) => {
            let listed = children.list(&ListParams::default().labels(&format!("{PARENT_LABEL}={name}"))).await?;
            if let Some(newest) = listed.iter().max_by_key(|child| child.name_any()) {
                let finished =
                    matches!(newest.data["status"]["applicationState"]["state"].as_str(), Some("COMPLETED" | "FAILED"));
                match spec["concurrencyPolicy"].as_str() {
                    Some("Replace") if !finished => pods::delete(&children, &newest.name_any()).await?,
                    Some("Forbid") if !finished => return Ok(Action::requeue(interval)),
                    None if version == Kubeflow::V2 => return Ok(Action::requeue(interval)),
                    _ => {}
                }
            }
            let (child, mut labels) = (format!("{name}-{}", now.as_nanosecond()), live.labels().clone());
            labels.insert(PARENT_LABEL.into(), name.clone());
            let metadata =
                json!({"name": child, "labels": labels, "ownerReferences": [pods::owner(&json!(live), true)]});
            let (api_version, kind) = (KUBEFLOW_APPLICATION.0, KUBEFLOW_APPLICATION.1);
            pods::create(
                &children,
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec["template"]}),
            )
            .await?;
            json!({"lastRun": format!("{now:.0}"), "lastRunName": child, "nextRun": format!("{:.0}", now + interval)})
        }
    };
    api.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status})))
        .await
        .map(|_| Action::await_change())
}
