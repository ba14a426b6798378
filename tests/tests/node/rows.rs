//! The rows of `docs/concepts/verdicts.md` that a node has a part in, each on both nodes.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use sparkgate::{Run, State};
use sparkgate_sandbox::stand_in::{NODE, SIMULATED_IMAGE, Type};
use sparkgate_tests::{Job, World, says};

use crate::both::on_both_nodes;

async fn ends(world: &World, job: &Job, verdict: &str) -> Run {
    world.ends(&world.submit("job", job).await, verdict).await
}

/// The job gets this verdict, with these words in its message, on both nodes.
async fn row(job: Job, verdict: &str, words: &str) {
    on_both_nodes(async |world| {
        let run = ends(world, &job, verdict).await;
        assert!(words.is_empty() || says(&run, words), "{run:#?}");
    })
    .await;
}

fn helper(name: &str, command: &[&str]) -> Value {
    json!({"name": name, "image": SIMULATED_IMAGE, "command": command})
}

fn native_sidecar() -> Value {
    let mut sidecar = helper("agent", &["sleep", "inf"]);
    sidecar["restartPolicy"] = "Always".into();
    sidecar
}

fn with_folder(job: Job, size: &str) -> Job {
    job.simulate("fills", "/scratch").pod(json!({
        "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": size}}],
        "containers": [{"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}],
    }))
}

fn probe(command: &str) -> Value {
    json!({"exec": {"command": [command]}, "initialDelaySeconds": 1, "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 30})
}

#[tokio::test]
async fn v1_a_success() {
    row(Job::quick(), "SUCCEEDED", "").await;
}

#[tokio::test]
async fn v1_a_success_within_its_limits_and_probes() {
    row(with_folder(Job::quick().simulate("runs-for", "3s"), "1Gi"), "SUCCEEDED", "").await;
    let probed = json!({"containers": [{"startupProbe": probe("true")}]});
    row(Job::quick().simulate("runs-for", "5s").pod(probed), "SUCCEEDED", "").await;
}

#[tokio::test]
async fn v2_a_sidecar_that_runs_on() {
    row(Job::quick().pod(json!({"containers": [{}, helper("agent", &["sleep", "inf"])]})), "SUCCEEDED", "").await;
}

#[tokio::test]
async fn v2_a_native_sidecar_that_the_kubelet_stops_afterwards() {
    let spec = json!({"initContainers": [native_sidecar()], "terminationGracePeriodSeconds": 1});
    row(Job::quick().pod(spec), "SUCCEEDED", "").await;
}

#[tokio::test]
async fn v4_a_success_that_the_operator_always_repeats() {
    on_both_nodes(async |world| {
        let job = Job::quick().always().simulate("runs-for", "5s");
        let run = world.submit("job", &job).await;
        world.until_status(&run, "STARTING RESTARTING").await;
        world.until(&run, |run| run.attempt >= Some(2) && run.state == State::Running).await;
        world.cancel(&run).await;
        world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    })
    .await;
}

#[tokio::test]
async fn v5_a_failure() {
    row(Job::quick().failing(), "FAILED DRIVER_FAILED", "exited with code 101").await;
}

#[tokio::test]
async fn v7_a_failed_init_container_behind_a_native_sidecar() {
    let spec =
        json!({"initContainers": [native_sidecar(), helper("fetch", &["false"])], "terminationGracePeriodSeconds": 1});
    row(Job::quick().pod(spec), "FAILED DRIVER_FAILED", "init container fetch").await;
}

#[tokio::test]
async fn v8_an_eviction_through_the_api() {
    on_both_nodes(async |world| {
        let run = world.run("job", &Job::quick().polite()).await;
        let pods = kube::Api::<Pod>::namespaced(world.kube.clone(), &world.namespace);
        pods.evict("job-driver", &Default::default()).await.unwrap();
        world.ends(&run, "FAILED DRIVER_EVICTED retryable").await;
    })
    .await;
}

#[tokio::test]
async fn v8_a_node_that_refuses_the_driver() {
    let spec = json!({"nodeName": NODE, "containers": [{"resources": {"requests": {"cpu": "5000"}}}]});
    row(Job::quick().pod(spec), "FAILED DRIVER_EVICTED retryable", "OutOfcpu").await;
}

#[tokio::test]
async fn v9_a_driver_that_overfills_a_folder() {
    row(with_folder(Job::quick().endless(), "1Mi"), "FAILED DRIVER_EVICTED", "EmptyDir").await;
}

#[tokio::test]
async fn v10_a_polite_driver_past_its_deadline() {
    on_both_nodes(async |world| {
        // A deadline in the manifest could pass before the driver has started.
        let run = world.run("job", &Job::quick().polite()).await;
        world.pods().patch("job-driver", json!({"spec": {"activeDeadlineSeconds": 2}})).await;
        assert!(says(&world.ends(&run, "FAILED DRIVER_FAILED").await, "DeadlineExceeded"));
    })
    .await;
}

#[tokio::test]
async fn v11_a_polite_driver_that_is_deleted() {
    on_both_nodes(async |world| {
        let run = world.run("job", &Job::quick().polite()).await;
        world.pods().delete("job-driver").await;
        world.ends(&run, "FAILED DRIVER_LOST retryable").await;
    })
    .await;
}

#[tokio::test]
async fn v13_a_driver_that_ignores_sigterm_is_killed_after_its_grace() {
    on_both_nodes(async |world| {
        let job =
            Job::quick().polite().simulate("ignores-sigterm", "true").pod(json!({"terminationGracePeriodSeconds": 4}));
        let run = world.run("job", &job).await;
        world.pods().delete("job-driver").await;
        let run = world.ends(&run, "FAILED DRIVER_LOST retryable").await;
        let mut while_running = run.history.iter().filter(|step| step.state == State::Running);
        assert!(while_running.any(|step| step.reason.as_deref() == Some("DRIVER_TERMINATING")), "{run:#?}");
        assert_eq!(run.driver.unwrap().exit_code, Some(137));
    })
    .await;
}

#[tokio::test]
async fn v14_a_failure_that_the_operator_retries() {
    on_both_nodes(async |world| {
        let job = Job::quick().retries(1).simulate("exit-codes", "1,0");
        assert_eq!(ends(world, &job, "SUCCEEDED").await.attempt, Some(2));
    })
    .await;
}

#[tokio::test]
async fn v16_a_driver_that_is_deleted_after_its_end() {
    on_both_nodes(async |world| {
        let run = world.submit("job", &Job::quick()).await;
        world.pods().until("job-driver", |pod| pod["status"]["phase"] == "Succeeded").await;
        world.pods().delete("job-driver").await;
        world.ends(&run, "SUCCEEDED").await;
    })
    .await;
}

#[tokio::test]
async fn v24_a_cancel_that_arrives_after_the_end() {
    on_both_nodes(async |world| {
        let run = world.submit("job", &Job::quick().failing()).await;
        world.slots().until("job", |slot| slot["spec"]["runs"][0]["lastDriver"]["outcome"].is_object()).await;
        world.cancel(&run).await;
        world.ends(&run, "FAILED DRIVER_FAILED").await;
    })
    .await;
}

#[tokio::test]
async fn v25_a_polite_driver_that_is_cancelled() {
    on_both_nodes(async |world| {
        let run = world.run("job", &Job::quick().polite()).await;
        world.cancel(&run).await;
        world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    })
    .await;
}

#[tokio::test]
async fn v27_a_polite_driver_that_overfills_a_folder() {
    row(with_folder(Job::quick().polite(), "1Mi"), "FAILED DRIVER_EVICTED", "EmptyDir").await;
}

#[tokio::test]
async fn v28_a_polite_driver_that_fails_a_probe() {
    for kind in ["livenessProbe", "startupProbe"] {
        let job = Job::quick().polite().pod(json!({"containers": [{kind: probe("false")}]}));
        row(job, "FAILED DRIVER_FAILED", "probe failed").await;
    }
}

#[tokio::test]
async fn v29_a_polite_driver_whose_start_hook_fails() {
    let hook = json!({"postStart": {"exec": {"command": ["false"]}}});
    row(Job::quick().polite().pod(json!({"containers": [{"lifecycle": hook}]})), "FAILED DRIVER_FAILED", "Hook").await;
}

#[tokio::test]
async fn v38_a_driver_that_would_run_as_root_against_its_own_rule() {
    let job = Job::quick().pod(json!({"securityContext": {"runAsNonRoot": true, "runAsUser": 0}}));
    row(job, "FAILED CONTAINER_CONFIG", "non-root").await;
}

#[tokio::test]
async fn a_gated_driver_is_queued_until_the_gate_is_lifted() {
    on_both_nodes(async |world| {
        let run =
            world.submit("job", &Job::quick().pod(json!({"schedulingGates": [{"name": "example.com/turn"}]}))).await;
        assert!(says(&world.until_status(&run, "QUEUED SCHEDULING_GATED").await, "example.com/turn"));
        world.pods().patch("job-driver", json!({"spec": {"schedulingGates": null}})).await;
        world.ends(&run, "SUCCEEDED").await;
    })
    .await;
}

#[tokio::test]
async fn an_image_name_that_cannot_be_parsed_fails_at_once() {
    row(Job::quick().pod(json!({"containers": [{"image": "Spark::4"}]})), "FAILED IMAGE_PULL", "Spark::4").await;
}

#[tokio::test]
async fn a_missing_secret_is_shown_until_it_comes() {
    on_both_nodes(async |world| {
        let job = Job::quick().pod(json!({
            "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
            "containers": [{"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]}],
        }));
        let run = world.submit("job", &job).await;
        assert!(says(&world.until_status(&run, "STARTING VOLUME_MOUNT").await, "secret \"keys\" not found"));
        world.objects(Type("v1", "Secret")).create(json!({"metadata": {"name": "keys"}})).await;
        world.ends(&run, "SUCCEEDED").await;
    })
    .await;
}
