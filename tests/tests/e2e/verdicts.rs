//! The table in `docs/concepts/verdicts.md`. Each test's name begins with its row.

use serde_json::{Value, json};
use sparkgate::State;
use sparkgate_sandbox::{proxy::Fault, stand_in::Type};
use sparkgate_tests::{DRIVER, Job, Operator, Play, Setup, World, exited, running, says, status, waiting};

fn short_grace() -> Setup {
    World::setup().flags("--driver-grace 1s")
}

async fn play() -> Play {
    Play::running(World::setup(), Job::quick()).await
}

/// A running driver whose pod then fails with this status and this state of its container.
async fn failing_with(mut status: Value, state: Value) -> Play {
    let play = play().await;
    status["phase"] = "Failed".into();
    play.pod(status, &[(DRIVER, state)]).await;
    play
}

async fn with_sidecar(setup: Setup, job: Job) -> Play {
    let play = Play::new(setup, job).await;
    play.create_driver(&["sidecar", DRIVER]).await;
    play.report("RUNNING", "").await;
    play
}

/// Has the stand-in node end an endless driver now, as if by itself.
pub async fn let_end(world: &World, driver: &str) {
    world.pods().patch(driver, json!({"metadata": {"annotations": {"sandbox.sparkgate.dev/runs-for": "0s"}}})).await;
}

/// Makes these changes while no gateway runs.
async fn unseen(changes: impl AsyncFnOnce(&Play)) -> Play {
    let mut play = Play::running(short_grace(), Job::quick()).await;
    play.world.gateway.stop().await;
    changes(&play).await;
    play.world.gateway.resume().await;
    play
}

#[test]
fn every_row_of_the_table_has_a_test() {
    let table = include_str!("../../../docs/concepts/verdicts.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| V")?.split(' ').next()?.parse().ok());
    let tests = concat!(
        include_str!("verdicts.rs"),
        include_str!("stops.rs"),
        include_str!("waiting.rs"),
        include_str!("kueue.rs")
    )
    .lines()
    .filter_map(|line| line.strip_prefix("async fn v")?.split('_').next()?.parse().ok());
    let (rows, tested): (Vec<u32>, std::collections::BTreeSet<u32>) = (table.collect(), tests.collect());
    assert_eq!(rows, Vec::from_iter(tested));
}

#[tokio::test]
async fn v1_a_driver_that_exits_0_succeeds_without_waiting_for_the_operator() {
    let play = play().await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn v2_a_sidecar_that_runs_on_neither_delays_the_success_nor_holds_the_pod_for_ever() {
    for job in [Job::quick(), Job::quick().retries(3)] {
        let play = with_sidecar(short_grace(), job.clone()).await;
        play.pod(json!({"phase": "Running"}), &[("sidecar", running()), (DRIVER, exited(0, "Completed"))]).await;
        play.ends("SUCCEEDED").await;
        play.world.pods().until_deleting("job-driver").await;
        let application = play.world.applications().get("job").await;
        let in_force = application.is_some_and(|job| job["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(in_force, job.0["spec"]["restartPolicy"].is_null(), "the operator would retry a vanished driver");
    }
}

#[tokio::test]
async fn v2_a_failed_sidecar_does_not_fail_the_job() {
    let play = with_sidecar(World::setup(), Job::quick()).await;
    play.pod(json!({"phase": "Failed"}), &[("sidecar", exited(1, "Error")), (DRIVER, exited(0, "Completed"))]).await;
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn v3_a_success_that_the_operator_is_about_to_repeat_is_not_repeated() {
    let play = Play::running(World::setup(), Job::quick().retries(3)).await;
    play.report("FAILING", "driver pod not found").await;
    play.has_heard("FAILING").await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    play.ends("SUCCEEDED").await;
    assert_eq!(play.world.applications().get("job").await, None);
}

#[tokio::test]
async fn v4_under_always_a_success_is_no_verdict() {
    let play = Play::running(World::setup(), Job::quick().always()).await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    play.shows("STARTING RESTARTING").await;
}

#[tokio::test]
async fn v5_a_driver_that_exits_non_zero_fails_whatever_the_operator_says() {
    let play = play().await;
    play.report("COMPLETED", "").await;
    play.driver("Failed", exited(3, "Error")).await;
    assert_eq!(play.ends("FAILED DRIVER_FAILED").await.driver.unwrap().exit_code, Some(3));
}

#[tokio::test]
async fn v5_a_renamed_driver_container_is_told_from_its_sidecar() {
    let play = Play::new(World::setup(), Job::quick()).await;
    let spark = json!({"name": "main", "image": "none", "env": [{"name": "SPARK_DRIVER_BIND_ADDRESS", "value": "x"}]});
    play.create_driver_with(json!({"containers": [{"name": "sidecar", "image": "none"}, spark]})).await;
    play.report("RUNNING", "").await;
    play.pod(json!({"phase": "Running"}), &[("sidecar", exited(0, "Completed")), ("main", running())]).await;
    play.shows("RUNNING").await;
    play.pod(json!({"phase": "Failed"}), &[("sidecar", exited(0, "Completed")), ("main", exited(1, "Error"))]).await;
    play.ends("FAILED DRIVER_FAILED").await;
}

#[tokio::test]
async fn v6_a_driver_that_runs_out_of_memory_fails_even_with_exit_code_0() {
    for code in [137, 0] {
        failing_with(json!({}), exited(code, "OOMKilled")).await.ends("FAILED DRIVER_OOM_KILLED").await;
    }
}

#[tokio::test]
async fn v7_a_failed_init_container_is_named() {
    let play = Play::new(World::setup(), Job::quick()).await;
    let container = |name| json!([{"name": name, "image": "none"}]);
    play.create_driver_with(json!({"initContainers": container("fetch"), "containers": container(DRIVER)})).await;
    play.report("SUBMITTED", "").await;
    let status = json!({"phase": "Failed", "initContainerStatuses": Play::statuses(&[("fetch", exited(2, "Error"))])});
    play.pod(status, &[(DRIVER, waiting("PodInitializing", ""))]).await;
    let run = play.ends("FAILED DRIVER_FAILED").await;
    assert!(says(&run, "init container fetch exited with code 2") && run.started_at.is_none());
}

#[tokio::test]
async fn v8_an_evicted_driver_that_exits_0_has_not_succeeded() {
    let play = play().await;
    play.report("COMPLETED", "").await;
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."});
    play.pod(status, &[(DRIVER, exited(0, "Completed"))]).await;
    assert!(says(&play.ends("FAILED DRIVER_EVICTED retryable").await, "low on resource"));
}

#[tokio::test]
async fn v8_a_drained_or_preempted_driver_is_evicted() {
    let play = play().await;
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(play.world.kube.clone(), &play.world.namespace);
    pods.evict("job-driver", &Default::default()).await.unwrap();
    play.shows("RUNNING DRIVER_TERMINATING").await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    assert!(says(&play.ends("FAILED DRIVER_EVICTED retryable").await, "EvictionByEvictionAPI"));
}

#[tokio::test]
async fn v8_a_driver_that_its_node_refuses_is_evicted() {
    let play = Play::new(World::setup(), Job::quick()).await;
    play.create_driver(&[DRIVER]).await;
    play.report("SUBMITTED", "").await;
    play.pod(json!({"phase": "Failed", "reason": "OutOfcpu", "message": "Node didn't have enough resource"}), &[])
        .await;
    play.ends("FAILED DRIVER_EVICTED retryable").await;
}

#[tokio::test]
async fn v9_an_eviction_for_the_drivers_own_disk_limit_is_not_retryable() {
    let status = json!({"reason": "Evicted", "message": "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."});
    failing_with(status, exited(137, "Error")).await.ends("FAILED DRIVER_EVICTED").await;
}

#[tokio::test]
async fn v10_a_driver_past_its_active_deadline_fails() {
    failing_with(json!({"reason": "DeadlineExceeded"}), exited(0, "Completed"))
        .await
        .ends("FAILED DRIVER_FAILED")
        .await;
}

#[tokio::test]
async fn v11_a_deleted_driver_that_exits_0_on_sigterm_has_not_succeeded() {
    for operator in [Operator::Kubeflow1, Operator::Kubeflow2] {
        let world = World::setup().operator(operator).start().await;
        let copied = json!({"sparkoperator.k8s.io/submission-id": "old", "sparkgate.dev/run-id": "old"});
        let job = Job::quick().endless().simulate("stop-exit-code", "0").set("/spec/driver/labels", copied);
        let run = world.run("job", &job).await;
        world.pods().delete("job-driver").await;
        world.ends(&run, "FAILED DRIVER_LOST retryable").await;
    }
}

#[tokio::test]
async fn v11_that_holds_when_the_gateway_is_down_for_the_end_of_it() {
    let mut play = play().await;
    play.world.pods().delete("job-driver").await;
    play.shows("RUNNING DRIVER_TERMINATING").await;
    play.world.gateway.stop().await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    play.report("COMPLETED", "").await;
    play.world.pods().until_gone("job-driver").await;
    play.world.gateway.resume().await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v11_a_driver_deleted_by_force_is_lost() {
    let play = play().await;
    play.world.pods().force_delete("job-driver").await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v9_an_eviction_counts_also_if_the_kubelet_has_missed_the_exit_code() {
    let evicted = json!({"reason": "Evicted", "message": "Usage of EmptyDir volume \"a\" exceeds the limit \"1Mi\". "});
    failing_with(evicted, exited(137, "ContainerStatusUnknown")).await.ends("FAILED DRIVER_EVICTED").await;
}

#[tokio::test]
async fn v12_a_driver_that_its_node_has_lost_track_of_is_lost() {
    failing_with(json!({}), exited(137, "ContainerStatusUnknown")).await.ends("FAILED DRIVER_LOST retryable").await;
    let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC", "message": "the node is gone"});
    failing_with(json!({"conditions": [condition]}), running()).await.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v13_a_driver_that_will_not_terminate_gives_no_verdict_until_it_is_forced() {
    let play = play().await;
    play.world.pods().delete("job-driver").await;
    play.shows("RUNNING DRIVER_TERMINATING").await;
    play.report("FAILED", "driver pod not found").await;
    let stuck = play.has_heard("FAILED").await;
    assert!(status(&stuck) == "RUNNING DRIVER_TERMINATING" && says(&stuck, "job-driver on node sandbox"));
    let params = sparkgate::CancelParams { run_id: Some(stuck.run_id), force: true, ..Default::default() };
    play.world.app("job").cancel(&params).await.unwrap();
    play.ends("CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn v14_a_failed_driver_is_no_verdict_while_the_operator_may_retry() {
    for operator in [Operator::Kubeflow1, Operator::Kubeflow2] {
        let world = World::setup().operator(operator).start().await;
        let run = world.run("job", &Job::quick().endless().retries(2).simulate("exit-codes", "1,1,0")).await;
        // The operator submits again only once this pod has gone.
        world.pods().patch("job-driver", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
        let_end(&world, "job-driver").await;
        assert!(says(&world.until_status(&run, "STARTING RESTARTING").await, "exited with code 1"));
        world.pods().patch("job-driver", json!({"metadata": {"finalizers": []}})).await;
        for attempt in [2, 3] {
            let_end(&world, &world.running_attempt(&run, attempt).await).await;
        }
        assert_eq!(world.ends(&run, "SUCCEEDED").await.attempt, Some(3));
    }
}

#[tokio::test]
async fn v15_a_late_driver_is_followed_to_its_real_result_and_runs_once() {
    let world = World::start().await;
    let late = Job::quick().simulate("driver-late", "1h").set("/spec/timeToLiveSeconds", 0);
    for (name, code, verdict) in [("good", "0", "SUCCEEDED"), ("bad", "101", "FAILED DRIVER_FAILED")] {
        let (run, driver) = (world.submit(name, &late).await, format!("{name}-driver"));
        // The test brings the driver, once the operator has given up on it.
        let failed = world.applications().until_state(name, "FAILED").await;
        let labels = json!({
            "sparkoperator.k8s.io/app-name": name,
            "sparkoperator.k8s.io/submission-id": failed["status"]["submissionID"],
            "sparkgate.dev/run-id": run.run_id,
            "spark-role": "driver",
        });
        world.plant_pod(&driver, labels, "0s").await;
        world.until(&run, |run| run.state == State::Running && run.operator_state.as_deref() == Some("FAILED")).await;
        let exit = json!({"metadata": {"annotations": {"sandbox.sparkgate.dev/exit-codes": code}}});
        world.pods().patch(&driver, exit).await;
        let_end(&world, &driver).await;
        let run = world.ends(&run, verdict).await;
        assert_eq!((run.operator_state.as_deref(), world.witness.drivers(&run.run_id).await), (Some("FAILED"), 1));
    }
}

#[tokio::test]
async fn v15_an_application_that_collided_with_its_own_driver_runs_on() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.applications().until_state("job", "RUNNING").await;
    // As if the operator's report had lost to another write. It submits again.
    world.applications().set_status("job", json!({"applicationState": {"state": ""}})).await;
    assert_eq!(world.until(&run, |run| run.operator_state.as_deref() == Some("FAILED")).await.state, State::Running);
    let_end(&world, "job-driver").await;
    world.ends(&run, "SUCCEEDED").await;
    assert_eq!(world.witness.drivers(&run.run_id).await, 1);
}

#[tokio::test]
async fn v15_a_driver_that_runs_is_running_though_the_operator_says_completed() {
    let play = with_sidecar(World::setup(), Job::quick()).await;
    play.pod(json!({"phase": "Running"}), &[("sidecar", exited(0, "Completed")), (DRIVER, running())]).await;
    play.shows("RUNNING").await;
    play.report("COMPLETED", "").await;
    assert_eq!(status(&play.has_heard("COMPLETED").await), "RUNNING");
}

#[tokio::test]
async fn v16_a_driver_that_is_deleted_right_after_its_end_keeps_its_verdict() {
    for (phase, code, verdict) in [("Succeeded", 0, "SUCCEEDED"), ("Failed", 1, "FAILED DRIVER_FAILED")] {
        let play = Play::running(World::setup().proxied(), Job::quick()).await;
        play.world.proxy().inject([Fault::Status(500).on("update", "sparkslots")]);
        play.driver(phase, exited(code, "")).await;
        play.world.pods().delete("job-driver").await;
        play.report("FAILED", "driver pod not found").await;
        play.world.applications().delete("job").await;
        play.world.proxy().heal();
        let run = play.ends(verdict).await;
        play.world.applications().until_gone("job").await;
        assert_eq!(play.world.now(&run).await, run);
    }
}

#[tokio::test]
async fn v17_of_a_driver_that_came_and_went_unseen_the_operators_report_stands() {
    for (state, error, verdict) in [
        ("COMPLETED", "", "SUCCEEDED"),
        ("FAILED", "driver container failed with ExitCode: 1, Reason: Error", "FAILED DRIVER_FAILED"),
        ("FAILED", "driver container failed with ExitCode: 137, Reason: OOMKilled", "FAILED DRIVER_OOM_KILLED"),
    ] {
        let play = unseen(async |play| {
            play.world.pods().force_delete("job-driver").await;
            play.report(state, error).await;
        });
        play.await.ends(verdict).await;
    }
}

#[tokio::test]
async fn v17_but_not_of_one_that_a_lagging_watch_has_yet_to_show() {
    for cancelled in [false, true] {
        let play = Play::new(World::setup().proxied().flags("--lease-duration 4s"), Job::quick()).await;
        play.world.proxy().inject([Fault::Silence.on("watch", "pods")]);
        play.create_driver(&[DRIVER]).await;
        play.world.pods().delete("job-driver").await;
        play.driver("Succeeded", exited(0, "Completed")).await;
        play.world.pods().until_gone("job-driver").await;
        if cancelled {
            play.world.cancel(&play.run).await;
        }
        play.report("COMPLETED", "").await;
        play.world.until(&play.run, |run| run.stale || run.is_final).await;
        play.world.proxy().heal();
        play.ends(if cancelled { "CANCELLED CANCEL_REQUESTED" } else { "FAILED DRIVER_LOST retryable" }).await;
    }
}

#[tokio::test]
async fn v18_a_driver_that_nobody_saw_end_is_lost() {
    for (state, error) in [("RUNNING", ""), ("FAILED", "driver pod not found")] {
        let play = unseen(async |play| {
            play.world.pods().force_delete("job-driver").await;
            play.report(state, error).await;
        });
        play.await.ends("FAILED DRIVER_LOST retryable").await;
    }
}

#[tokio::test]
async fn v19_a_driver_that_never_appears_is_not_found_and_is_removed_if_it_then_does() {
    let play = Play::new(World::setup().flags("--driver-grace 2s"), Job::quick()).await;
    let reported = jiff::Timestamp::now();
    play.report("FAILED", "driver pod not found").await;
    let run = play.ends("FAILED DRIVER_NOT_FOUND retryable").await;
    assert!(
        run.finished_at.unwrap().duration_since(reported).as_secs() >= 2,
        "the verdict came before the grace had passed"
    );
    play.create_driver(&[DRIVER]).await;
    play.world.pods().until_deleting("job-driver").await;
    assert_eq!(play.world.now(&run).await, run);
}

#[tokio::test]
async fn v20_a_collision_with_no_driver_in_sight_is_a_failed_submission() {
    let play = Play::new(short_grace(), Job::quick()).await;
    play.report("FAILED", "failed to submit spark application: driver pod already exist").await;
    play.ends("FAILED SUBMISSION_FAILED retryable").await;
}

#[tokio::test]
async fn v21_an_exceeded_quota_is_retryable() {
    let world = World::start().await;
    let quotas = world.objects(Type("v1", "ResourceQuota"));
    quotas.create(json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})).await;
    quotas.until("none", |quota| quota["status"]["used"].is_object()).await;
    assert!(says(
        &world.ends(&world.submit("job", &Job::quick()).await, "FAILED SUBMISSION_FAILED retryable").await,
        "exceeded quota"
    ));
}

#[tokio::test]
async fn v22_a_forbidden_pod_is_not_retryable_and_a_huge_report_makes_a_small_run() {
    let play = Play::new(World::setup(), Job::quick()).await;
    let cause = "pods is forbidden: User \"spark\" cannot create resource \"pods\"";
    let noise = "x".repeat(200_000);
    let executors: serde_json::Map<_, _> =
        (0..5000).map(|number| (format!("exec-{number}"), "FAILED".into())).collect();
    let error = format!("failed to run spark-submit: {noise}\nException in thread \"main\" Message: {cause}{noise}");
    let driver = json!({"webUIIngressAddress": noise});
    let status = json!({"applicationState": {"state": "FAILED", "errorMessage": error}, "sparkApplicationId": noise, "executorState": executors, "driverInfo": driver});
    play.world.applications().set_status("job", status).await;
    let run = play.ends("FAILED SUBMISSION_FAILED").await;
    assert!(says(&run, cause) && json!(run).to_string().len() < 3000);
    assert_eq!(run.executors.unwrap().failed, 5000);
}

#[tokio::test]
async fn v23_a_driver_that_fails_before_a_silent_operator_reports_is_not_submitted_again() {
    let play = Play::new(short_grace(), Job::quick()).await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Failed", exited(1, "Error")).await;
    play.ends("FAILED DRIVER_FAILED").await;
    assert_eq!(play.world.applications().get("job").await, None);
}

#[tokio::test]
async fn v24_a_job_that_finished_before_its_cancel_keeps_its_verdict() {
    let play = Play::running(World::setup().proxied(), Job::quick()).await;
    play.world.proxy().inject([Fault::Status(503).on("watch", "pods")]);
    play.world.until(&play.run, |run| run.stale).await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    assert_eq!(play.world.cancel(&play.run).await.run.unwrap().state, State::Stopping);
    play.world.proxy().heal();
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn v25_a_cancelled_driver_that_exits_0_is_cancelled() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless().simulate("stop-exit-code", "0")).await;
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn v25_a_submission_that_fails_after_the_cancel_changes_nothing() {
    let play = Play::new(World::setup(), Job::quick()).await;
    play.world.cancel(&play.run).await;
    play.report("FAILED", "failed to run spark-submit: Error: exceeded quota").await;
    play.ends("CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn v25_a_cancel_waits_for_the_late_driver_of_any_attempt() {
    for (state, retries) in [("FAILING", 3), ("FAILED", 1)] {
        let play = Play::running(World::setup(), Job::quick().retries(retries)).await;
        play.driver("Failed", exited(1, "Error")).await;
        play.shows("STARTING RESTARTING").await;
        play.world.pods().delete("job-driver").await;
        let report = json!({"state": state, "errorMessage": "driver pod not found"});
        let second = json!({"applicationState": report, "submissionID": "second", "executionAttempts": 2});
        play.world.applications().set_status("job", second).await;
        play.world.cancel(&play.run).await;
        play.world.until(&play.run, |run| says(run, "may be in flight")).await;
        play.create_driver(&[DRIVER]).await;
        let labels = json!({"sparkoperator.k8s.io/submission-id": "second"});
        play.world.pods().patch("job-driver", json!({"metadata": {"labels": labels}})).await;
        play.world.pods().until_deleting("job-driver").await;
        play.world.pods().force_delete("job-driver").await;
        play.ends("CANCELLED CANCEL_REQUESTED").await;
    }
}

#[tokio::test]
async fn v26_another_runs_success_counts_for_nothing() {
    let play = Play::new(short_grace(), Job::quick()).await;
    play.report("SUBMITTED", "").await;
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "job", "spark-role": "driver", "sparkgate.dev/run-id": "other"});
    let annotations = json!({"sandbox.sparkgate.dev/manual": "true", "sandbox.sparkgate.dev/stop-takes": "1h"});
    let metadata = json!({"name": "job-driver", "labels": labels, "annotations": annotations});
    play.world.pods().create(json!({"metadata": metadata, "spec": {"nodeName": "sandbox", "containers": [{"name": DRIVER, "image": "none"}]}})).await;
    play.world.pods().until_deleting("job-driver").await;
    play.driver("Succeeded", exited(0, "Completed")).await;
    play.world.pods().until_gone("job-driver").await;
    play.world.pass_deadline("job").await;
    assert_eq!(play.ends("FAILED START_TIMEOUT retryable").await.driver, None);
}

#[tokio::test]
async fn v26_nor_does_the_operators_report_of_it() {
    let play = Play::new(short_grace(), Job::quick()).await;
    // A blank application would be healed after the grace.
    play.report("SUBMITTED", "").await;
    play.world
        .plant_pod("job-driver", json!({"sparkoperator.k8s.io/app-name": "job", "spark-role": "driver"}), "1h")
        .await;
    play.world.pods().until_deleting("job-driver").await;
    play.report("COMPLETED", "").await;
    play.ends("FAILED DRIVER_NOT_FOUND retryable").await;
}
