//! Guarantees 7 and 8: nothing is hit but the target.

use serde_json::json;
use sparkgate::{CancelParams, ErrorReason, SubmitParams};
use sparkgate_sandbox::stand_in::Type;
use sparkgate_tests::{Job, Operator, World, eventually, refusal, says, status};

#[tokio::test]
async fn a_late_or_repeated_cancel_spares_the_successor() {
    let world = World::start().await;
    let job = Job::quick().endless();
    let old = world.run("job", &job).await;
    let new = world.running(&world.replace("job", &job).await).await;
    let driver = world.pods().get("job-driver").await;
    for target in [format!("runId={}", old.run_id), format!("idempotencyKey={}&force=true", old.idempotency_key)] {
        let answer: sparkgate::RunResult =
            world.request("POST", &format!("job/cancel?{target}")).send().await.unwrap().json().await.unwrap();
        assert_eq!(status(&answer.run.unwrap()), "REPLACED REPLACE_REQUESTED");
    }
    world.slots().until("job", |slot| slot["spec"]["forced"].is_null()).await;
    assert_eq!(status(&world.now(&new).await), "RUNNING");
    assert_eq!(world.pods().get("job-driver").await, driver);
}

#[tokio::test]
async fn cancel_answers_202_until_nothing_is_left_and_its_first_cause_stands() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless().simulate("stop-takes", "1h")).await;
    let cancel = async |more: &str| {
        world.request("POST", &format!("job/cancel?runId={}{more}", run.run_id)).send().await.unwrap().status()
    };
    assert_eq!(cancel("&message=bad%20input").await, 202);
    let next = world.replace("job", &Job::quick()).await;
    world.pods().until_deleting("job-driver").await;
    assert_eq!(cancel("&message=other&force=true").await, 202);
    assert_eq!(world.ends(&run, "CANCELLED CANCEL_REQUESTED").await.message.unwrap(), "bad input");
    assert_eq!(cancel("").await, 200);
    world.ends(&next, "SUCCEEDED").await;
}

#[tokio::test]
async fn cancel_must_name_a_target_that_exists() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let unnamed = refusal(world.app("job").cancel(&CancelParams::default()).await);
    assert_eq!(unnamed.reason, ErrorReason::InvalidArgument);
    assert!(unnamed.detail.contains(&run.run_id));
    let unknown = CancelParams { run_id: Some("0123456789abcdef0123-01234567".into()), ..Default::default() };
    assert_eq!(refusal(world.app("job").cancel(&unknown).await).reason, ErrorReason::NotFound);
    assert_eq!(status(&world.now(&run).await), "RUNNING");
}

#[tokio::test]
async fn a_delayed_cancel_takes_effect_unless_a_higher_fence_arrives_first() {
    let world = World::start().await;
    let job = Job::quick().endless();
    let submit = async |name: &str, fence| {
        world
            .app(name)
            .submit("k", job.text(), &SubmitParams { fence: Some(fence), ..Default::default() })
            .await
            .unwrap()
            .run
            .unwrap()
    };
    let cancel = async |name: &str, fence, delay| {
        let params = CancelParams {
            idempotency_key: Some("k".into()),
            fence: Some(fence),
            delay_seconds: Some(delay),
            ..Default::default()
        };
        world.app(name).cancel(&params).await.unwrap()
    };
    let (retried, abandoned) = (submit("retried", 1).await, submit("abandoned", 1).await);
    world.running(&retried).await;
    assert!(cancel("retried", 1, 3600).await.run.unwrap().cancels_at.is_some());
    let taken_over = submit("retried", 2).await;
    assert_eq!((&taken_over.run_id, taken_over.cancels_at), (&retried.run_id, None));
    assert_eq!(cancel("retried", 1, 0).await.warnings.len(), 1);
    cancel("abandoned", 1, 1).await;
    world.ends(&abandoned, "CANCELLED CANCEL_REQUESTED").await;
    let now = world.now(&retried).await;
    assert_eq!((&*status(&now), now.cancels_at), ("RUNNING", None));
    assert_eq!(world.witness.drivers(&retried.run_id).await, 1);
}

/// Has the cluster's admission deny the namespace's applications whose image is `forbidden`.
async fn forbid_image(world: &World) {
    let cluster_wide = |kind| world.global(Type("admissionregistration.k8s.io/v1", kind));
    let rule = json!({"apiGroups": ["sparkoperator.k8s.io"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["sparkapplications"]});
    let check = json!({"expression": "object.spec.image != 'forbidden'", "message": "that image is not allowed", "reason": "Forbidden"});
    let (metadata, only_here) =
        (json!({"name": world.namespace}), json!({"matchLabels": {"kubernetes.io/metadata.name": world.namespace}}));
    let policy =
        json!({"matchConstraints": {"namespaceSelector": only_here, "resourceRules": [rule]}, "validations": [check]});
    cluster_wide("ValidatingAdmissionPolicy").create(json!({"metadata": metadata, "spec": policy})).await;
    let binding = json!({"policyName": world.namespace, "validationActions": ["Deny"]});
    cluster_wide("ValidatingAdmissionPolicyBinding").create(json!({"metadata": metadata, "spec": binding})).await;
    let (probe, dry) =
        (Job::quick().set("/spec/image", "forbidden").text(), SubmitParams { dry_run: true, ..Default::default() });
    eventually("the policy to apply", async || world.app("probe").submit("", probe.clone(), &dry).await.err()).await;
}

#[tokio::test]
async fn a_refused_replace_leaves_the_old_run_untouched_and_a_refused_submit_ends_rejected() {
    let world = World::start().await;
    forbid_image(&world).await;
    let old = world.run("job", &Job::quick().endless()).await;
    let driver = world.pods().get("job-driver").await;
    let forbidden = Job::quick().set("/spec/image", "forbidden");
    let problem = refusal(world.try_replace("job", "k", &forbidden).await);
    assert_eq!((problem.status, problem.reason), (422, ErrorReason::Rejected));
    assert!(problem.detail.contains("that image is not allowed"));
    assert_eq!(refusal(world.try_replace("job", "k", &Job::quick().set("/spec/type", "Cobol")).await).status, 400);
    assert_eq!((status(&world.now(&old).await), world.pods().get("job-driver").await), ("RUNNING".into(), driver));
    assert_eq!(world.app("job").runs(&Default::default()).await.unwrap().runs.len(), 1);

    let rejected = world.ends(&world.submit("other", &forbidden).await, "FAILED REJECTED").await;
    assert!(says(&rejected, "that image is not allowed"));
}

#[tokio::test]
async fn a_quota_that_the_predecessor_uses_does_not_refuse_a_replace() {
    let world = World::start().await;
    let old = world.run("job", &Job::quick().endless()).await;
    let (quotas, counted) =
        (world.objects(Type("v1", "ResourceQuota")), "count/sparkapplications.sparkoperator.k8s.io");
    quotas.create(json!({"metadata": {"name": "one"}, "spec": {"hard": {counted: "1"}}})).await;
    quotas.until("one", |quota| quota["status"]["used"][counted] == "1").await;
    let crowded = world.submit("other", &Job::quick()).await;
    assert!(says(&world.until_status(&crowded, "PENDING CREATE_RETRYING").await, "quota"));
    world.cancel(&crowded).await;
    world.ends(&crowded, "CANCELLED CANCEL_REQUESTED").await;
    world.ends(&world.replace("job", &Job::quick()).await, "SUCCEEDED").await;
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
}

#[tokio::test]
async fn a_pod_that_is_not_the_applications_is_never_deleted() {
    for operator in [Operator::Kubeflow1, Operator::Kubeflow2] {
        let world = World::setup().operator(operator).start().await;
        world.plant_pod("postgres-0", json!({"app": "postgres"}), "0s").await;
        world.run("neighbour", &Job::quick().endless()).await;
        for pod in ["postgres-0", "neighbour-driver"] {
            let before = world.pods().until(pod, |pod| pod["status"]["phase"] == "Running").await;
            let run = world.replace("job", &Job::quick().set("/spec/driver/podName", pod)).await;
            assert!(says(&world.until_status(&run, "PENDING DRIVER_NAME_TAKEN").await, pod));
            assert_eq!(world.applications().get("job").await, None);
            world
                .app("job")
                .cancel(&CancelParams { run_id: Some(run.run_id.clone()), force: true, ..Default::default() })
                .await
                .unwrap();
            world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
            assert_eq!(world.pods().get(pod).await, Some(before));
        }
        let run = world.submit("job", &Job::quick().set("/spec/driver/podName", "postgres-0")).await;
        world.until_status(&run, "PENDING DRIVER_NAME_TAKEN").await;
        world.pods().delete("postgres-0").await;
        world.ends(&run, "SUCCEEDED").await;
    }
}

#[tokio::test]
async fn an_application_is_not_deleted_while_its_operator_would_take_another_pod_with_it() {
    let world = World::setup().operator(Operator::Kubeflow1).start().await;
    world.ends(&world.submit("job", &Job::quick().set("/spec/driver/podName", "shared")).await, "SUCCEEDED").await;
    world.applications().until_state("job", "COMPLETED").await;
    world.pods().force_delete("shared").await;
    let stranger = world.plant_pod("shared", json!({}), "0s").await;
    let next = world.submit("job", &Job::quick()).await;
    world.until(&next, |run| says(run, "pod shared to go")).await;
    assert_eq!(world.pods().get("shared").await.unwrap()["metadata"]["uid"], stranger["metadata"]["uid"]);
    world.pods().delete("shared").await;
    world.ends(&next, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_write_to_the_application_that_keeps_failing_does_not_keep_its_pods_alive() {
    for (verbs, force) in [("patch", false), ("patch", true), ("patch delete", true)] {
        let play = sparkgate_tests::Play::running(World::setup().proxied(), Job::quick()).await;
        let world = &play.world;
        world.proxy().inject([sparkgate_sandbox::proxy::Fault::Status(500).on(verbs, "sparkapplications")]);
        let params = sparkgate::CancelParams { run_id: Some(play.run.run_id.clone()), force, ..Default::default() };
        world.app("job").cancel(&params).await.unwrap();
        if !force {
            world.pods().until_deleting("job-driver").await;
            world.pods().force_delete("job-driver").await;
        }
        world.pods().until_gone("job-driver").await;
        world.until(&play.run, |run| sparkgate_tests::says(run, "which the cluster does not allow")).await;
        world.proxy().heal();
        play.ends("CANCELLED CANCEL_REQUESTED").await;
    }
}
