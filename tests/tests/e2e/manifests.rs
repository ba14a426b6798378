//! Manifests that the API server alone would treat badly, or differently.

use serde_json::json;
use sparkgate::{ApplyScheduleParams, ErrorReason, ReplaceParams, SubmitParams};
use sparkgate_sandbox::stand_in::KUBEFLOW_SCHEDULE;
use sparkgate_tests::{Job, Operator, World, eventually, refusal};

#[tokio::test]
async fn a_quantity_that_the_operator_cannot_decode_is_refused_in_jobs_and_schedules() {
    let world = World::setup().operator(Operator::None).start().await;
    let job = Job::quick().pod(json!({"containers": [{"resources": {"limits": {"ephemeral-storage": "4GB"}}}]}));
    let schedule = world.client.schedule(&world.namespace, "nightly");
    let path =
        "driver.template.spec.containers[0].resources.limits.ephemeral-storage (line 1): \"4GB\" is not a quantity";
    for (problem, parent) in [
        (refusal(world.try_submit("job", "k", &job).await), "spec"),
        (refusal(world.try_replace("job", "k", &job).await), "spec"),
        (
            refusal(schedule.apply("k", job.clone().every("1h", "Allow").text(), &Default::default()).await),
            "spec.template",
        ),
    ] {
        assert_eq!(problem.reason, ErrorReason::InvalidManifest);
        assert!(problem.detail.starts_with(&format!("{parent}.{path}")), "{problem}");
    }
    assert_eq!((world.slots().list().await, world.objects(KUBEFLOW_SCHEDULE).list().await), (vec![], vec![]));
    // The API server has nothing against it.
    world.applications().create(job.named("plain")).await;
}

#[tokio::test]
async fn a_key_that_stands_twice_runs_with_its_last_value() {
    let world = World::start().await;
    let text =
        Job::quick().set("/spec/sparkConf/twice", "last").text().replace(r#""twice""#, r#""twice":"first","twice""#);
    let strict = SubmitParams { strict: true, ..Default::default() };
    assert!(refusal(world.app("job").submit("k", text.clone(), &strict).await).detail.contains("duplicate key"));
    let result = world.app("job").submit("k", text, &SubmitParams::default()).await.unwrap();
    assert_eq!(result.warnings, ["line 1: duplicate key \"twice\", which overrides line 1"]);
    assert_eq!(world.applications().until_present("job").await["spec"]["sparkConf"]["twice"], "last");
}

#[tokio::test]
async fn a_misindented_block_of_120_fields_gets_warnings_and_runs() {
    let world = World::start().await;
    let job = (0..120).fold(Job::quick(), |job, number| job.set(&format!("/spec/k{number}"), "x"));
    let result = world.app("job").replace("k", job.text(), &ReplaceParams::default()).await.unwrap();
    assert_eq!((&*result.warnings[0], &*result.warnings[20]), ("spec.k0: unknown field", "and 100 more"));
    world.ends(&result.run.unwrap(), "SUCCEEDED").await;

    let schedule = world.client.schedule(&world.namespace, "nightly");
    schedule.apply("k", job.every("1h", "Allow").text(), &ApplyScheduleParams::default()).await.unwrap();
    eventually("the schedule", async || {
        Some(schedule.get().await.unwrap()).filter(|it| it.state.to_string() == "ACTIVE")
    })
    .await;
}

#[tokio::test]
async fn what_the_gateway_drops_or_changes_is_named_in_a_warning() {
    let world = World::setup().operator(Operator::None).start().await;
    let job = Job::quick()
        .set("/spec/driver/labels", json!({"sparkoperator.k8s.io/app-name": "other"}))
        .set("/spec/driver/podName", "fixed")
        .set("/spec/timeToLiveSeconds", 5);
    let dropped =
        "driver.labels: dropped \"sparkoperator.k8s.io/app-name\", which only the gateway or the operator may set";
    let result = world.try_submit("job", "k", &job).await.unwrap();
    assert_eq!(
        result.warnings,
        [&format!("spec.{dropped}"), "spec: the time to live is 60 s in place of 5 s, which is the least"]
    );

    let schedule = world.client.schedule(&world.namespace, "nightly");
    let warnings = schedule.apply("k", job.every("1h", "Allow").text(), &Default::default()).await.unwrap().warnings;
    assert_eq!(warnings[0], format!("spec.template.{dropped}"));
    assert!(warnings[1].starts_with("spec.template: every child's driver is named \"fixed\""), "{warnings:?}");
}
