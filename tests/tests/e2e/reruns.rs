//! Kept manifests, and Rerun.

use serde_json::json;
use sparkgate::{CancelParams, ErrorReason, RerunParams, Run, v1};
use sparkgate_sandbox::{proxy::Fault, stand_in::Type};
use sparkgate_tests::{Job, Objects, Operator, World, cli::sparkgate, eventually, refusal};

use crate::retries::evict_and_keep_last_lines;

fn kept(world: &World) -> Objects {
    world.objects(Type("sparkgate.dev/v1", "SparkManifest"))
}

fn commented(job: &Job) -> String {
    format!("# {{{{ ds }}}} é\r\n{:#}\n", job.0)
}

async fn submit(world: &World, key: &str, text: &str) -> Run {
    world.app("job").submit(key, text, &Default::default()).await.unwrap().run.unwrap()
}

#[tokio::test]
async fn a_manifest_is_kept_from_acceptance_on_and_after_its_name_is_reused() {
    let mut world = World::setup().proxied().start().await;
    let (text, app) = (commented(&Job::quick().set("/spec/timeToLiveSeconds", 3600)), world.app("job"));
    world.proxy().inject([Fault::Status(500).on("create", "sparkmanifests")]);
    let first = world.ends(&submit(&world, "1", &text).await, "SUCCEEDED").await;
    world.gateway.kill();
    world.gateway.resume().await;
    let from_slot = app.manifest(&first.run_id).await.unwrap();
    assert_eq!(from_slot.manifest, text);
    let created = world.applications().get("job").await.unwrap();
    assert_eq!(from_slot.applied["metadata"]["labels"], created["metadata"]["labels"]);
    assert!(from_slot.applied["spec"]["timeToLiveSeconds"].is_null() && from_slot.applied["spec"]["image"].is_string());

    world.proxy().heal();
    let second = world.ends(&world.submit("job", &Job::quick().failing()).await, "FAILED DRIVER_FAILED").await;
    let has_none = |object: &serde_json::Value| !object["metadata"]["annotations"].to_string().contains("manifest");
    world.slots().until("job", has_none).await;
    assert!(world.spark_runs().list().await.iter().all(has_none));
    assert_eq!(app.manifest(&first.run_id).await.unwrap(), from_slot);
    assert!(app.manifest(&second.run_id).await.unwrap().manifest.contains("NoSuchClass"));
}

#[tokio::test]
async fn a_rerun_has_the_earlier_runs_manifest_and_options_under_both_operators() {
    for (operator, job) in [(Operator::Kubeflow2, Job::quick()), (Operator::Apache, Job::apache())] {
        let world = World::setup().operator(operator).start().await;
        let options = json!({"job": "daily.load", "timeoutSeconds": 3600, "heartbeatSeconds": 600});
        let first = world.try_submit_with("job", "first", &job.clone().failing(), options).await.unwrap().run.unwrap();
        world.ends(&first, "FAILED DRIVER_FAILED").await;
        let (other, app, mut params) =
            (world.run("job", &job.endless()).await, world.app("job"), RerunParams::default());
        assert_eq!((&*other.job, &*first.job), ("job", "daily.load"));
        assert_eq!(refusal(app.rerun(&first.run_id, "again", &params).await).reason, ErrorReason::NameInUse);
        assert_eq!(refusal(app.rerun(&first.run_id, "first", &params).await).reason, ErrorReason::IdempotencyKeyReused);

        params.replace = true;
        let result = app.rerun(&first.run_id, "again", &params).await.unwrap();
        assert!(result.warnings[0].contains("needs a heartbeat"));
        let again = world.ends(&result.run.unwrap(), "FAILED DRIVER_FAILED").await;
        assert_eq!(
            (again.rerun_of.as_ref(), &again.job, again.heartbeat_seconds),
            (Some(&first.run_id), &first.job, Some(600))
        );
        world.ends(&other, "REPLACED REPLACE_REQUESTED").await;
        let replay = app.rerun(&first.run_id, "again", &params).await.unwrap();
        assert!(replay.replayed && replay.run.unwrap().run_id == again.run_id);
        assert_eq!(world.witness.all_drivers().await, 3);
    }
}

#[tokio::test]
async fn a_manifest_goes_with_its_run_and_a_repeated_rerun_still_replays() {
    let world = World::setup().flags("--max-retained-runs 1").start().await;
    let (first, app) = (world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await, world.app("job"));
    let again = app.rerun(&first.run_id, "again", &Default::default()).await.unwrap().run.unwrap();
    eventually("the first run to expire", async || app.get(Some(&first.run_id), &Default::default()).await.err()).await;
    kept(&world).until_gone(&format!("job.{}", first.run_id)).await;
    assert!(app.rerun(&first.run_id, "again", &Default::default()).await.unwrap().replayed);
    assert_eq!(refusal(app.rerun(&first.run_id, "third", &Default::default()).await).reason, ErrorReason::NotFound);
    let last = kept(&world).until_present(&format!("job.{}", again.run_id)).await;
    assert_eq!(
        last["metadata"]["ownerReferences"][0]["uid"],
        world.slots().get("job").await.unwrap()["metadata"]["uid"]
    );
}

#[tokio::test]
async fn a_manifest_that_is_too_large_to_keep_still_runs_and_is_said_to_be_so() {
    let (world, mut random) = (World::start().await, fastrand::Rng::with_seed(1));
    let noise = String::from_iter((0..100_000).map(|_| random.alphanumeric()));
    let result = world.try_submit("job", "k", &Job::quick().set("/spec/arguments", json!([noise]))).await.unwrap();
    assert!(result.warnings[0].contains("too large to keep"));
    let (run, app) = (world.ends(&result.run.unwrap(), "SUCCEEDED").await, world.app("job"));
    assert!(refusal(app.manifest(&run.run_id).await).detail.contains("too large"));
    assert!(refusal(app.rerun(&run.run_id, "again", &Default::default()).await).detail.contains("too large"));
    let never = app
        .cancel(&CancelParams { idempotency_key: Some("never".into()), ..Default::default() })
        .await
        .unwrap()
        .run
        .unwrap();
    assert!(
        never.attempts.is_empty()
            && refusal(app.manifest(&never.run_id).await).detail.contains("before it was submitted")
    );
}

#[tokio::test]
async fn grpc_has_the_options_and_the_calls() {
    let world = World::start().await;
    let (mut grpc, (namespace, name)) = (world.grpc().await, (|| world.namespace.clone(), || "job".to_owned()));
    let submit = v1::SubmitRequest {
        namespace: namespace(),
        name: name(),
        idempotency_key: "k".into(),
        manifest: Job::quick().endless().text(),
        retries: Some(2),
        retry_delay_seconds: Some(7),
        oom_memory_factor: Some(1.25),
        timeout_seconds: Some(3600),
        heartbeat_seconds: Some(600),
        job: "daily".into(),
        ..Default::default()
    };
    let run_id = grpc.submit(submit.clone()).await.unwrap().into_inner().run.unwrap().run_id;
    let stored = || async {
        world.slots().get("job").await.unwrap()["spec"]["runs"].as_array().unwrap().last().unwrap()["recovery"]["options"].clone()
    };
    let mut options = json!({"retries": 2, "retryDelaySeconds": 7, "oomMemoryPermille": 1250, "timeoutSeconds": 3600, "heartbeatSeconds": 600});
    assert_eq!(stored().await, options);
    let beat = v1::HeartbeatRequest { namespace: namespace(), name: name(), run_id: run_id.clone() };
    let run = Run::try_from(grpc.heartbeat(beat).await.unwrap().into_inner()).unwrap();
    assert_eq!((&*run.job, run.heartbeat_seconds, run.attempts[0].began_at), ("daily", Some(600), run.accepted_at));
    let read = v1::GetManifestRequest { namespace: namespace(), name: name(), run_id: run_id.clone() };
    let manifest = grpc.get_manifest(read).await.unwrap().into_inner();
    assert!(manifest.manifest == submit.manifest && manifest.applied.contains(&run_id));
    let idempotency_key = "again".into();
    let rerun = v1::RerunRequest {
        if_live: false,
        namespace: namespace(),
        name: name(),
        run_id,
        idempotency_key,
        replace: true,
        heartbeat_seconds: Some(0),
    };
    assert_eq!(grpc.rerun(rerun).await.unwrap().into_inner().run.unwrap().rerun_of, Some(run.run_id));
    options.as_object_mut().unwrap().remove("heartbeatSeconds");
    assert_eq!(stored().await, options);
}

#[tokio::test]
async fn the_cli_shows_the_attempts_and_the_manifest_and_reruns_without_the_heartbeat() {
    let (world, text) = (World::start().await, commented(&Job::quick().endless()));
    let submit = "submit job -f - --retries 1 --retry-delay 0s --timeout 1h --heartbeat 10m --job daily -o json";
    let run =
        serde_json::from_str::<sparkgate::RunResult>(&sparkgate(&world, submit, &text).await.1).unwrap().run.unwrap();
    evict_and_keep_last_lines(&world, &world.running_attempt(&run, 1).await).await;
    world.running_attempt(&run, 2).await;
    let shown = sparkgate(&world, "get job", "").await.1;
    assert!(["daily", "Times out", "600s", "ATTEMPT", "DRIVER_EVICTED"].iter().all(|it| shown.contains(it)), "{shown}");
    assert_eq!(sparkgate(&world, "get job --manifest", "").await.1, text);
    assert!(sparkgate(&world, "get job --manifest -o yaml", "").await.1.contains("sparkgate.dev/retry"));
    assert!(sparkgate(&world, "logs job --attempt 1", "").await.1.contains("line 1"));
    assert!(sparkgate(&world, "heartbeat job", "").await.1.contains("RUNNING"));
    let (code, _, error) = sparkgate(&world, "rerun job", "").await;
    assert!(code == 2 && error.contains("hint: add --replace"), "{error}");
    assert_eq!(sparkgate(&world, "rerun job --replace", "").await.0, 0);
    let again = world.app("job").get(None, &Default::default()).await.unwrap();
    assert_eq!((again.rerun_of, again.heartbeat_seconds), (Some(run.run_id), None));
}
