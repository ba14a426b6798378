//! Kueue. The tests play it: they write its Workloads, and suspend and resume the application as it would.

use serde_json::{Value, json};
use sparkgate::{Run, State};
use sparkgate_sandbox::{
    proxy::Fault,
    stand_in::{APACHE_APPLICATION, KUBEFLOW_APPLICATION, Type},
};
use sparkgate_tests::{DRIVER, Job, Operator, Play, World, eventually, own_cluster, running, says, status};

const WORKLOAD: Type = Type("kueue.x-k8s.io/v1beta2", "Workload");

fn queued(job: Job) -> Job {
    job.set("/metadata/labels", json!({"kueue.x-k8s.io/queue-name": "etl"}))
}

async fn register(world: &World, kind: Type, name: &str, owner_uid: Option<&str>) {
    let uid = world.objects(kind).until_present("job").await["metadata"]["uid"].take();
    let owner = json!({"apiVersion": kind.0, "kind": kind.1, "name": "job", "uid": owner_uid.map_or(uid, Into::into)});
    // The finalizer keeps a Workload whose owner is gone, as Kueue's own does.
    let metadata = json!({"name": name, "ownerReferences": [owner], "finalizers": ["kueue.x-k8s.io/resource-in-use"]});
    let pods = json!([{"name": "driver", "count": 1, "template": {"spec": {"containers": [{"name": "spark"}]}}}]);
    world.objects(WORKLOAD).create(json!({"apiVersion": WORKLOAD.0, "kind": WORKLOAD.1, "metadata": metadata, "spec": {"queueName": "etl", "podSets": pods}})).await;
}

async fn set_conditions(world: &World, name: &str, conditions: &[(&str, &str, &str)]) {
    let condition = |(kind, status, message): &(&str, &str, &str)| json!({"type": kind, "status": status, "reason": kind, "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    world
        .objects(WORKLOAD)
        .set_status(name, json!({"conditions": conditions.iter().map(condition).collect::<Value>()}))
        .await;
}

const ADMITTED: &[(&str, &str, &str)] = &[("QuotaReserved", "True", ""), ("Admitted", "True", "")];
const EVICTED: &[(&str, &str, &str)] = &[
    ("QuotaReserved", "True", ""),
    ("Admitted", "True", ""),
    ("Evicted", "True", "Preempted to make room for urgent"),
];

/// Takes a run through the queue up to its admission.
async fn through_the_queue(world: &World, kind: Type, run: &Run) {
    register(world, kind, "predecessors", Some("another-uid")).await;
    set_conditions(world, "predecessors", ADMITTED).await;
    register(world, kind, "own", None).await;
    set_conditions(world, "own", &[("QuotaReserved", "False", "insufficient unused quota for cpu, 2 more needed")])
        .await;
    let held = world
        .until(run, |run| run.message.as_deref() == Some("insufficient unused quota for cpu, 2 more needed"))
        .await;
    assert_eq!(status(&held), "QUEUED WAITING_FOR_QUOTA");
    // As if it had been queued for an hour, with a quarter of an hour left.
    let ago = |minutes| json!(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes));
    world.edit_record("job", |record| (record["queuedSince"], record["startBy"]) = (ago(60), ago(45))).await;
    set_conditions(world, "own", &[("QuotaReserved", "True", "")]).await;
    assert_eq!(world.until(run, |run| says(run, "admission checks")).await.state, State::Queued);
    set_conditions(world, "own", ADMITTED).await;
    world.until_status(run, "STARTING WAITING_FOR_OPERATOR").await;
}

#[tokio::test]
async fn a_kubeflow_application_is_queued_admitted_preempted_and_admitted_again() {
    let world = World::setup().with_everything().start().await;
    let run = world
        .submit("job", &queued(Job::quick().endless().simulate("stop-exit-code", "0")).set("/spec/suspend", true))
        .await;
    world.until_status(&run, "QUEUED WAITING_FOR_QUOTA").await;
    through_the_queue(&world, KUBEFLOW_APPLICATION, &run).await;
    world.applications().until_state("job", "SUSPENDED").await;
    let admit = json!({"spec": {"suspend": false, "driver": {"nodeSelector": {"flavor": "spot"}}}});
    world.applications().patch("job", admit.clone()).await;
    let first =
        world.until(&run, |run| run.state == State::Running || run.reason.as_deref() == Some("RESTARTING")).await;
    assert_eq!((first.state, first.attempt), (State::Running, Some(1)), "admission is no retry");

    world.applications().until_state("job", "RUNNING").await;
    set_conditions(&world, "own", EVICTED).await;
    world.until_status(&run, "RUNNING PREEMPTED").await;
    world.applications().patch("job", json!({"spec": {"suspend": true}})).await;
    assert!(says(&world.until_status(&run, "QUEUED PREEMPTED").await, "make room for urgent"));
    set_conditions(&world, "own", ADMITTED).await;
    world.applications().patch("job", admit).await;
    assert_eq!(world.until_status(&run, "RUNNING").await.attempt, Some(2));
}

#[tokio::test]
async fn an_apache_application_is_queued_with_no_status_at_all_and_survives_a_preemption() {
    let world = World::setup().operator(Operator::None).with_everything().start().await;
    let run = world.submit("job", &queued(Job::apache())).await;
    through_the_queue(&world, APACHE_APPLICATION, &run).await;
    let labels =
        json!({"spark.operator/spark-app-name": "job", "spark-role": "driver", "sparkgate.dev/run-id": run.run_id});
    world.plant_pod("job-0-driver", labels.clone(), "0s").await;
    world
        .objects(APACHE_APPLICATION)
        .set_status("job", json!({"currentState": {"currentStateSummary": "RunningHealthy"}}))
        .await;
    world.running(&run).await;
    set_conditions(&world, "own", EVICTED).await;
    world.pods().delete("job-0-driver").await;
    world.until_status(&run, "QUEUED PREEMPTED").await;
    world.pods().until_gone("job-0-driver").await;
    world
        .objects(APACHE_APPLICATION)
        .set_status("job", json!({"currentState": {"currentStateSummary": "ScheduledToRestart"}}))
        .await;
    set_conditions(&world, "own", ADMITTED).await;
    world.plant_pod("job-1-driver", labels, "0s").await;
    assert_eq!(world.until_status(&run, "RUNNING").await.attempt, Some(2));
}

#[tokio::test]
async fn an_outage_of_workloads_touches_nothing_that_holds_quota_and_no_other_run() {
    for fault in [Fault::TypeNotFound, Fault::Status(503)] {
        let play = Play::running(World::setup().with_everything().proxied(), queued(Job::quick())).await;
        let world = &play.world;
        register(world, KUBEFLOW_APPLICATION, "own", None).await;
        set_conditions(world, "own", ADMITTED).await;
        let application = world.applications().get("job").await;
        world.proxy().inject([fault.on("", "workloads")]);
        world.until(&play.run, |run| run.stale).await;
        set_conditions(world, "own", EVICTED).await;
        world.pods().force_delete("job-driver").await;
        let other =
            world.until_status(&world.submit("other", &Job::quick()).await, "STARTING WAITING_FOR_OPERATOR").await;
        assert!(!other.stale);
        let tries = world.proxy().count("list watch", "workloads");
        eventually("more tries", async || (world.proxy().count("list watch", "workloads") > tries + 1).then_some(()))
            .await;
        assert_eq!((world.proxy().count("delete patch", ""), world.applications().get("job").await), (0, application));
        world.proxy().heal();
        play.shows("QUEUED PREEMPTED").await;
        assert_eq!(world.proxy().count("create update patch delete", "workloads"), 0);
    }
}

#[tokio::test]
async fn without_kueue_the_queue_label_changes_nothing_until_kueue_is_installed() {
    let plane = own_cluster().await;
    let play = Play::new(World::setup().on(&plane.access), queued(Job::quick())).await;
    // An older Kueue, which serves v1beta1 only.
    let older = Type("kueue.x-k8s.io/v1beta1", "Workload");
    sparkgate_sandbox::crds::install(&play.world.kube, &[sparkgate_sandbox::crds::untyped(older.0, older.1)])
        .await
        .unwrap();
    let uid = play.world.applications().get("job").await.unwrap()["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": KUBEFLOW_APPLICATION.0, "kind": KUBEFLOW_APPLICATION.1, "name": "job", "uid": uid});
    play.world
        .objects(older)
        .create(
            json!({"apiVersion": older.0, "kind": older.1, "metadata": {"name": "own", "ownerReferences": [owner]}}),
        )
        .await;
    play.shows("QUEUED WAITING_FOR_QUOTA").await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Running", running()).await;
    play.shows("RUNNING").await;
}

#[tokio::test]
async fn v39_a_workload_that_kueue_has_given_up_fails_its_run_and_one_deactivated_by_hand_waits() {
    for (kind, reason, wanted) in [
        ("Evicted", "DeactivatedDueToRequeuingLimitExceeded", "FAILED DEACTIVATED retryable"),
        ("Evicted", "InactiveWorkloadAdmissionCheck", "FAILED DEACTIVATED"),
        ("DeactivationTarget", "MaximumExecutionTimeExceeded", "FAILED DEACTIVATED"),
        ("Evicted", "Deactivated", "QUEUED DEACTIVATED"),
    ] {
        let world = World::setup().with_everything().start().await;
        let run = world.submit("job", &queued(Job::quick()).set("/spec/suspend", true)).await;
        register(&world, KUBEFLOW_APPLICATION, "own", None).await;
        let cause = json!({"type": kind, "status": "True", "reason": reason, "message": "why", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        world.objects(WORKLOAD).set_status("own", json!({"conditions": [cause]})).await;
        world.objects(WORKLOAD).patch("own", json!({"spec": {"active": false}})).await;
        let run = world.until_status(&run, wanted).await;
        assert_eq!((says(&run, reason), world.applications().get("job").await.is_none()), (run.is_final, run.is_final));
    }
}
