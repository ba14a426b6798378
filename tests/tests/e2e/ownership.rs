//! Nothing is ours by its name alone, a key outlasts an upgrade of the operator, and one bad object harms no other.

use serde_json::{Value, json};
use sparkgate::{ApplyScheduleParams, ErrorReason, IfUnchanged, ReplaceParams, ScheduleState, State};
use sparkgate_sandbox::{
    control_plane::ControlPlane,
    crds,
    proxy::Fault,
    stand_in::{APACHE_APPLICATION, APACHE_CLUSTER, KUBEFLOW_APPLICATION, KUBEFLOW_SCHEDULE, STATEFUL_SET, Type},
};
use sparkgate_tests::{Job, Operator, Play, World, eventually, own_cluster, refusal};

#[tokio::test]
async fn another_kinds_application_of_the_same_name_is_left_alone() {
    let world = World::setup().operator(Operator::Apache).start().await;
    let run = world.run("etl", &Job::quick().endless()).await;
    world.objects(APACHE_APPLICATION).create(Job::apache().endless().named("etl")).await;
    let theirs = world.pods().until("etl-0-driver", |pod| pod["status"]["phase"] == "Running").await;
    // One watch delivers the pods in order, so the gateway has weighed that driver once it counts this executor.
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "etl", "sparkgate.dev/run-id": run.run_id, "spark-role": "executor"});
    world.plant_pod("etl-exec-9", labels, "0s").await;
    world.until(&run, |run| run.executors.is_some_and(|all| all.running + all.pending == 2)).await;
    assert!(theirs["metadata"]["deletionTimestamp"].is_null());
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(world.objects(KUBEFLOW_APPLICATION).get("etl").await, None);
    assert_eq!(world.pods().get("etl-0-driver").await, Some(theirs));
}

#[tokio::test]
async fn a_cluster_that_someone_creates_again_under_a_stopping_run_is_left_alone() {
    let world = World::setup().operator(Operator::Apache).start().await;
    let run = world.run("job", &Job::cluster(&[("stop-takes", "0s")])).await;
    // This pod keeps the run stopping.
    let labels =
        json!({"spark.operator/spark-cluster-name": "job", "spark-role": "worker", "sparkgate.dev/run-id": run.run_id});
    world.plant_pod("slow", labels, "1h").await;
    world.cancel(&run).await;
    let (clusters, sets) = (world.objects(APACHE_CLUSTER), world.objects(STATEFUL_SET));
    tokio::join!(clusters.until_gone("job"), sets.until_gone("job-master"), sets.until_gone("job-worker"));
    clusters.create(Job::cluster(&[]).named("job")).await;
    let uid = sets.until_present("job-master").await["metadata"]["uid"].take();
    world.pods().force_delete("slow").await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(sets.get("job-master").await.unwrap()["metadata"]["uid"], uid);
}

#[tokio::test]
async fn a_caller_who_may_only_create_does_not_overwrite_a_schedule_that_appears_meanwhile() {
    let world = World::setup().proxied().flags("--auth kubernetes --lease-duration 2s").start().await;
    let token = world.caller("creator", &["create scheduledsparkapplications.sparkoperator.k8s.io"]).await;
    world.proxy().inject([Fault::Status(503).on("create", "scheduledsparkapplications")]);
    let ours = Job::quick().every("1h", "Allow").text();
    let schedule = world.client.clone().with_token(&token).unwrap().schedule(&world.namespace, "nightly");
    schedule.apply("k", ours, &ApplyScheduleParams::default()).await.unwrap();
    let schedules = world.objects(KUBEFLOW_SCHEDULE);
    let theirs = schedules.create(Job::quick().every("2h", "Forbid").named("nightly")).await;
    world.proxy().heal();
    let is_refused = async || {
        world
            .client
            .schedule(&world.namespace, "nightly")
            .get()
            .await
            .ok()
            .filter(|it| it.state != ScheduleState::Applying)
    };
    assert!(eventually("the refusal", is_refused).await.message.unwrap().contains("may not update"));
    assert_eq!(schedules.get("nightly").await.unwrap()["spec"], theirs["spec"]);
}

/// Gives `mainClass` this default, or none.
async fn set_default(world: &World, default: Value) {
    let definitions = world.global(Type("apiextensions.k8s.io/v1", "CustomResourceDefinition"));
    for (plural, within) in [("sparkapplications", ""), ("scheduledsparkapplications", "/properties/template")] {
        let name = format!("{plural}.sparkoperator.k8s.io");
        let mut versions = definitions.get(&name).await.unwrap()["spec"]["versions"].take();
        let spec = versions[0].pointer_mut(&format!("/schema/openAPIV3Schema/properties/spec{within}")).unwrap();
        spec["properties"]["mainClass"] = json!({"type": "string", "default": default});
        definitions.patch(&name, json!({"spec": {"versions": versions}})).await;
    }
}

#[tokio::test]
async fn keys_replay_and_runs_are_kept_when_the_operators_defaults_change() {
    let plane = own_cluster().await;
    let mut world = World::setup().on(&plane.access).start().await;
    let job = Job::quick().endless();
    let (main_class, nightly) = (job.0["spec"]["mainClass"].clone(), job.clone().every("1h", "Allow").text());
    let apply = async |world: &World, key: &str| {
        let schedule = world.client.schedule(&world.namespace, "nightly");
        let replayed = schedule.apply(key, nightly.clone(), &Default::default()).await.unwrap().replayed;
        eventually("the change", async || schedule.get().await.ok().filter(|it| it.state == ScheduleState::Active))
            .await;
        (replayed, world.objects(KUBEFLOW_SCHEDULE).get("nightly").await.unwrap()["metadata"]["labels"].take())
    };
    let (_, labels) = apply(&world, "first").await;
    // The first of these is stored as the first release would have.
    for (name, default) in [("gains", main_class), ("loses", Value::Null)] {
        let run = world.running(&world.try_submit(name, "k", &job).await.unwrap().run.unwrap()).await;
        if name == "gains" {
            world.slots().patch(name, json!({"metadata": {"annotations": {"sparkgate.dev/spelt-hashes": null}}})).await;
        }
        world.gateway.stop().await;
        set_default(&world, default).await;
        world.gateway.resume().await;
        assert!(world.try_submit(name, "k", &job).await.unwrap().replayed);
        let keep = ReplaceParams { if_unchanged: IfUnchanged::Keep, ..Default::default() };
        assert_eq!(world.app(name).replace("next", job.text(), &keep).await.unwrap().run.unwrap().run_id, run.run_id);
        let other = job.clone().set("/spec/image", "other");
        assert_eq!(refusal(world.try_submit(name, "k", &other).await).reason, ErrorReason::IdempotencyKeyReused);
        assert_eq!((apply(&world, "first").await.0, apply(&world, name).await.1), (true, labels.clone()));
    }
}

#[tokio::test]
async fn what_a_lax_crd_allows_and_cannot_be_labelled_is_refused() {
    let lax = ["SparkCluster", "SparkApplication"].map(|kind| crds::untyped("spark.apache.org/v1", kind));
    let plane = ControlPlane::start(&[&crds::gateway().unwrap()[..], &lax].concat()).await.unwrap();
    let world = World::setup().on(&plane.access).operator(Operator::None).start().await;
    let bad = Job::cluster(&[]).set("/spec/masterSpec/statefulSetSpec", "x");
    for job in
        [bad.clone(), Job::cluster(&[]).set("/spec/workerSpec", json!([1])), Job::apache().set("/spec/sparkConf", 7)]
    {
        assert_eq!(refusal(world.try_replace("job", "k", &job).await).reason, ErrorReason::InvalidManifest);
    }
}

#[tokio::test]
async fn a_panic_costs_one_name_and_not_the_process() {
    let play = Play::new(World::setup(), Job::quick()).await;
    let world = &play.world;
    let edit = |seconds: i64| {
        move |record: &mut Value| {
            (record["startBy"], record["request"]["startTimeoutSeconds"]) = (Value::Null, seconds.into())
        }
    };
    // No call can store this, and no date can hold it.
    world.edit_record("job", edit(1 << 52)).await;
    world.until(&play.run, |run| run.stale).await;
    assert!(world.gateway.metric("panics_total").await > 0.0);
    world.until_status(&world.submit("other", &Job::quick()).await, "STARTING WAITING_FOR_OPERATOR").await;
    world.edit_record("job", edit(900)).await;
    assert_eq!(world.until(&play.run, |run| !run.stale).await.state, State::Starting);
}
