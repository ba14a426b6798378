//! Kubeflow's real operator and its webhook. Nothing here is simulated.

use serde_json::json;
use sparkgate::{ApplyScheduleParams, CancelParams, ErrorReason, Schedule, State};
use sparkgate_sandbox::stand_in::{KUBEFLOW_SCHEDULE, Type};
use sparkgate_tests::{Job, Real, World, eventually, refusal, says};

use crate::jobs::{
    ENDLESS, SHORT, evict_while_it_runs, only_the_gateway_keeps_it_out, pi, replace_while_it_runs, run_batch, scripted,
};

async fn start() -> World {
    World::setup().real(Real::Kubeflow).start().await
}

/// Its driver takes 20 s to stop, as one with work to finish does. Only the webhook can put that hook on the pod.
fn slow_to_stop(job: Job) -> Job {
    job.set("/spec/driver/lifecycle", json!({"preStop": {"exec": {"command": ["sleep", "20"]}}}))
}

#[tokio::test]
async fn replace_works_where_delete_then_create_fails() {
    let world = start().await;
    let (old, new) = (slow_to_stop(pi(ENDLESS)), pi(SHORT));
    replace_while_it_runs(&world, &old, &new).await;

    let plain = world.applications();
    plain.create(old.named("plain")).await;
    plain.until_state("plain", "RUNNING").await;
    plain.delete("plain").await;
    plain.create(new.named("plain")).await;
    let failed = plain.until_state("plain", "FAILED").await;
    assert!(
        failed["status"]["applicationState"]["errorMessage"].as_str().unwrap().contains("already exist"),
        "{failed}"
    );
}

#[tokio::test]
async fn a_corrected_template_reaches_a_schedule_that_its_always_child_blocks() {
    let world = start().await;
    let schedule = world.client.schedule(&world.namespace, "nightly");
    let apply = async |key: &str, job: Job| {
        schedule.apply(key, job.always().every("5s", "Forbid").text(), &ApplyScheduleParams::default()).await.unwrap()
    };
    let until = async |condition: fn(&Schedule) -> bool| {
        eventually("the schedule", async || Some(schedule.get().await.unwrap()).filter(condition)).await
    };
    apply("broken", pi(SHORT).set("/spec/mainApplicationFile", "local:///none.py")).await;
    let old = until(|schedule| schedule.blocked_by.is_some()).await.blocked_by.unwrap();
    world.applications().until(&old, |child| child["status"]["executionAttempts"].as_i64() >= Some(2)).await;
    let parent = world.objects(KUBEFLOW_SCHEDULE).get("nightly").await.unwrap();
    assert_eq!(parent["status"]["lastRunName"], old, "the operator has skipped every run since");

    apply("corrected", pi(ENDLESS)).await;
    let rolled =
        until(|it| matches!(&it.children[..], [child] if !child.outdated && child.state == State::Running)).await;
    assert_ne!(rolled.children[0].name, old);
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_forced_cancel_removes_the_pods_while_the_webhook_is_down() {
    let mut world = start().await;
    let job = slow_to_stop(scripted(pi(SHORT), "sleep inf"))
        .set("/spec/driver/lifecycle/preStop/exec/command", json!(["sleep", "inf"]));
    let run = world.run("job", &job.set("/spec/driver/terminationGracePeriodSeconds", 3600)).await;
    world.applications().until_state("job", "RUNNING").await;
    drop(world.operators.pop());
    let params = CancelParams { run_id: Some(run.run_id.clone()), force: true, ..Default::default() };
    world.app("job").cancel(&params).await.unwrap();
    world.pods().until_gone("job-driver").await;
    world.until(&run, |run| says(run, "failed calling webhook")).await;
}

#[tokio::test]
async fn the_quota_webhook_is_treated_as_any_full_quota() {
    let world = start().await;
    let quotas = world.objects(Type("v1", "ResourceQuota"));
    // The webhook goes by `cores`, so it counts two for this job, on top of what pods really request.
    quotas.create(json!({"metadata": {"name": "team"}, "spec": {"hard": {"requests.cpu": "2050m"}}})).await;
    let job = scripted(pi(SHORT), "sleep inf");
    let old = world.run("job", &job).await;
    quotas.until("team", |quota| quota["status"]["used"]["requests.cpu"] == "100m").await;
    let denial = async || world.try_replace("probe", "key", &job.clone().set("/spec/driver/cores", 4)).await;
    assert_eq!(refusal(denial().await).reason, ErrorReason::Rejected);

    // The webhook learns of the use a moment after we do.
    let is_denied = async || {
        let manifest = serde_json::from_value(job.named("probe")).unwrap();
        world
            .applications()
            .0
            .create(&kube::api::PostParams { dry_run: true, ..Default::default() }, &manifest)
            .await
            .err()
    };
    assert!(eventually("a denial", is_denied).await.to_string().contains("failed to validate resource quota"));
    let other = world.submit("other", &job).await;
    assert!(says(&world.until_status(&other, "PENDING CREATE_RETRYING").await, "resource quota"));
    world.cancel(&other).await;

    let new = world.replace("job", &job).await;
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
    world.running(&new).await;
}

#[tokio::test]
async fn a_quantity_that_would_blind_the_operator_never_reaches_it() {
    let mut world = start().await;
    // Without its optional webhook, nothing else stands in the way.
    drop(world.operators.pop());
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let configurations = world.global(Type("admissionregistration.k8s.io/v1", kind));
        for own in configurations.list().await.iter().filter(|it| it.to_string().contains(&world.namespace)) {
            configurations.delete(own["metadata"]["name"].as_str().unwrap()).await;
        }
    }
    let typo = pi(SHORT).pod(json!({"containers": [{"resources": {"limits": {"ephemeral-storage": "4GB"}}}]}));
    only_the_gateway_keeps_it_out(&world, &typo, &scripted(pi(SHORT), "true"), "quantities must match").await;
}

#[tokio::test]
async fn a_job_whose_driver_is_evicted_finishes_on_its_second_attempt() {
    evict_while_it_runs(&start().await, &pi(SHORT)).await;
}

#[tokio::test]
async fn a_livy_batch_gets_its_own_sizes_and_the_rest_from_a_profile() {
    run_batch(&World::setup().real(Real::Kubeflow).flags("--livy").start().await).await;
}
