//! The rows of `docs/concepts/verdicts.md` for a driver that was stopped, and took it so well that it exited 0.
//! The tests play the kubelet, so they can choose what arrives first. `tests/tests/node` has the real one.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use sparkgate::{Client, State};
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{DRIVER, Job, Play, Setup, World, eventually, exited, running, says, states, status};

const OVERFULL: &str = "Usage of EmptyDir volume \"scratch\" exceeds the limit \"1Mi\".";

/// A running driver with these fields in its container, and in its pod's spec.
async fn driver_with(setup: Setup, mut container: Value, mut spec: Value) -> Play {
    let play = Play::new(setup, Job::quick()).await;
    (container["name"], container["image"]) = (DRIVER.into(), "none".into());
    spec["containers"] = json!([container]);
    play.create_driver_with(spec).await;
    play.report("RUNNING", "").await;
    play.pod(phase("Running", "True"), &[(DRIVER, running())]).await;
    play.shows("RUNNING").await;
    play
}

async fn plain(setup: Setup) -> Play {
    driver_with(setup, json!({}), json!({})).await
}

async fn limited(setup: Setup) -> Play {
    driver_with(setup, json!({}), json!({"volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}]})).await
}

fn phase(phase: &str, has_sandbox: &str) -> Value {
    json!({"phase": phase, "conditions": [{"type": "PodReadyToStartContainers", "status": has_sandbox}]})
}

async fn exit_0(play: &Play) {
    play.pod(phase("Succeeded", "False"), &[(DRIVER, exited(0, "Completed"))]).await;
}

/// The Events all bear one time, since a failed probe explains only a stop that follows at once.
async fn send_at_once(play: &Play, events: &[(&str, &str)]) {
    let now = format!("{:.0}", jiff::Timestamp::now());
    for (reason, message) in events {
        let kind = if *reason == "Killing" { "Normal" } else { "Warning" };
        play.event_with(json!({"type": kind, "reason": reason, "message": message, "firstTimestamp": now})).await;
    }
}

/// The kubelet sends these Events and writes a plain success. The gateway's watch never brings the Events.
async fn quiet_stop(play: &Play, events: &[(&str, &str)]) {
    play.world.proxy().inject([Fault::Silence.on("watch", "events")]);
    send_at_once(play, events).await;
    exit_0(play).await;
}

fn proxied() -> Setup {
    World::setup().proxied()
}

#[tokio::test]
async fn v1_a_plain_success_waits_for_neither_events_nor_the_phase() {
    let play = plain(proxied().flags("--driver-grace 1h")).await;
    let lists = play.world.proxy().count("list", "events");
    play.pod(phase("Running", "True"), &[(DRIVER, exited(0, "Completed"))]).await;
    play.ends("SUCCEEDED").await;
    assert_eq!(play.world.proxy().count("list", "events"), lists);
}

#[tokio::test]
async fn v1_events_that_are_not_about_this_stop_fail_no_success() {
    let play = limited(World::setup()).await;
    let mut about =
        json!({"kind": "Pod", "namespace": play.world.namespace, "name": "job-driver", "uid": "predecessor"});
    about["fieldPath"] = format!("spec.containers{{{DRIVER}}}").into();
    play.event_with(json!({"reason": "Killing", "involvedObject": about})).await;
    about["uid"] = play.world.pods().get("job-driver").await.unwrap()["metadata"]["uid"].take();
    about["fieldPath"] = "spec.containers{sidecar}".into();
    play.event_with(json!({"reason": "Killing", "involvedObject": about})).await;
    play.event("Unhealthy", "Liveness probe failed: once").await;
    let after_the_exit = format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
    play.event_with(json!({"reason": "Evicted", "message": OVERFULL, "firstTimestamp": after_the_exit})).await;
    exit_0(&play).await;
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn v16_an_end_and_a_deletion_that_are_seen_at_once_are_told_apart_by_the_events() {
    for (was_stopped, verdict) in [(false, "SUCCEEDED"), (true, "FAILED DRIVER_LOST retryable")] {
        let mut play = plain(World::setup()).await;
        play.world.gateway.stop().await;
        play.world.pods().patch("job-driver", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
        if was_stopped {
            play.world.pods().delete("job-driver").await;
            play.event("Killing", "Stopping container").await;
        }
        exit_0(&play).await;
        play.world.pods().delete("job-driver").await;
        play.world.gateway.resume().await;
        play.ends(verdict).await;
    }
}

#[tokio::test]
async fn v16_a_disruption_long_after_the_end_fails_no_success_that_is_seen_with_it() {
    let long_ago = (jiff::Timestamp::now() - jiff::SignedDuration::from_mins(5)).strftime("%FT%TZ").to_string();
    let end = json!({"terminated": {"exitCode": 0, "startedAt": long_ago, "finishedAt": long_ago}});
    let spared = json!([{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]);
    for (status, sidecar, is_drained) in [
        (json!({"phase": "Failed", "reason": "DeadlineExceeded"}), exited(143, ""), false),
        (json!({"phase": "Running", "conditions": spared}), running(), false),
        (json!({"phase": "Running"}), running(), true),
    ] {
        let mut play = Play::new(World::setup(), Job::quick()).await;
        play.create_driver(&[DRIVER, "agent"]).await;
        play.report("RUNNING", "").await;
        play.world.gateway.stop().await;
        play.pod(status, &[(DRIVER, end.clone()), ("agent", sidecar)]).await;
        if is_drained {
            let pods = kube::Api::<Pod>::namespaced(play.world.kube.clone(), &play.world.namespace);
            pods.evict("job-driver", &Default::default()).await.unwrap();
        }
        play.world.gateway.resume().await;
        play.ends("SUCCEEDED").await;
    }
}

#[tokio::test]
async fn v17_a_stop_is_found_whatever_the_drivers_container_is_called() {
    let mut play = Play::new(
        World::setup().flags("--driver-grace 1s"),
        Job::quick().pod(json!({"containers": [{"name": "main"}]})),
    )
    .await;
    play.create_driver(&["main"]).await;
    play.report("RUNNING", "").await;
    play.pod(json!({"phase": "Running"}), &[("main", running())]).await;
    play.shows("RUNNING").await;
    play.world.gateway.stop().await;
    let uid = play.world.pods().get("job-driver").await.unwrap()["metadata"]["uid"].take();
    let about = json!({"kind": "Pod", "namespace": play.world.namespace, "name": "job-driver", "uid": uid, "fieldPath": "spec.containers{main}"});
    play.event_with(json!({"reason": "Killing", "involvedObject": about})).await;
    play.world.pods().force_delete("job-driver").await;
    play.report("COMPLETED", "").await;
    play.world.gateway.resume().await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v17_the_operators_word_does_not_stand_against_the_kubelets() {
    let mut play = plain(World::setup().flags("--driver-grace 1s")).await;
    play.world.gateway.stop().await;
    play.event("Killing", "Stopping container").await;
    play.world.pods().force_delete("job-driver").await;
    play.report("COMPLETED", "").await;
    play.world.gateway.resume().await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v27_an_eviction_for_a_disk_limit_that_only_an_event_tells_of() {
    let limit = json!({"resources": {"limits": {"ephemeral-storage": "1Mi"}}});
    for play in [limited(proxied()).await, driver_with(proxied(), limit, json!({})).await] {
        quiet_stop(&play, &[("Evicted", OVERFULL), ("Killing", "Stopping container")]).await;
        assert!(says(&play.ends("FAILED DRIVER_EVICTED").await, OVERFULL));
    }
}

#[tokio::test]
async fn v27_events_that_cannot_be_read_are_not_absent() {
    let play = limited(proxied()).await;
    play.world.proxy().inject([Fault::Status(503).on("list watch", "events")]);
    exit_0(&play).await;
    assert_eq!(status(&play.world.until(&play.run, |run| run.stale || run.is_final).await), "RUNNING");
    play.world.proxy().heal();
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn v28_a_failed_probe() {
    for (kind, cause) in [("livenessProbe", "Liveness probe failed: no"), ("startupProbe", "Startup probe failed: no")]
    {
        let play = driver_with(proxied(), json!({kind: {"exec": {"command": ["false"]}}}), json!({})).await;
        quiet_stop(&play, &[("Unhealthy", cause), ("Killing", "Stopping container")]).await;
        assert!(says(&play.ends("FAILED DRIVER_FAILED").await, cause));
    }
}

#[tokio::test]
async fn v28_a_probe_that_failed_at_the_start_does_not_hide_the_one_that_stopped_it() {
    let play = driver_with(World::setup(), json!({"livenessProbe": {"exec": {"command": ["x"]}}}), json!({})).await;
    let early = json!({"name": "a-first", "namespace": play.world.namespace});
    let message = "Startup probe failed: refused";
    play.event_with(
        json!({"metadata": early, "reason": "Unhealthy", "message": message, "firstTimestamp": "2020-01-01T00:00:00Z"}),
    )
    .await;
    send_at_once(&play, &[("Unhealthy", "Liveness probe failed: hung"), ("Killing", "Stopping container")]).await;
    exit_0(&play).await;
    assert!(says(&play.ends("FAILED DRIVER_FAILED").await, "hung"));
}

#[tokio::test]
async fn v32_no_success_is_given_while_the_events_cannot_be_seen() {
    let play = plain(proxied()).await;
    play.world.proxy().inject([Fault::Status(503).on("list watch", "events")]);
    eventually("the watch to break", async || play.world.gateway.log().contains("/events").then_some(())).await;
    play.event("Killing", "Stopping container").await;
    exit_0(&play).await;
    play.world.until(&play.run, |run| run.stale).await;
    play.world.proxy().heal();
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v29_a_failed_start_hook() {
    let hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["false"]}}}});
    let play = driver_with(proxied(), hook, json!({})).await;
    quiet_stop(&play, &[("FailedPostStartHook", "PostStartHook failed"), ("Killing", "FailedPostStartHook")]).await;
    play.ends("FAILED DRIVER_FAILED").await;
}

#[tokio::test]
async fn v30_a_sandbox_that_has_died() {
    let play = plain(proxied()).await;
    play.pod(phase("Running", "False"), &[(DRIVER, running())]).await;
    quiet_stop(&play, &[("Killing", "Stopping container")]).await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v31_an_edited_image() {
    let play = plain(proxied()).await;
    let containers = json!([{"name": DRIVER, "image": "other"}]);
    let patch = kube::api::Patch::Strategic(json!({"spec": {"containers": containers}}));
    play.world.pods().0.patch("job-driver", &Default::default(), &patch).await.unwrap();
    quiet_stop(&play, &[("Killing", "Container definition changed, will be restarted")]).await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v32_a_cgroup_that_is_gone_and_any_other_stop_that_the_kubelet_announces() {
    let mut play = plain(World::setup()).await;
    play.world.gateway.stop().await;
    play.event("Killing", "Stopping container").await;
    exit_0(&play).await;
    play.world.gateway.resume().await;
    play.ends("FAILED DRIVER_LOST retryable").await;
}

/// The kubelet publishes the exit, and only when the gateway has had time to judge it, the cause.
async fn with_late_cause(code: i32, mut cause: Value) -> sparkgate::Run {
    let play = plain(World::setup().flags("--driver-grace 1h")).await;
    let end = [(DRIVER, exited(code, ""))];
    play.pod(phase("Running", "False"), &end).await;
    // The gateway takes pods in order, so it has the exit once it has this one.
    let later = play.world.submit("later", &Job::quick()).await;
    play.world.until_status(&later, "STARTING WAITING_FOR_OPERATOR").await;
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "later", "spark-role": "driver", "sparkgate.dev/run-id": later.run_id});
    play.world.plant_pod("later-driver", labels, "0s").await;
    play.world.running(&later).await;
    cause.as_object_mut().unwrap().entry("phase").or_insert("Failed".into());
    play.pod(cause, &end).await;
    play.ends("FAILED DRIVER_EVICTED retryable").await
}

fn marked(phase: &str, message: &str) -> Value {
    let mark =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", "message": message});
    json!({"phase": phase, "conditions": [mark]})
}

#[tokio::test]
async fn v33_an_eviction_under_pressure_that_is_published_after_the_exit() {
    let message = "The node was low on resource: memory.";
    assert!(says(&with_late_cause(0, marked("Succeeded", message)).await, message));
    assert!(says(&with_late_cause(143, json!({"reason": "Evicted", "message": message})).await, message));
}

#[tokio::test]
async fn v34_a_preemption_for_a_critical_pod() {
    with_late_cause(0, marked("Succeeded", "Pod was preempted by Kubelet to accommodate a critical pod.")).await;
}

#[tokio::test]
async fn v35_a_shutdown_of_the_node() {
    with_late_cause(
        0,
        json!({"reason": "Terminated", "message": "Pod was terminated in response to imminent node shutdown."}),
    )
    .await;
}

#[tokio::test]
async fn v36_a_restarted_kubelet_that_no_longer_admits_the_pod() {
    let play = plain(proxied()).await;
    play.pod(json!({"conditions": []}), &[]).await;
    quiet_stop(&play, &[("Killing", "Stopping container")]).await;
    let run = play.ends("FAILED DRIVER_LOST retryable").await;
    assert_eq!(states(&run).iter().filter(|state| **state == State::Starting).count(), 1);
}

#[tokio::test]
async fn v1_an_exit_whose_phase_never_comes_stands_after_the_grace() {
    let play = plain(World::setup().flags("--driver-grace 1s")).await;
    play.pod(phase("Running", "False"), &[(DRIVER, exited(0, "Completed"))]).await;
    play.ends("SUCCEEDED").await;
}

/// The leader's watch on pods breaks so that it will have to list them again.
async fn blind_the_leader(play: &Play) {
    play.world.proxy().inject([Fault::Status(410).on("watch", "pods"), Fault::Status(503).on("list", "pods")]);
    play.world.until(&play.run, |run| run.stale).await;
}

#[tokio::test]
async fn v37_a_deletion_that_only_a_follower_sees() {
    let play = plain(proxied().flags("--driver-grace 1s")).await;
    let (_follower, _its_proxy) = play.world.follower().await;
    blind_the_leader(&play).await;
    play.world.pods().delete("job-driver").await;
    exit_0(&play).await;
    play.report("COMPLETED", "").await;
    play.world.pods().until_gone("job-driver").await;
    play.world.slots().until("job", |slot| slot["spec"]["runs"][0]["lastDriver"]["outcome"].is_object()).await;
    play.world.proxy().heal();
    play.ends("FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn v37_a_blind_leader_gives_way_to_a_replica_that_sees() {
    let mut play = plain(proxied().flags("--lease-duration 4s")).await;
    let replica = play.world.replica().await;
    blind_the_leader(&play).await;
    eventually("the other replica to lead", async || replica.leads().then_some(())).await;
    play.world.client = Client::new(&replica.url).unwrap();
    exit_0(&play).await;
    play.ends("SUCCEEDED").await;
}
