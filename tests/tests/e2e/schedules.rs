//! Failure F3: a corrected template that never reaches a schedule's stuck child.

use serde_json::{Value, json};
use sparkgate::{
    ApplyScheduleParams, ErrorReason, Rollout, Schedule, ScheduleHandle, ScheduleResult, ScheduleState, State, v1,
};
use sparkgate_sandbox::{control_plane::ControlPlane, crds, proxy::Fault, stand_in::KUBEFLOW_SCHEDULE};
use sparkgate_tests::{Job, Objects, Operator, World, cli::sparkgate, eventually, refusal};

fn handle(world: &World) -> ScheduleHandle {
    world.client.schedule(&world.namespace, "nightly")
}

fn parents(world: &World) -> Objects {
    world.objects(KUBEFLOW_SCHEDULE)
}

async fn apply(world: &World, schedule: &Job, rollout: Rollout) -> ScheduleResult {
    let params = ApplyScheduleParams { rollout, ..Default::default() };
    handle(world).apply(&uuid::Uuid::new_v4().to_string(), schedule.text(), &params).await.unwrap()
}

async fn until(world: &World, condition: impl Fn(&Schedule) -> bool) -> Schedule {
    eventually("the schedule", async || Some(handle(world).get().await.unwrap()).filter(&condition)).await
}

async fn settled(world: &World) -> Schedule {
    until(world, |schedule| schedule.state != ScheduleState::Applying).await
}

/// Makes the next run overdue, in place of waiting for it.
async fn tick(world: &World) {
    parents(world).until("nightly", |parent| parent["status"]["nextRun"].is_string()).await;
    parents(world).set_status("nightly", json!({"nextRun": "2026-01-01T00:00:00Z"})).await;
}

/// Applies a schedule, fires it, and returns the name of its child once that runs.
async fn with_child(world: &World, schedule: &Job) -> String {
    apply(world, schedule, Rollout::Auto).await;
    tick(world).await;
    // The operator notes the run after it has made the child, and would overwrite a tick that came in between.
    let runs = |schedule: &Schedule| schedule.children.first().is_some_and(|child| child.state == State::Running);
    until(world, |schedule| runs(schedule) && schedule.last_run.is_some()).await.children.remove(0).name
}

fn stream(version: &str) -> Job {
    Job::quick().endless().always().set("/spec/driver/annotations/version", version)
}

fn suspension(parent: Option<Value>) -> Value {
    parent.unwrap()["spec"]["suspend"].take()
}

async fn a_corrected_template_replaces_a_child_that_keeps_failing(operator: Operator) {
    let world = World::setup().operator(operator).or_real_operator().flags("--driver-grace 15s").start().await;
    let broken =
        Job::quick().always().simulate("exit-codes", "1").simulate("runs-for", "2s").simulate("stop-takes", "2s");
    let warnings = apply(&world, &broken.clone().every("5m", "Forbid"), Rollout::Auto).await.warnings;
    assert!(warnings[0].contains("Always"), "{warnings:?}");
    tick(&world).await;
    let old = until(&world, |schedule| schedule.blocked_by.is_some()).await.blocked_by.unwrap();
    world.applications().until(&old, |child| child["status"]["executionAttempts"].as_i64() >= Some(2)).await;
    tick(&world).await;

    let corrected = broken.simulate("exit-codes", "0").simulate("runs-for", "1h").every("5m", "Forbid");
    let accepted = apply(&world, &corrected, Rollout::Auto).await.schedule.unwrap();
    assert_eq!((accepted.state, accepted.children[0].outdated), (ScheduleState::Applying, true));
    let rolled = until(
        &world,
        |schedule| matches!(&schedule.children[..], [child] if !child.outdated && child.state == State::Running),
    )
    .await;
    assert_ne!(rolled.children[0].name, old);
    assert_eq!(settled(&world).await.state, ScheduleState::Active);
    let driver = world.pods().get(&format!("{}-driver", rolled.children[0].name)).await.unwrap();
    assert_eq!(driver["metadata"]["annotations"]["sandbox.sparkgate.dev/exit-codes"], "0");
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_corrected_template_replaces_a_failing_child_on_kubeflow_1() {
    a_corrected_template_replaces_a_child_that_keeps_failing(Operator::Kubeflow1).await;
}

#[tokio::test]
async fn a_corrected_template_replaces_a_failing_child_on_kubeflow_2() {
    a_corrected_template_replaces_a_child_that_keeps_failing(Operator::Kubeflow2).await;
}

#[tokio::test]
async fn a_healthy_child_is_left_alone_unless_the_rollout_is_now() {
    let world = World::start().await;
    let batch =
        |version: &str| Job::quick().endless().set("/spec/driver/annotations/version", version).every("5m", "Forbid");
    let child = with_child(&world, &batch("1")).await;
    apply(&world, &batch("2"), Rollout::Auto).await;
    let kept = settled(&world).await;
    assert_eq!(
        (kept.blocked_by.as_ref(), kept.children[0].state, kept.children[0].outdated),
        (Some(&child), State::Running, true)
    );
    apply(&world, &batch("2"), Rollout::Now).await;
    until(
        &world,
        |schedule| matches!(&schedule.children[..], [new] if new.name != child && new.state == State::Running),
    )
    .await;
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn an_always_child_is_kept_by_next_and_by_an_unchanged_template() {
    let world = World::start().await;
    // It was made without the gateway, so only its spec says that it is up to date.
    parents(&world).create(stream("1").every("5m", "Forbid").named("nightly")).await;
    tick(&world).await;
    let child = until(&world, |schedule| !schedule.children.is_empty()).await.children.remove(0).name;
    for (version, rollout, outdated) in
        [("1", Rollout::Now, false), ("2", Rollout::Next, true), ("1", Rollout::Auto, false)]
    {
        apply(&world, &stream(version).every("5m", "Forbid"), rollout).await;
        let children = settled(&world).await.children;
        assert_eq!((children.len(), &children[0].name, children[0].outdated), (1, &child, outdated));
    }
}

#[tokio::test]
async fn a_crash_and_a_second_change_in_mid_rollout_never_leave_the_schedule_suspended() {
    let mut world = World::setup().flags("--lease-duration 3s").start().await;
    let lingering =
        |version| stream(version).simulate("stop-takes", "1h").set("/spec/executor", json!({})).every("5m", "Forbid");
    let driver = format!("{}-driver", with_child(&world, &lingering("1")).await);
    apply(&world, &lingering("2"), Rollout::Auto).await;
    until(&world, |schedule| schedule.message.as_ref().is_some_and(|message| message.contains(&driver))).await;
    assert_eq!(suspension(parents(&world).get("nightly").await), true);
    apply(&world, &lingering("3"), Rollout::Next).await;
    world.gateway.kill();
    world.pods().force_delete(&driver).await;
    world.gateway.resume().await;
    let child = until(&world, |schedule| schedule.state == ScheduleState::Active && !schedule.children.is_empty())
        .await
        .children
        .remove(0);
    assert_eq!(world.applications().get(&child.name).await.unwrap()["spec"]["driver"]["annotations"]["version"], "3");
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_rollout_completes_though_each_of_its_writes_loses_its_reply() {
    let world = World::setup().proxied().start().await;
    let old = with_child(&world, &stream("1").every("5m", "Forbid")).await;
    let everything = "scheduledsparkapplications sparkscheduleslots sparkapplications pods";
    world.proxy().inject([Fault::LoseReply.on("update patch delete", everything)]);
    assert!(apply(&world, &stream("2").every("5m", "Forbid"), Rollout::Auto).await.replayed);
    until(&world, |schedule| {
        schedule.state == ScheduleState::Active && matches!(&schedule.children[..], [new] if new.name != old)
    })
    .await;
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_write_that_is_refused_until_its_change_is_overtaken_is_never_made() {
    let world = World::setup().proxied().start().await;
    let creates = || world.proxy().count("create", "scheduledsparkapplications");
    world.proxy().inject([Fault::Status(429).on("create", "scheduledsparkapplications")]);
    for version in ["1", "2"] {
        apply(&world, &stream(version).every("5m", "Forbid"), Rollout::Auto).await;
        let before = creates();
        eventually("two more tries", async || (creates() >= before + 2).then_some(())).await;
    }
    world.proxy().heal();
    settled(&world).await;
    let parent = parents(&world).get("nightly").await.unwrap();
    assert_eq!(parent["spec"]["template"]["driver"]["annotations"]["version"], "2");
    assert_eq!(parent["metadata"]["generation"], 1);
}

#[tokio::test]
async fn a_schedule_that_its_owner_suspended_stays_so() {
    let world = World::start().await;
    with_child(&world, &stream("1").every("5m", "Forbid")).await;
    parents(&world).patch("nightly", json!({"spec": {"suspend": true}})).await;
    apply(&world, &stream("2").every("5m", "Forbid"), Rollout::Auto).await;
    let rolled = settled(&world).await;
    assert_eq!((rolled.state, rolled.children), (ScheduleState::Suspended, vec![]));
    for (suspend, state) in [(false, ScheduleState::Active), (true, ScheduleState::Suspended)] {
        apply(&world, &stream("2").every("5m", "Forbid").set("/spec/suspend", suspend), Rollout::Auto).await;
        assert_eq!(settled(&world).await.state, state);
    }
}

#[tokio::test]
async fn a_corrected_or_changed_cron_expression_takes_effect() {
    let world = World::setup().or_real_operator().start().await;
    parents(&world).create(Job::quick().every("5m", "Allow").set("/spec/schedule", "often").named("nightly")).await;
    assert!(until(&world, |schedule| schedule.state == ScheduleState::Invalid).await.message.is_some());
    for (interval, hours) in [("1000h", 999), ("10h", 9)] {
        apply(&world, &Job::quick().every(interval, "Allow"), Rollout::Auto).await;
        let due_in = |schedule: &Schedule| {
            schedule.next_run.map(|due| (due.duration_since(jiff::Timestamp::now()).as_secs() - 1) / 3600)
        };
        until(&world, |schedule| schedule.state == ScheduleState::Active && due_in(schedule) == Some(hours)).await;
    }
}

#[tokio::test]
async fn an_unset_policy_is_warned_about_and_its_blocking_child_is_named() {
    let world = World::start().await;
    let unset = Job::quick().every("5m", "").set("/spec/concurrencyPolicy", Value::Null);
    assert!(apply(&world, &unset, Rollout::Auto).await.warnings[0].contains("unset"));
    tick(&world).await;
    until(&world, |schedule| schedule.state == ScheduleState::Active && schedule.last_run.is_some()).await;
    let done =
        until(&world, |schedule| schedule.children.first().is_some_and(|child| child.state == State::Succeeded)).await;
    assert_eq!(done.blocked_by, None);
    tick(&world).await;
    assert_eq!(handle(&world).get().await.unwrap().blocked_by, Some(done.children[0].name.clone()));
}

#[tokio::test]
async fn a_bad_schedule_is_refused_and_nothing_is_stored() {
    let world = World::start().await;
    let good = Job::quick().every("5m", "Forbid");
    for (name, manifest, cause) in [
        ("nightly", good.clone().set("/spec/schedule", "61 * * * *"), "spec.schedule"),
        ("nightly", good.clone().set("/spec/concurrencyPolicy", "forbid"), "spec.concurrencyPolicy"),
        ("nightly", Job::quick(), "expected ScheduledSparkApplication"),
        (&*"a".repeat(44), good.clone(), "at most 43"),
    ] {
        let problem = refusal(
            world.client.schedule(&world.namespace, name).apply("k", manifest.text(), &Default::default()).await,
        );
        assert!(problem.status == 400 && problem.detail.contains(cause), "{problem}");
    }
    assert!(refusal(world.try_submit("job", "k", &good).await).detail.contains("ApplySchedule"));
    assert_eq!(refusal(handle(&world).delete("k").await).status, 404);
    assert_eq!(refusal(handle(&world).get().await).status, 404);
    assert_eq!(world.client.schedules(&Default::default()).await.unwrap().schedules, []);
}

#[tokio::test]
async fn delete_drains_the_children_and_keys_make_late_repeats_harmless() {
    let world = World::setup().operator(Operator::Kubeflow1).start().await;
    let (first, second) = (stream("1").every("5m", "Forbid").text(), stream("2").every("5m", "Forbid").text());
    handle(&world).apply("a", first.clone(), &Default::default()).await.unwrap();
    assert_eq!(
        refusal(handle(&world).apply("a", second.clone(), &Default::default()).await).reason,
        ErrorReason::IdempotencyKeyReused
    );
    tick(&world).await;
    until(&world, |schedule| schedule.children.first().is_some_and(|child| child.state == State::Running)).await;
    assert_eq!(handle(&world).delete("d").await.unwrap().schedule.unwrap().state, ScheduleState::Deleting);
    eventually("the schedule to go", async || handle(&world).get().await.err()).await;
    assert_eq!(
        (world.pods().list().await, world.applications().list().await, parents(&world).list().await),
        (vec![], vec![], vec![])
    );

    let late = handle(&world).apply("a", first, &Default::default()).await.unwrap();
    assert_eq!((late.replayed, late.schedule.unwrap().state), (true, ScheduleState::Deleted));
    handle(&world).apply("b", second, &Default::default()).await.unwrap();
    assert!(handle(&world).delete("d").await.unwrap().replayed);
    assert_eq!(settled(&world).await.state, ScheduleState::Active);
}

#[tokio::test]
async fn the_four_calls_work_over_grpc_and_from_the_command_line() {
    let world = World::start().await;
    let mut grpc = world.grpc().await;
    let (namespace, name) = (world.namespace.clone(), "nightly".to_owned());
    let manifest = stream("1").every("5m", "Forbid").set("/metadata/labels/team", "etl").text();
    let request = v1::ApplyScheduleRequest {
        namespace: namespace.clone(),
        name: name.clone(),
        idempotency_key: "k".into(),
        manifest,
        ..Default::default()
    };
    assert_eq!(grpc.apply_schedule(request).await.unwrap().into_inner().warnings.len(), 1);
    tick(&world).await;
    let child = |schedule: &Schedule| schedule.children.first().is_some_and(|child| child.state == State::Running);
    let by_rest = until(&world, |schedule| {
        child(schedule) && schedule.last_run.is_some() && schedule.state == ScheduleState::Active
    })
    .await;
    let by_grpc = grpc
        .get_schedule(v1::GetScheduleRequest { namespace: namespace.clone(), name: name.clone() })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(by_grpc, by_rest.clone().into());

    assert_eq!(
        sparkgate(&world, "schedule apply -f - --rollout now", include_str!("../../../examples/schedule.yaml")).await.0,
        0
    );
    let listed = grpc
        .list_schedules(v1::ListSchedulesRequest { label_selector: "team=etl".into(), ..Default::default() })
        .await
        .unwrap();
    assert_eq!(listed.into_inner().schedules, [by_grpc]);
    assert_eq!(sparkgate(&world, "schedule list", "").await.1.lines().count(), 3);
    assert!(
        sparkgate(&world, "schedule get nightly", "")
            .await
            .1
            .contains(&format!("Blocked by:  {}", by_rest.blocked_by.unwrap()))
    );
    assert_eq!(sparkgate(&world, "schedule delete regular-pi", "").await.0, 0);
    grpc.delete_schedule(v1::DeleteScheduleRequest { namespace, name, idempotency_key: String::new() }).await.unwrap();
    eventually("both to go", async || {
        world.client.schedules(&Default::default()).await.unwrap().schedules.is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_child_whose_driver_is_never_scheduled_is_replaced() {
    let world = World::setup().flags("--driver-grace 0s").start().await;
    apply(&world, &Job::quick().simulate("unschedulable", "no such node").every("5m", "Forbid"), Rollout::Auto).await;
    tick(&world).await;
    let stuck = until(&world, |schedule| schedule.blocked_by.is_some()).await.blocked_by.unwrap();
    world.pods().until_present(&format!("{stuck}-driver")).await;
    apply(&world, &Job::quick().every("5m", "Forbid"), Rollout::Auto).await;
    until(&world, |schedule| matches!(&schedule.children[..], [child] if child.state == State::Succeeded)).await;
}

#[tokio::test]
async fn an_apply_that_overtakes_a_delete_fires_nothing_early() {
    let world = World::start().await;
    let daily =
        Job::quick().endless().simulate("stop-takes", "1h").set("/spec/executor", json!({})).every("24h", "Forbid");
    let driver = format!("{}-driver", with_child(&world, &daily).await);
    let due = until(&world, |schedule| schedule.last_run.is_some()).await.next_run;
    handle(&world).delete("d").await.unwrap();
    world.pods().until_deleting(&driver).await;
    apply(&world, &daily, Rollout::Auto).await;
    world.pods().force_delete(&driver).await;
    let resumed = settled(&world).await;
    assert_eq!((resumed.state, resumed.next_run, resumed.children), (ScheduleState::Active, due, vec![]));
}

#[tokio::test]
async fn a_childs_export_that_is_submitted_as_a_run_is_no_longer_the_schedules() {
    let world = World::start().await;
    let child = with_child(&world, &Job::quick().endless().every("5m", "Replace")).await;
    let run = world.run("backfill", &Job(world.applications().get(&child).await.unwrap())).await;
    assert_eq!(run.labels.len(), 0);
    tick(&world).await;
    until(&world, |schedule| matches!(&schedule.children[..], [new] if new.name != child)).await;
    assert_eq!(world.now(&run).await.state, State::Running);
}

#[tokio::test]
async fn a_child_that_cannot_be_read_hides_no_schedule_from_a_list() {
    let untyped = ["SparkApplication", "ScheduledSparkApplication"]
        .map(|kind| crds::untyped("sparkoperator.k8s.io/v1beta2", kind));
    let plane = ControlPlane::start(&[crds::gateway().unwrap(), untyped.into()].concat()).await.unwrap();
    let world = World::setup().operator(Operator::None).on(&plane.access).start().await;
    apply(&world, &Job::quick().every("5m", "Forbid"), Rollout::Auto).await;
    settled(&world).await;
    let child = Job::quick().set("/metadata/labels", json!({"sparkoperator.k8s.io/scheduled-app-name": "nightly"}));
    world.applications().create(child.set("/spec/restartPolicy/onFailureRetries", json!([])).named("odd")).await;
    let listed = world.client.schedules(&Default::default()).await.unwrap().schedules;
    assert!(listed[0].message.as_ref().unwrap().contains("cannot decode odd"), "{listed:?}");
}
