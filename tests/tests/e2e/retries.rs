//! The gateway's own retries. `scenarios.rs` has the plain case for each operator.

use futures::TryStreamExt;
use serde_json::{Value, json};
use sparkgate::{ErrorReason, LogsOptions, LogsParams, Run, State};
use sparkgate_sandbox::stand_in::Type;
use sparkgate_tests::{Job, Operator, Play, World, exited, own_cluster, refusal, running, says, states};

fn at_once(retries: i64) -> Value {
    json!({"retries": retries, "retryDelaySeconds": 0})
}

fn ends(run: &Run) -> Vec<(i32, Option<&str>, Option<i32>)> {
    run.attempts.iter().map(|it| (it.attempt, it.reason.as_deref(), it.exit_code)).collect()
}

/// A run whose first driver is gone, and whose second attempt is minutes away.
async fn between_attempts(world: &World) -> Run {
    let run = world.submit_with("job", &Job::quick().endless(), json!({"retries": 3, "retryDelaySeconds": 600})).await;
    world.pods().evict(&world.running_attempt(&run, 1).await).await;
    world.until_status(&run, "STARTING RESTARTING").await;
    world.applications().until_gone("job").await;
    world.pods().until_gone("job-driver").await;
    run
}

/// Evicts the driver of the only run of `job`, and keeps its pod until the gateway has stored its end and last lines.
pub async fn evict_and_keep_last_lines(world: &World, driver: &str) {
    world.pods().patch(driver, json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    world.pods().evict(driver).await;
    world.slots().until("job", |slot| slot["spec"]["runs"][0]["lastDriver"]["outcome"].is_object()).await;
    world.pods().patch(driver, json!({"metadata": {"finalizers": []}})).await;
}

async fn pass_delay(world: &World) {
    world.edit_record("job", |record| record["recovery"]["retry"]["dueAt"] = json!(jiff::Timestamp::now())).await;
}

async fn log(world: &World, run: &Run, attempt: Option<i32>, follow: bool) -> Result<String, sparkgate::Error> {
    let (params, mut options) =
        (LogsParams { run_id: Some(run.run_id.clone()), follow, ..Default::default() }, LogsOptions::default());
    options.attempt = attempt;
    world.app(&run.name).logs_with(&params, &options).map_ok(|chunk| chunk.text).try_collect().await
}

#[tokio::test]
async fn a_second_attempt_succeeds_under_the_same_run_and_no_third_follows() {
    let world = World::start().await;
    let run = world.submit_with("job", &Job::quick().manual(), at_once(5)).await;
    let play = Play { world, run };
    let (world, run) = (&play.world, &play.run);
    for (attempt, end) in [(1, exited(137, "ContainerStatusUnknown")), (2, exited(0, "Completed"))] {
        world.until(run, |run| run.attempt == Some(attempt) && run.driver.is_some()).await;
        play.driver("Running", running()).await;
        world.running_attempt(run, attempt).await;
        play.driver(if attempt == 1 { "Failed" } else { "Succeeded" }, end).await;
    }
    let run = world.ends(run, "SUCCEEDED").await;
    assert_eq!(ends(&run), [(1, Some("DRIVER_LOST"), Some(137)), (2, None, Some(0))]);
    let times =
        run.attempts.iter().flat_map(|it| [Some(it.began_at), it.started_at, it.finished_at].map(Option::unwrap));
    assert!(times.is_sorted() && run.started_at == run.attempts[0].started_at, "{run:#?}");
    assert!(!states(&run)[1..].contains(&State::Pending) && !states(&run).contains(&State::Stopping), "{run:#?}");
    assert_eq!(world.witness.drivers(&run.run_id).await, 2);
}

#[tokio::test]
async fn a_failure_of_the_jobs_own_is_not_retried() {
    let world = World::start().await;
    let run =
        world.ends(&world.submit_with("job", &Job::quick().failing(), at_once(3)).await, "FAILED DRIVER_FAILED").await;
    assert_eq!(ends(&run), [(1, Some("DRIVER_FAILED"), Some(101))]);
}

#[tokio::test]
async fn the_next_attempt_waits_for_the_last_ones_pods() {
    let world = World::start().await;
    let run = world.submit_with("job", &Job::quick().endless(), at_once(1)).await;
    let driver = world.running_attempt(&run, 1).await;
    world.until(&run, |run| run.executors.is_some()).await;
    let executor =
        world.pods().list().await.into_iter().find(|pod| pod["metadata"]["labels"]["spark-role"] == "executor");
    let executor = executor.unwrap()["metadata"]["name"].as_str().unwrap().to_owned();
    world.pods().patch(&executor, json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    world.pods().evict(&driver).await;
    let waiting = world.until(&run, |run| says(run, &format!("waits for pod {executor}"))).await;
    assert_eq!(sparkgate_tests::status(&waiting), "STARTING RESTARTING");
    world.pods().patch(&executor, json!({"metadata": {"finalizers": []}})).await;
    world.running_attempt(&run, 2).await;
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_cancel_or_a_replace_between_attempts_ends_all_retrying() {
    let world = World::start().await;
    let cancelled = between_attempts(&world).await;
    world.cancel(&cancelled).await;
    let verdict = world.ends(&cancelled, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(ends(&verdict), [(1, Some("DRIVER_EVICTED"), Some(143))]);
    let replaced = between_attempts(&world).await;
    world.ends(&world.replace("job", &Job::quick()).await, "SUCCEEDED").await;
    world.ends(&replaced, "REPLACED REPLACE_REQUESTED").await;
    assert_eq!(world.witness.all_drivers().await, 3);
}

#[tokio::test]
async fn someones_deletion_of_the_application_ends_all_retrying() {
    let world = World::start().await;
    let run = world.submit_with("job", &Job::quick().endless(), at_once(3)).await;
    world.running(&run).await;
    world.applications().delete("job").await;
    assert_eq!(world.ends(&run, "CANCELLED DELETED_EXTERNALLY").await.attempts.len(), 1);
}

#[tokio::test]
async fn so_does_a_deletion_after_the_failure_is_stored() {
    // With no report, a submission may be in flight, so the gateway leaves the application for the grace.
    let world = World::setup().operator(Operator::None).start().await;
    let run = world.submit_with("job", &Job::quick(), at_once(3)).await;
    world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
    world.pass_deadline("job").await;
    world.until_status(&run, "STARTING RESTARTING").await;
    world.applications().delete("job").await;
    world.until_status(&run, "STOPPING DELETED_EXTERNALLY").await;
}

#[tokio::test]
async fn what_someone_creates_between_a_replaces_attempts_is_left_alone() {
    let world = World::start().await;
    let (job, options) = (Job::quick().endless(), json!({"retries": 1, "retryDelaySeconds": 600}));
    let (app, options) = (world.app("job"), serde_json::from_value(options).unwrap());
    let run = app.replace_with("k", job.text(), &Default::default(), &options).await.unwrap().run.unwrap();
    world.pods().evict(&world.running_attempt(&run, 1).await).await;
    world.applications().until_gone("job").await;
    world.pods().until_gone("job-driver").await;
    world.applications().create(job.named("job")).await;
    pass_delay(&world).await;
    world.until(&run, |run| says(run, "that someone else created")).await;
}

#[tokio::test]
async fn the_count_holds_through_a_crash_between_attempts_and_a_replay_with_other_options() {
    let mut world = World::setup().flags("--lease-duration 3s").start().await;
    let job = Job::quick().endless();
    let run = world.try_submit_with("job", "k", &job, at_once(1)).await.unwrap().run.unwrap();
    assert!(world.try_submit_with("job", "k", &job, at_once(9)).await.unwrap().replayed);
    for attempt in [1, 2] {
        world.pods().evict(&world.running_attempt(&run, attempt).await).await;
        world.until(&run, |run| run.state != State::Running || run.attempt != Some(attempt)).await;
        world.gateway.kill();
        world.gateway.resume().await;
    }
    world.ends(&run, "FAILED DRIVER_EVICTED retryable").await;
    assert_eq!(world.witness.drivers(&run.run_id).await, 2);
}

#[tokio::test]
async fn a_late_driver_of_an_earlier_attempt_does_not_speak_for_a_later_one() {
    let world = World::start().await;
    let run = between_attempts(&world).await;
    pass_delay(&world).await;
    world.running_attempt(&run, 2).await;
    world.gateway.signal(rustix::process::Signal::STOP);
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "job", "sparkgate.dev/run-id": run.run_id, "spark-role": "driver"});
    // It is newer than the real driver, and at work, so only its attempt speaks against it.
    let second = jiff::Timestamp::now().as_second();
    sparkgate_tests::eventually("the next second", async || {
        (jiff::Timestamp::now().as_second() > second).then_some(())
    })
    .await;
    world.plant_pod("late-driver", labels, "0s").await;
    world.gateway.signal(rustix::process::Signal::CONT);
    world.pods().until_gone("late-driver").await;
    let now = world.now(&run).await;
    assert_eq!((now.state, now.attempt, &*now.driver.unwrap().pod_name), (State::Running, Some(2), "job-driver"));
}

#[tokio::test]
async fn a_late_driver_is_deleted_also_while_a_stop_waits_for_a_submission() {
    let world = World::setup().flags("--driver-grace 1h").start().await;
    let run = between_attempts(&world).await;
    let slow =
        |record: &mut Value| record["manifest"] = record["manifest"].as_str().unwrap().replace("50ms", "1h").into();
    world.edit_record("job", slow).await;
    pass_delay(&world).await;
    world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
    world.cancel(&run).await;
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "job", "sparkgate.dev/run-id": run.run_id, "spark-role": "driver"});
    world.plant_pod("job-driver", labels, "0s").await;
    world.pods().until_gone("job-driver").await;
    assert_eq!(world.now(&run).await.state, State::Stopping);
}

#[tokio::test]
async fn a_missed_start_deadline_is_retried_with_a_new_deadline() {
    let world = World::setup().operator(Operator::None).start().await;
    let run = world.submit_with("job", &Job::quick(), at_once(1)).await;
    let failed_to_appear = json!({"applicationState": {"state": "UNKNOWN"}, "submissionID": "s", "driverInfo": {}});
    for attempt in [1, 2] {
        world
            .until(&run, |run| run.attempts.len() == attempt && run.reason.as_deref() == Some("WAITING_FOR_OPERATOR"))
            .await;
        world.applications().set_status("job", failed_to_appear.clone()).await;
        world.until_status(&run, "STARTING WAITING_FOR_DRIVER").await;
        world.pass_deadline("job").await;
        world.applications().until_deleting("job").await;
        // Or the drain would wait the whole grace for a driver.
        world.applications().set_status("job", json!({"applicationState": {"state": "FAILED"}})).await;
    }
    let run = world.ends(&run, "FAILED START_TIMEOUT retryable").await;
    assert_eq!(ends(&run), [(1, Some("START_TIMEOUT"), None), (2, Some("START_TIMEOUT"), None)]);
    assert!(refusal(log(&world, &run, Some(1), false).await).detail.contains("never had a driver"));
}

#[tokio::test]
async fn an_oom_killed_driver_gets_more_memory_each_time_under_both_operators() {
    for (operator, job, field) in [
        (Operator::Kubeflow2, Job::quick(), "/spec/driver/memory"),
        (Operator::Apache, Job::apache(), "/spec/sparkConf/spark.driver.memory"),
    ] {
        let world = World::setup().operator(operator).start().await;
        let options = json!({"retries": 2, "retryDelaySeconds": 0, "oomMemoryFactor": 1.5});
        let run = world.submit_with("job", &job.manual().set(field, "1g"), options).await;
        for (attempt, memory) in [(1, "1g"), (2, "1536m"), (3, "2304m")] {
            let driver =
                world.until(&run, |run| run.attempt == Some(attempt) && run.driver.is_some()).await.driver.unwrap();
            assert_eq!(world.applications().get("job").await.unwrap().pointer(field).unwrap(), memory);
            assert_eq!(world.app("job").manifest(&run.run_id).await.unwrap().applied.pointer(field).unwrap(), memory);
            let statuses = Play::statuses(&[(sparkgate_tests::DRIVER, exited(137, "OOMKilled"))]);
            world.pods().set_status(&driver.pod_name, json!({"phase": "Failed", "containerStatuses": statuses})).await;
        }
        world.ends(&run, "FAILED DRIVER_OOM_KILLED").await;
    }
}

#[tokio::test]
async fn logs_follow_through_all_attempts_and_an_earlier_ones_can_be_asked_for() {
    let archive = sparkgate_sandbox::process::Scratch::new().unwrap();
    for (flags, earlier_lines) in [(format!("--log-archive {}", archive.path().display()), 100), (String::new(), 50)] {
        let world = World::setup().flags(&flags).start().await;
        let run = world.submit_with("job", &Job::quick().endless().simulate("log-lines", "100"), at_once(1)).await;
        let lines = |log: &str| log.lines().filter(|line| line.starts_with("line ")).count();
        let (params, app) =
            (LogsParams { run_id: Some(run.run_id.clone()), follow: true, ..Default::default() }, world.app("job"));
        let (mut chunks, mut followed) = (std::pin::pin!(app.logs(&params)), String::new());
        for attempt in [1, 2] {
            while lines(&followed) < 100 * attempt {
                followed += &chunks.try_next().await.unwrap().unwrap().text;
            }
            evict_and_keep_last_lines(&world, &world.running_attempt(&run, attempt as i32).await).await;
        }
        followed += &chunks.map_ok(|chunk| chunk.text).try_collect::<String>().await.unwrap();
        assert_eq!(lines(&followed), 200);
        let first = log(&world, &run, Some(1), true).await.unwrap();
        assert!((earlier_lines - 1..=earlier_lines).contains(&lines(&first)) && first.contains("line 100"), "{first}");
        assert_eq!(refusal(log(&world, &run, Some(3), false).await).field.as_deref(), Some("attempt"));
    }
}

#[tokio::test]
async fn options_that_cannot_work_are_refused() {
    let world = World::setup().with_everything().operator(Operator::None).start().await;
    let resubmits =
        Job::quick().set("/spec/restartPolicy", json!({"type": "OnFailure", "onSubmissionFailureRetries": 1}));
    for (job, options, field) in [
        (Job::quick(), json!({"retries": 21}), "retries"),
        (Job::quick(), json!({"retries": 1, "retryDelaySeconds": -1}), "retryDelaySeconds"),
        (Job::quick(), json!({"retries": 1, "oomMemoryFactor": 1.05}), "oomMemoryFactor"),
        (Job::quick(), json!({"oomMemoryFactor": 2}), "oomMemoryFactor"),
        (
            Job::quick().set("/spec/driver/memory", "lots"),
            json!({"retries": 1, "oomMemoryFactor": 2}),
            "oomMemoryFactor",
        ),
        (Job::quick(), json!({"timeoutSeconds": 0}), "timeoutSeconds"),
        (Job::quick(), json!({"heartbeatSeconds": 9}), "heartbeatSeconds"),
        (Job::quick(), json!({"job": "two\nlines"}), "job"),
        (Job::quick().retries(1), json!({"retries": 1}), "retries"),
        (Job::quick().always(), json!({"retries": 1}), "retries"),
        (resubmits, json!({"retries": 1}), "retries"),
        (Job::apache().restarts("OnInfrastructureFailure", 1), json!({"retries": 1}), "retries"),
        (Job::cluster(&[]), json!({"retries": 1}), "retries"),
    ] {
        let problem = refusal(world.try_submit_with("job", "k", &job, options.clone()).await);
        assert_eq!(
            (problem.reason, problem.field.as_deref()),
            (ErrorReason::InvalidArgument, Some(field)),
            "{options}"
        );
    }
    for query in ["retries=many", "retries=1&retries=2", "retry=1", "oomMemoryFactor=NaN&retries=1"] {
        let request = world.request("POST", &format!("job/submit?{query}")).header("idempotency-key", "k");
        assert_eq!(request.body(Job::quick().text()).send().await.unwrap().status(), 400, "{query}");
    }
    world.submit_with("job", &Job::quick().retries(0), at_once(1)).await;
}

#[tokio::test]
async fn with_the_released_crds_plain_runs_work_and_retries_are_refused_rather_than_dropped() {
    let cluster = own_cluster().await;
    let world = World::setup().on(&cluster.access).start().await;
    let definitions = world.global(Type("apiextensions.k8s.io/v1", "CustomResourceDefinition"));
    let mut slots = definitions.get("sparkslots.sparkgate.dev").await.unwrap();
    let record = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/runs/items/properties";
    slots.pointer_mut(record).unwrap().as_object_mut().unwrap().remove("recovery").unwrap();
    definitions.patch("sparkslots.sparkgate.dev", json!({"spec": slots["spec"]})).await;
    definitions.delete("sparkmanifests.sparkgate.dev").await;
    definitions.until_gone("sparkmanifests.sparkgate.dev").await;

    let first = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.slots().until("job", |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
    assert!(refusal(world.app("job").manifest(&first.run_id).await).detail.contains("sparkmanifests.sparkgate.dev"));
    let problem = refusal(world.try_submit_with("job", "k", &Job::quick(), at_once(1)).await);
    assert!(problem.reason == ErrorReason::Rejected && problem.detail.contains("CRDs are too old"), "{problem}");
}
