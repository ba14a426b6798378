//! A real Kueue, in front of Kubeflow's real operator.

use serde_json::json;
use sparkgate_sandbox::stand_in::Type;
use sparkgate_tests::{Job, Real, World, eventually, says};

use crate::jobs::{SHORT, pi, scripted};

const API: &str = "kueue.x-k8s.io/v1beta2";

/// With a queue named `etl` that has room for one job.
async fn start() -> World {
    let world = World::setup().real(Real::Kueue).start().await;
    let name = &world.namespace;
    let object = |kind: &str, name: &str, spec| json!({"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let of_cluster = |kind| world.global(Type(API, kind));
    of_cluster("ResourceFlavor").create(object("ResourceFlavor", name, json!({}))).await;
    let resources = json!([{"name": "cpu", "nominalQuota": "300m"}, {"name": "memory", "nominalQuota": "100Gi"}]);
    let groups = json!([{"coveredResources": ["cpu", "memory"], "flavors": [{"name": name, "resources": resources}]}]);
    let spec = json!({"namespaceSelector": {}, "resourceGroups": groups, "preemption": {"withinClusterQueue": "LowerPriority"}});
    of_cluster("ClusterQueue").create(object("ClusterQueue", name, spec)).await;
    let mut urgent = object("WorkloadPriorityClass", name, json!(null));
    urgent["value"] = 100.into();
    of_cluster("WorkloadPriorityClass").create(urgent).await;
    world.objects(Type(API, "LocalQueue")).create(object("LocalQueue", "etl", json!({"clusterQueue": name}))).await;
    world
}

fn queued(script: &str, label: Option<(&str, &str)>) -> Job {
    let mut job = scripted(pi(SHORT), script).set("/metadata/labels", json!({"kueue.x-k8s.io/queue-name": "etl"}));
    if let Some((key, value)) = label {
        job.0["metadata"]["labels"][format!("kueue.x-k8s.io/{key}")] = value.into();
    }
    job
}

#[tokio::test]
async fn a_run_waits_for_quota_and_a_preempted_one_runs_again() {
    let world = start().await;
    let first = world.run("first", &queued("sleep inf", None)).await;
    let waiting = world.submit("waiting", &queued("true", None)).await;
    world
        .until(&waiting, |run| sparkgate_tests::status(run) == "QUEUED WAITING_FOR_QUOTA" && says(run, "insufficient"))
        .await;
    world.cancel(&waiting).await;

    let urgent = world.submit("urgent", &queued("sleep inf", Some(("priority-class", &world.namespace)))).await;
    world.until_status(&first, "QUEUED PREEMPTED").await;
    world.cancel(&world.running(&urgent).await).await;
    assert_eq!(world.until_status(&first, "RUNNING").await.attempt, Some(2));
}

#[tokio::test]
async fn a_workload_past_its_maximum_execution_time_fails_its_run() {
    let world = start().await;
    let run = world.submit("job", &queued("sleep inf", Some(("max-exec-time-seconds", "25")))).await;
    assert!(says(&world.ends(&run, "FAILED DEACTIVATED").await, "maximum execution time"));
    assert_eq!(world.witness.pods(&run.run_id).await, 0);
}

#[tokio::test]
async fn a_workload_that_is_deactivated_by_hand_stays_queued_until_it_is_active_again() {
    let world = start().await;
    let run = world.run("job", &queued("sleep inf", None)).await;
    let workloads = world.objects(Type(API, "Workload"));
    let name = eventually("the Workload", async || workloads.list().await.pop()).await["metadata"]["name"].take();
    workloads.patch(name.as_str().unwrap(), json!({"spec": {"active": false}})).await;
    assert!(says(&world.until_status(&run, "QUEUED DEACTIVATED").await, "spec.active"));
    world.applications().until_state("job", "SUSPENDED").await;
    workloads.patch(name.as_str().unwrap(), json!({"spec": {"active": true}})).await;
    assert_eq!(world.until_status(&run, "RUNNING").await.attempt, Some(2));
}
