//! Apache's real operator.

use serde_json::{Value, json};
use sparkgate_sandbox::stand_in::{CONFIG_MAP, NODE};
use sparkgate_tests::{Job, Operator, Real, World, says};

use crate::jobs::{
    ENDLESS, SHORT, apache_pi, evict_while_it_runs, only_the_gateway_keeps_it_out, replace_while_it_runs, scripted,
};

async fn start(flags: &str) -> World {
    World::setup().real(Real::Apache).operator(Operator::Apache).flags(flags).start().await
}

fn hold(is_held: bool) -> Value {
    json!({"metadata": {"finalizers": Vec::from_iter(is_held.then_some("example.com/hold"))}})
}

#[tokio::test]
async fn a_job_with_an_executor_is_replaced_while_it_runs() {
    // The operator deletes a finished driver at once, so its log is the archive's.
    let archive = sparkgate_sandbox::process::Scratch::new().unwrap();
    let world = start(&format!("--log-archive {}", archive.path().display())).await;
    replace_while_it_runs(&world, &apache_pi(ENDLESS), &apache_pi(SHORT)).await;
}

#[tokio::test]
async fn a_driver_that_its_node_refuses_is_no_verdict_while_a_retry_may_come() {
    let world = start("").await;
    let mut job = apache_pi(SHORT)
        .pod(json!({"nodeName": NODE}))
        .restarts("OnInfrastructureFailure", 1)
        .set("/spec/applicationTolerations/applicationTimeoutConfig", json!({"driverStartTimeoutMillis": 3000}));
    job.0["spec"]["sparkConf"]["spark.kubernetes.driver.request.cores"] = "5000".into();
    let run = world.submit("job", &job).await;
    assert!(says(&world.until_status(&run, "STARTING RESTARTING").await, "OutOfcpu"));
    let run = world.ends(&run, "FAILED DRIVER_EVICTED retryable").await;
    assert_eq!((run.attempt, world.witness.drivers(&run.run_id).await), (Some(2), 2));
}

#[tokio::test]
async fn a_gateway_that_returns_to_a_deleted_driver_tells_a_success_from_a_stop() {
    let mut world = start("").await;
    let job = scripted(apache_pi(SHORT), "until [ -e /tmp/go ]; do sleep 0.1; done");
    let (good, stopped) = (world.run("good", &job).await, world.run("stopped", &job).await);
    world.gateway.stop().await;
    for pod in ["good-0-driver", "stopped-0-driver"] {
        world.pods().patch(pod, hold(true)).await;
    }
    world.pods().delete("stopped-0-driver").await;
    let good_one = format!(
        r#"labels."io.kubernetes.pod.namespace"=={},labels."io.kubernetes.pod.name"==good-0-driver,labels."io.cri-containerd.kind"==container"#,
        world.namespace
    );
    let go =
        format!("cd /run/containerd/*/k8s.io/$(ctr -n k8s.io containers list -q '{good_one}'); touch rootfs/tmp/go");
    world.node.unwrap().run(&go).await.unwrap();
    for name in ["good", "stopped"] {
        let has_ended =
            |pod: &Value| pod["status"]["phase"] == "Succeeded" && pod["metadata"]["deletionTimestamp"].is_string();
        world.pods().until(&format!("{name}-0-driver"), has_ended).await;
    }
    world.gateway.resume().await;
    world.ends(&good, "SUCCEEDED").await;
    world.ends(&stopped, "FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn a_successor_waits_until_the_old_configuration_has_been_collected() {
    let world = start("").await;
    let job = |version: &str| -> Job {
        let mut job = scripted(apache_pi(SHORT), "sleep inf");
        job.0["spec"]["sparkConf"]["spark.my.version"] = version.into();
        job
    };
    let (maps, map) = (world.objects(CONFIG_MAP), "job-0-spark-drv-conf-map");
    world.run("job", &job("old")).await;
    // As if the garbage collector lagged: nothing waits for the map, and it stays.
    let mut lagging = hold(true);
    lagging["metadata"]["ownerReferences"] = json!([]);
    maps.patch(map, lagging).await;
    let new = world.replace("job", &job("new")).await;
    world.until(&new, |run| says(run, map)).await;
    maps.patch(map, hold(false)).await;
    world.running(&new).await;
    assert!(maps.get(map).await.unwrap()["data"].to_string().contains("spark.my.version=new"));
}

#[tokio::test]
async fn a_number_that_would_blind_the_operator_never_reaches_it() {
    let world = start("").await;
    let typo = apache_pi(SHORT).set("/spec/applicationTolerations/instanceConfig/maxExecutors", 1_i64 << 31);
    // A wrong unit does this operator no harm.
    let mut good = scripted(apache_pi(SHORT), "true");
    good.0["spec"]["driverSpec"]["podTemplateSpec"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"memory": "4g"}});
    only_the_gateway_keeps_it_out(&world, &typo, &good, "out of range").await;
}

#[tokio::test]
async fn a_job_whose_driver_is_evicted_finishes_on_its_second_attempt() {
    evict_while_it_runs(&start("").await, &apache_pi(SHORT)).await;
}
