//! Guarantee 4: every wait names its cause, and ends at the deadline.

use serde_json::json;
use sparkgate::State;
use sparkgate_sandbox::stand_in::{Kubeflow, Scope, Type};
use sparkgate_tests::{DRIVER, Job, Operator, Play, World, exited, running, says, status, waiting};

#[tokio::test]
async fn with_no_operator_the_status_says_so_and_nothing_starts_after_the_deadline() {
    let world = World::setup().operator(Operator::None).flags("--driver-grace 1s").start().await;
    let run = world.submit("job", &Job::quick()).await;
    assert!(says(
        &world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await,
        &format!("watches the namespace {}", world.namespace)
    ));
    world.pass_deadline("job").await;
    world.ends(&world.submit_within("brief", &Job::quick(), 1).await, "FAILED START_TIMEOUT retryable").await;
    let ended = world.ends(&run, "FAILED START_TIMEOUT retryable").await;
    assert!(says(&ended, "operator") && ended.history.iter().any(|step| step.state == State::Stopping));

    let operator = Kubeflow::V2.run(Scope::new(&world.kube, Some(&world.namespace)));
    let later = async { world.ends(&world.submit("later", &Job::quick()).await, "SUCCEEDED").await };
    tokio::select! { _ = later => {}, () = operator => unreachable!() }
    assert_eq!(world.witness.drivers(&run.run_id).await, 0);
}

#[tokio::test]
async fn the_schedulers_reason_is_in_the_status() {
    let world = World::start().await;
    for (name, cause, verdict) in [
        ("claim", "persistentvolumeclaim \"data\" not found", "FAILED START_TIMEOUT"),
        ("full", "0/3 nodes are available: 3 Insufficient cpu", "FAILED START_TIMEOUT retryable"),
    ] {
        let run = world.submit(name, &Job::quick().simulate("unschedulable", cause)).await;
        assert!(says(&world.until_status(&run, "STARTING UNSCHEDULABLE").await, cause));
        world.pass_deadline(name).await;
        let ended = world.ends(&run, verdict).await;
        assert!(
            says(&ended, cause) && ended.history.iter().any(|step| step.reason.as_deref() == Some("UNSCHEDULABLE"))
        );
        assert_eq!(world.witness.pods(&run.run_id).await, 0);
    }
}

#[tokio::test]
async fn a_driver_that_cannot_start_names_the_image_the_secret_or_the_volume() {
    let play = Play::new(World::setup(), Job::quick()).await;
    play.report("SUBMITTED", "").await;
    play.shows("STARTING WAITING_FOR_DRIVER").await;
    play.create_driver(&[DRIVER]).await;

    play.driver("Pending", waiting("ContainerCreating", "")).await;
    let uid = play.world.pods().get("job-driver").await.unwrap()["metadata"]["uid"].take();
    let pod = json!({"kind": "Pod", "namespace": play.world.namespace, "name": "job-driver", "uid": uid});
    let cause = "MountVolume.SetUp failed for volume \"keys\" : secret \"keys\" not found";
    let event = json!({"metadata": {"name": "mount"}, "involvedObject": pod, "type": "Warning", "reason": "FailedMount", "message": cause});
    play.world.objects(Type("v1", "Event")).create(event).await;
    assert!(says(&play.shows("STARTING VOLUME_MOUNT").await, cause));

    play.driver("Pending", waiting("ImagePullBackOff", "Back-off pulling image")).await;
    assert!(says(&play.shows("STARTING IMAGE_PULL").await, "spark:4"));
    play.driver("Pending", waiting("CreateContainerConfigError", "secret \"db\" not found")).await;
    assert!(says(&play.shows("STARTING CONTAINER_CONFIG").await, "secret \"db\" not found"));
    play.driver("Running", running()).await;
    assert_eq!(play.shows("RUNNING").await.message, None);
}

#[tokio::test]
async fn a_missing_image_is_not_retryable_though_its_cause_shows_only_between_back_offs() {
    let play = Play::new(World::setup(), Job::quick()).await;
    play.create_driver(&[DRIVER]).await;
    play.report("SUBMITTED", "").await;
    play.driver("Pending", waiting("ErrImagePull", "failed to resolve spark:4: not found")).await;
    play.shows("STARTING IMAGE_PULL").await;
    play.driver("Pending", waiting("ImagePullBackOff", "Back-off pulling image \"spark:4\"")).await;
    play.world.pass_deadline("job").await;
    play.world.pods().until_deleting("job-driver").await;
    play.world.pods().force_delete("job-driver").await;
    assert!(says(&play.ends("FAILED START_TIMEOUT").await, "not found"));
}

/// A first driver that fails, and an operator that then does not submit again by the deadline.
async fn stuck_in_pending_rerun(job: Job) -> Play {
    let play = Play::new(World::setup().flags("--driver-grace 1s"), job).await;
    play.create_driver(&[DRIVER]).await;
    play.report("RUNNING", "").await;
    play.driver("Running", running()).await;
    play.shows("RUNNING").await;
    play.driver("Failed", exited(1, "Error")).await;
    play.shows("STARTING RESTARTING").await;
    play.world.pods().delete("job-driver").await;
    play.report("PENDING_RERUN", "").await;
    let history = play.has_heard("PENDING_RERUN").await.history;
    let restarted = history.iter().find(|step| step.reason.as_deref() == Some("RESTARTING")).unwrap().time;
    let deadline = play.world.slots().get("job").await.unwrap()["spec"]["runs"][0]["startBy"].take();
    let allowed = serde_json::from_value::<jiff::Timestamp>(deadline).unwrap().duration_since(restarted);
    assert_eq!(allowed.as_secs(), 15 * 60 + 1, "the attempt gets the whole timeout, after the operator's own delay");
    play.world.pass_deadline("job").await;
    play
}

#[tokio::test]
async fn the_deadline_applies_to_each_attempt() {
    stuck_in_pending_rerun(Job::quick().retries(3)).await.ends("FAILED START_TIMEOUT retryable").await;
}

#[tokio::test]
async fn an_always_application_that_has_run_is_stalled_and_never_stopped() {
    let play = stuck_in_pending_rerun(Job::quick().always()).await;
    play.shows("STARTING STALLED").await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Running", running()).await;
    assert_eq!(play.shows("RUNNING").await.attempt, Some(2));
}

#[tokio::test]
async fn an_always_application_that_never_ran_is_stopped() {
    let play = Play::new(World::setup().flags("--driver-grace 1s"), Job::quick().always()).await;
    play.report("SUBMISSION_FAILED", "failed to run spark-submit: Error: no such file").await;
    play.shows("STARTING RESTARTING").await;
    play.world.pass_deadline("job").await;
    assert!(says(&play.ends("FAILED START_TIMEOUT retryable").await, "no such file"));
}

#[tokio::test]
async fn a_run_behind_a_pod_that_will_not_go_times_out_while_its_predecessor_goes_on_stopping() {
    let world = World::start().await;
    let old = world.run("job", &Job::quick().endless().simulate("stop-takes", "1h")).await;
    world.cancel(&old).await;
    world.until(&old, |run| says(run, "job-driver")).await;
    let new = world.submit("job", &Job::quick()).await;
    world.until(&new, |run| says(run, "job-driver")).await;
    world.pass_deadline("job").await;
    assert!(says(&world.ends(&new, "FAILED START_TIMEOUT retryable").await, "job-driver"));
    assert_eq!(status(&world.now(&old).await), "STOPPING CANCEL_REQUESTED");
}

#[tokio::test]
async fn a_success_waits_until_the_operator_has_reported_its_submission() {
    let play = Play::new(World::setup().flags("--driver-grace 1h"), Job::quick()).await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Succeeded", exited(0, "")).await;
    play.world.until(&play.run, |run| says(run, "waiting for the operator to report its submission")).await;
    play.report("SUBMITTED", "").await;
    play.ends("SUCCEEDED").await;
}

async fn submitted() -> Play {
    let play = Play::new(World::setup(), Job::quick()).await;
    play.report("SUBMITTED", "").await;
    play
}

#[tokio::test]
async fn v38_a_driver_that_can_never_start_fails_at_once() {
    for (reason, message, verdict) in [
        ("InvalidImageName", "Failed to apply default image tag \"A\": invalid reference format", "FAILED IMAGE_PULL"),
        (
            "CreateContainerConfigError",
            "container has runAsNonRoot and image will run as root",
            "FAILED CONTAINER_CONFIG",
        ),
    ] {
        let play = submitted().await;
        play.create_driver(&[DRIVER, "sidecar"]).await;
        let creating = waiting("ContainerCreating", "");
        play.pod(json!({}), &[(DRIVER, creating.clone()), ("sidecar", waiting(reason, message))]).await;
        play.world.until(&play.run, |run| says(run, "waits for its containers")).await;
        play.pod(json!({}), &[(DRIVER, waiting(reason, message)), ("sidecar", creating)]).await;
        play.world.pods().until_deleting("job-driver").await;
        play.world.pods().force_delete("job-driver").await;
        assert!(says(&play.ends(verdict).await, message));
    }
}

#[tokio::test]
async fn a_driver_in_a_schedulers_queue_is_queued_and_outlasts_its_deadline() {
    let held = |reason: &str, message: &str| json!([{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}]);
    for (scheduler, conditions) in [
        ("volcano", held("Unschedulable", "pod group is not ready, 1 Pending, 1 minAvailable")),
        ("yunikorn", json!([])),
        ("yunikorn", held("SchedulingSkipped", "request is waiting for cluster resources become available")),
    ] {
        let play = submitted().await;
        let labels = json!({"sparkoperator.k8s.io/app-name": "job", "spark-role": "driver", "sparkgate.dev/run-id": play.run.run_id});
        let spec = json!({"schedulerName": scheduler, "containers": [{"name": DRIVER, "image": "none"}]});
        let metadata =
            json!({"name": "job-driver", "labels": labels, "annotations": {"sandbox.sparkgate.dev/unschedulable": ""}});
        play.world.pods().create(json!({"metadata": metadata, "spec": spec})).await;
        play.world.pods().set_status("job-driver", json!({"conditions": conditions})).await;
        assert!(says(&play.shows("QUEUED WAITING_FOR_QUOTA").await, scheduler));
        let ago = |minutes| json!(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes));
        play.world.edit_record("job", |record| (record["queuedSince"], record["startBy"]) = (ago(60), ago(45))).await;
        let full = held("Unschedulable", "0/3 nodes are unavailable: 3 Insufficient cpu; 1 minAvailable");
        play.world.pods().set_status("job-driver", json!({"conditions": full})).await;
        play.shows("STARTING UNSCHEDULABLE").await;
    }
}

#[tokio::test]
async fn a_warning_that_no_longer_holds_is_not_shown() {
    let play = submitted().await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Pending", waiting("ContainerCreating", "")).await;
    play.event("FailedMount", "MountVolume.SetUp failed for volume \"keys\" : secret \"keys\" not found").await;
    play.shows("STARTING VOLUME_MOUNT").await;
    play.event("Pulling", "Pulling image").await;
    let run = play.shows("STARTING WAITING_FOR_DRIVER").await;
    let reasons: Vec<_> = run.history.iter().rev().take(2).map(|step| step.reason.as_deref().unwrap()).collect();
    assert_eq!(reasons, ["WAITING_FOR_DRIVER", "VOLUME_MOUNT"], "the history keeps each reason");
}

#[tokio::test]
async fn a_native_sidecar_that_has_started_is_not_what_the_driver_waits_for() {
    let play = submitted().await;
    let sidecar = json!([{"name": "agent", "image": "none", "restartPolicy": "Always"}]);
    play.create_driver_with(json!({"initContainers": sidecar, "containers": [{"name": DRIVER, "image": "none"}]}))
        .await;
    for (started, words) in [(false, "waits for its sidecar agent"), (true, "waits for its containers")] {
        let mut inits = Play::statuses(&[("agent", running())]);
        inits[0]["started"] = started.into();
        play.pod(json!({"initContainerStatuses": inits}), &[(DRIVER, waiting("PodInitializing", ""))]).await;
        play.world.until(&play.run, |run| says(run, words)).await;
    }
}
