//! What is particular to Apache's operator. `scenarios` has the main job.

use serde_json::json;
use sparkgate::{ErrorReason, State};
use sparkgate_sandbox::{
    control_plane::ControlPlane,
    crds,
    proxy::Fault,
    stand_in::{APACHE_CLUSTER, CONFIG_MAP, SERVICE, STATEFUL_SET, Type},
};
use sparkgate_tests::{DRIVER, Job, Operator, Play, Setup, World, eventually, exited, refusal, running, says, status};

fn setup() -> Setup {
    World::setup().operator(Operator::Apache)
}

#[tokio::test]
async fn the_outcome_is_found_behind_the_final_state_after_the_pods_are_gone() {
    let mut world = setup().flags("--driver-grace 1s").start().await;
    let jobs = [("good", Job::apache(), "SUCCEEDED"), ("bad", Job::apache().failing(), "FAILED DRIVER_FAILED")];
    let mut runs = Vec::new();
    for (name, job, verdict) in jobs {
        runs.push((world.run(name, &job.endless()).await, verdict));
    }
    world.gateway.stop().await;
    for ((run, _), (phase, code)) in runs.iter().zip([("Succeeded", 0), ("Failed", 1)]) {
        let status = json!({"phase": phase, "containerStatuses": Play::statuses(&[(DRIVER, exited(code, ""))])});
        world.pods().set_status(&format!("{}-0-driver", run.name), status).await;
        world
            .applications()
            .until(&run.name, |job| job["status"]["currentState"]["currentStateSummary"] == "ResourceReleased")
            .await;
        world.pods().until_gone(&format!("{}-0-driver", run.name)).await;
    }
    world.gateway.resume().await;
    for (run, verdict) in &runs {
        assert_eq!(world.ends(run, verdict).await.operator_state.unwrap(), "ResourceReleased");
    }
}

#[tokio::test]
async fn each_restart_has_a_driver_of_its_own_and_the_last_attempt_decides() {
    let world = setup().start().await;
    let retried = world.submit("retried", &Job::apache().retries(3).simulate("exit-codes", "1,0")).await;
    let bounded = world.submit("bounded", &Job::apache().restarts("Always", 2).simulate("exit-codes", "0,0,1")).await;
    let repeated = world.submit("repeated", &Job::apache().restarts("Always", 1)).await;
    assert_eq!(world.ends(&retried, "SUCCEEDED").await.driver.unwrap().pod_name, "retried-1-driver");
    assert_eq!(world.ends(&bounded, "FAILED DRIVER_FAILED").await.attempt, Some(3));
    assert_eq!(world.ends(&repeated, "SUCCEEDED").await.attempt, Some(2));
    assert_eq!(world.witness.all_drivers().await, 7);
}

#[tokio::test]
async fn a_cancel_during_the_restart_backoff_starts_no_further_driver() {
    let world = setup().start().await;
    let job = Job::apache()
        .failing()
        .retries(3)
        .set("/spec/applicationTolerations/restartConfig/restartBackoffMillis", 3_600_000);
    let run = world.submit("job", &job).await;
    world.until(&run, |run| run.operator_state.as_deref() == Some("ScheduledToRestart")).await;
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn a_driver_that_has_run_for_long_still_gets_its_grace() {
    let world = setup().start().await;
    let impatient = "/spec/applicationTolerations/applicationTimeoutConfig/forceTerminationGracePeriodMillis";
    let run = world.run("job", &Job::apache().endless().simulate("stop-takes", "1h").set(impatient, 0)).await;
    world.cancel(&run).await;
    world.applications().until_gone("job").await;
    assert_eq!(world.pods().until_deleting("job-0-driver").await["metadata"]["deletionGracePeriodSeconds"], 30);
    assert_eq!(world.until(&run, |run| says(run, "job-0-driver")).await.state, State::Stopping);
}

#[tokio::test]
async fn the_operators_own_finalizer_is_waited_for_and_never_stripped() {
    let world = World::setup().operator(Operator::None).with_everything().start().await;
    let run = world.submit("job", &Job::apache()).await;
    let (applications, theirs) = (
        world.objects(sparkgate_sandbox::stand_in::APACHE_APPLICATION),
        "sparkapplications.spark.apache.org/finalizer",
    );
    applications.until_present("job").await;
    applications.patch("job", json!({"metadata": {"finalizers": ["sparkgate.dev/verdict", theirs]}})).await;
    let next = world.replace("job", &Job::apache()).await;
    world.until(&run, |run| says(run, theirs)).await;
    assert_eq!(applications.get("job").await.unwrap()["metadata"]["finalizers"], json!([theirs]));
    applications.patch("job", json!({"metadata": {"finalizers": null}})).await;
    world.until_status(&next, "STARTING WAITING_FOR_OPERATOR").await;
}

#[tokio::test]
async fn the_ttl_is_the_gateways_and_the_run_id_cannot_be_overridden() {
    let world = setup().start().await;
    let mut job = Job::apache()
        .set("/spec/applicationTolerations", json!({"ttlAfterStopMillis": 0, "resourceRetainPolicy": "Always"}));
    job.0["spec"]["sparkConf"]["spark.kubernetes.driver.label.sparkgate.dev/run-id"] = "mine".into();
    let run =
        world.ends(&world.submit("job", &job.set("/apiVersion", "spark.apache.org/v1beta1")).await, "SUCCEEDED").await;
    assert_eq!(run.api_version.as_deref(), Some("spark.apache.org/v1beta1"));
    assert_eq!(
        world.pods().get("job-0-driver").await.unwrap()["metadata"]["labels"]["sparkgate.dev/run-id"],
        *run.run_id
    );
    assert_ne!(
        world.applications().get("job").await.unwrap()["spec"]["applicationTolerations"]["ttlAfterStopMillis"],
        0
    );
    let long_ago = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(2));
    world.edit_record("job", |record| record["run"]["finishedAt"] = long_ago.clone()).await;
    world.applications().until_gone("job").await;
}

#[tokio::test]
async fn what_the_gateway_could_not_follow_is_refused() {
    let world = setup().start().await;
    let elsewhere = json!({"spark.kubernetes.namespace": "other"});
    for (name, job, cause) in [
        ("job", Job::apache().set("/spec/deploymentMode", "ClientMode"), "ClientMode"),
        ("job", Job::cluster(&[]).set("/spec/sparkConf", elsewhere), "spark.kubernetes.namespace"),
        (&*"a".repeat(46), Job::cluster(&[]), "at most 45"),
    ] {
        let problem = refusal(world.try_submit(name, "k", &job).await);
        assert!(problem.reason == ErrorReason::InvalidManifest && problem.detail.contains(cause), "{problem}");
    }
}

#[tokio::test]
async fn one_name_passes_from_operator_to_operator_and_back() {
    let world = setup().start().await;
    // It comes first, so the gateway's watch has brought it by the time that the others are through.
    world.applications().create(Job::apache().endless().named("theirs")).await;
    let mut last = world.run("job", &Job::quick().endless()).await;
    for job in [Job::apache().endless(), Job::cluster(&[("stop-takes", "300ms")]), Job::quick().endless()] {
        assert_eq!(refusal(world.try_submit("job", "k", &job).await).reason, ErrorReason::NameInUse);
        let next = world.running(&world.replace("job", &job).await).await;
        assert_eq!((world.now(&last).await.state, world.witness.pods(&last.run_id).await), (State::Replaced, 0));
        last = next;
    }
    world.pods().until_present("theirs-0-driver").await;
    assert_eq!(refusal(world.try_submit("theirs", "k", &Job::quick()).await).reason, ErrorReason::NameInUse);
    world.ends(&world.replace("theirs", &Job::quick()).await, "SUCCEEDED").await;
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_cluster_can_have_apaches_operator_alone() {
    let plane = ControlPlane::start(&[crds::gateway().unwrap(), crds::apache().unwrap()].concat()).await.unwrap();
    let world = setup().on(&plane.access).start().await;
    assert_eq!(refusal(world.try_submit("job", "k", &Job::quick()).await).reason, ErrorReason::OperatorNotInstalled);
    world.ends(&world.submit("job", &Job::apache()).await, "SUCCEEDED").await;
    assert_eq!(world.client.schedules(&Default::default()).await.unwrap().schedules, []);
}

#[tokio::test]
async fn a_spark_cluster_runs_when_its_master_is_ready_and_outlives_that_pod() {
    let world = setup().start().await;
    let run = world.submit("job", &Job::cluster(&[("manual", "true"), ("stop-takes", "0s")])).await;
    let master = async |ready: &str| {
        world
            .pods()
            .until("job-master-0", |pod| {
                pod["spec"]["nodeName"].is_string() && pod["metadata"]["deletionTimestamp"].is_null()
            })
            .await;
        let conditions = [json!({"type": "Ready", "status": ready})];
        let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": Play::statuses(&[("master", running())])});
        world.pods().set_status("job-master-0", status).await;
    };
    master("False").await;
    let heard =
        world.until(&run, |run| run.operator_state.as_deref() == Some("RunningHealthy") && run.driver.is_some()).await;
    assert_eq!(heard.state, State::Starting);
    master("True").await;
    world.running(&run).await;
    world.pods().force_delete("job-master-0").await;
    world.until(&run, |run| run.state == State::Starting).await;
    master("True").await;
    assert_eq!(world.running(&run).await.kind.unwrap(), "SparkCluster");
}

#[tokio::test]
async fn a_spark_cluster_is_drained_of_master_and_workers_on_replace_and_cancel() {
    let world = setup().start().await;
    let cluster = Job::cluster(&[("stop-takes", "1s")]);
    let first = world.run("job", &cluster).await;
    world.until(&first, |run| run.executors.is_some_and(|workers| workers.running == 2)).await;
    let second = world.running(&world.replace("job", &cluster).await).await;
    world.cancel(&second).await;
    world.ends(&second, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!((world.witness.pods(&first.run_id).await, world.witness.pods(&second.run_id).await), (0, 0));
    assert_eq!(
        (world.objects(STATEFUL_SET).list().await, world.objects(APACHE_CLUSTER).list().await),
        (vec![], vec![])
    );
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn an_unreadable_stateful_set_is_not_an_absent_one() {
    for fault in [Fault::TypeNotFound, Fault::Status(503)] {
        let world = setup().proxied().start().await;
        let run = world.run("job", &Job::cluster(&[("stop-takes", "0s")])).await;
        // Without an owner it is not collected, and brings its pod back for as long as it exists.
        world.objects(STATEFUL_SET).patch("job-master", json!({"metadata": {"ownerReferences": null}})).await;
        world.proxy().inject([fault.on("", "statefulsets")]);
        let next = world.replace("job", &Job::apache()).await;
        world.objects(APACHE_CLUSTER).until_deleting("job").await;
        assert_eq!(status(&world.until(&run, |run| run.stale).await), "STOPPING REPLACE_REQUESTED");
        assert_eq!(world.applications().get("job").await, None);
        world.proxy().heal();
        world.ends(&next, "SUCCEEDED").await;
        assert_eq!(world.objects(STATEFUL_SET).list().await.len(), 0);
        world.witness.assert_no_overlap().await;
    }
}

#[tokio::test]
async fn a_spark_cluster_that_is_only_half_made_fails_and_leaves_no_pod() {
    let world = setup().start().await;
    let quotas = world.objects(Type("v1", "ResourceQuota"));
    quotas.create(json!({"metadata": {"name": "one"}, "spec": {"hard": {"count/statefulsets.apps": "1"}}})).await;
    quotas.until("one", |quota| quota["status"]["used"].is_object()).await;
    let run = world
        .ends(&world.submit("job", &Job::cluster(&[("stop-takes", "0s")])).await, "FAILED SUBMISSION_FAILED retryable")
        .await;
    assert!(says(&run, "exceeded quota"));
    assert_eq!(world.witness.pods(&run.run_id).await, 0);
}

#[tokio::test]
async fn with_one_driver_name_for_all_attempts_an_earlier_success_is_not_the_verdict() {
    let world = World::setup().operator(Operator::None).with_everything().proxied().start().await;
    let mut job = Job::apache().restarts("Always", 1);
    job.0["spec"]["sparkConf"]["spark.kubernetes.driver.pod.name"] = "fixed".into();
    let (run, applications) =
        (world.submit("job", &job).await, world.objects(sparkgate_sandbox::stand_in::APACHE_APPLICATION));
    let report = async |state: &str, attempt: i32| {
        let summary = json!({"attemptInfo": {"id": attempt, "restartCounter": attempt}});
        applications
            .set_status(
                "job",
                json!({"currentState": {"currentStateSummary": state}, "currentAttemptSummary": summary}),
            )
            .await;
    };
    applications.until_present("job").await;
    report("RunningHealthy", 0).await;
    let labels =
        json!({"spark.operator/spark-app-name": "job", "spark-role": "driver", "sparkgate.dev/run-id": run.run_id});
    world.plant_pod("fixed", labels, "0s").await;
    world.running(&run).await;
    let succeeded = json!({"phase": "Succeeded", "containerStatuses": Play::statuses(&[(DRIVER, exited(0, ""))])});
    world.pods().set_status("fixed", succeeded).await;
    world.until_status(&run, "STARTING RESTARTING").await;
    // The report arrives while the cache still shows the driver that has succeeded.
    world.proxy().inject([Fault::Silence.on("watch", "pods")]);
    world.pods().delete("fixed").await;
    let lists = world.proxy().count("list", "pods");
    report("SchedulingFailure", 1).await;
    let has_acted = async || world.proxy().count("list", "pods") > lists || world.now(&run).await.is_final;
    eventually("the gateway to act on the report", async || has_acted().await.then_some(())).await;
    world.proxy().heal();
    world.ends(&run, "FAILED SUBMISSION_FAILED").await;
}

#[tokio::test]
async fn a_driver_that_its_node_refuses_is_no_verdict_while_the_operator_may_time_out_and_retry() {
    let world = setup().start().await;
    let job = Job::apache()
        .pod(json!({"nodeName": "sandbox", "containers": [{"resources": {"requests": {"cpu": "5000"}}}]}))
        .restarts("OnInfrastructureFailure", 1)
        .set("/spec/applicationTolerations/applicationTimeoutConfig", json!({"driverStartTimeoutMillis": 3000}));
    let run = world.ends(&world.submit("job", &job).await, "FAILED DRIVER_EVICTED retryable").await;
    assert_eq!((run.attempt, world.witness.drivers(&run.run_id).await), (Some(2), 2));
}

#[tokio::test]
async fn a_successor_waits_for_the_old_drivers_configuration_and_service() {
    let world = setup().start().await;
    world.run("job", &Job::apache().endless()).await;
    let companions = [(CONFIG_MAP, "job-0-spark-drv-conf-map"), (SERVICE, "job-0-driver-svc")];
    for (kind, name) in companions {
        world.objects(kind).until_present(name).await;
        world.objects(kind).patch(name, json!({"metadata": {"ownerReferences": []}})).await;
    }
    let old = world.objects(SERVICE).get("job-0-driver-svc").await.unwrap()["metadata"]["uid"].take();
    world.running(&world.replace("job", &Job::apache().endless().simulate("version", "second")).await).await;
    assert!(world.objects(CONFIG_MAP).until_present(companions[0].1).await["data"].to_string().contains("second"));
    assert_ne!(world.objects(SERVICE).until_present(companions[1].1).await["metadata"]["uid"], old);
}
