//! What only the real kubelet and containerd do.

use serde_json::json;
use sparkgate_sandbox::{
    process::Scratch,
    stand_in::{CONFIG_MAP, NODE, SIMULATED_IMAGE, Type},
};
use sparkgate_tests::{DRIVER, Job, Real, Setup, World, says};

use crate::jobs::log;

const NODES: Type = Type("v1", "Node");

fn real() -> Setup {
    World::setup().real(Real::Node)
}

#[tokio::test]
async fn v4_a_success_that_the_operator_always_repeats() {
    let world = real().start().await;
    let run = world.submit("job", &Job::quick().always()).await;
    world.until_status(&run, "STARTING RESTARTING").await;
    world.until(&run, |run| run.attempt >= Some(2)).await;
    world.cancel(&run).await;
}

#[tokio::test]
async fn v5_a_command_that_does_not_exist() {
    let world = real().start().await;
    let run = world.submit("job", &Job::quick().pod(json!({"containers": [{"command": ["/none"]}]}))).await;
    assert!(says(&world.ends(&run, "FAILED DRIVER_FAILED").await, "code 128"));
}

#[tokio::test]
async fn v27_a_polite_driver_over_its_own_limit_of_ephemeral_storage() {
    let world = real().start().await;
    let job = Job::quick().polite().simulate("fills", "/scratch").pod(json!({
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "containers": [{
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
            "resources": {"requests": {"ephemeral-storage": "0"}, "limits": {"ephemeral-storage": "1Mi"}},
        }],
    }));
    let run = world.ends(&world.submit("job", &job).await, "FAILED DRIVER_EVICTED").await;
    assert!(says(&run, "ephemeral") && run.driver.unwrap().exit_code == Some(0));
}

#[tokio::test]
async fn v30_a_polite_driver_whose_sandbox_dies() {
    let world = real().start().await;
    let run = world.run("job", &Job::quick().polite()).await;
    let label = |key: &str, value: &str| format!(r#"labels."{key}"=={value}"#);
    let sandbox = [label("io.kubernetes.pod.namespace", &world.namespace), label("io.cri-containerd.kind", "sandbox")];
    let kill = format!("ctr -n k8s.io tasks kill -s KILL $(ctr -n k8s.io containers list -q '{}')", sandbox.join(","));
    world.node.unwrap().run(&kill).await.unwrap();
    assert_eq!(world.ends(&run, "FAILED DRIVER_LOST retryable").await.driver.unwrap().exit_code, Some(0));
}

#[tokio::test]
async fn v31_a_polite_driver_whose_image_is_edited() {
    let world = real().start().await;
    let edit = async |name: &str, image: &str| {
        let patch = kube::api::Patch::Strategic(json!({"spec": {"containers": [{"name": DRIVER, "image": image}]}}));
        world.pods().0.patch(&format!("{name}-driver"), &Default::default(), &patch).await.unwrap();
    };
    let lost = world.run("lost", &Job::quick().polite()).await;
    edit("lost", "absent:1").await;
    world.ends(&lost, "FAILED DRIVER_LOST retryable").await;

    // The folder outlasts the container, so the second one knows that it is the second.
    let script = "[ -e /state/ran ] && exit 0; touch /state/ran; trap 'exit 0' TERM; echo ready; sleep inf & wait";
    let job = Job::quick().pod(json!({
        "volumes": [{"name": "state", "emptyDir": {}}],
        "containers": [{"command": ["sh", "-c", script], "volumeMounts": [{"name": "state", "mountPath": "/state"}]}],
    }));
    let again = world.run("again", &job).await;
    edit("again", "spark:4.0.1").await;
    world.ends(&again, "SUCCEEDED").await;
    assert_eq!(world.pods().get("again-driver").await.unwrap()["status"]["containerStatuses"][0]["restartCount"], 1);
}

#[tokio::test]
async fn v34_a_polite_driver_that_makes_room_for_a_critical_pod() {
    let world = real().start().await;
    let seat = json!({"example.com/seat": "1"});
    world.global(NODES).set_status(NODE, json!({"capacity": seat, "allocatable": seat})).await;
    let seated = json!({"limits": seat});
    let run = world.run("job", &Job::quick().polite().pod(json!({"containers": [{"resources": seated}]}))).await;
    let container = json!({"name": "agent", "image": SIMULATED_IMAGE, "command": ["true"], "resources": seated});
    let spec = json!({"nodeName": NODE, "priorityClassName": "system-node-critical", "restartPolicy": "Never", "containers": [container]});
    world.pods().create(json!({"metadata": {"name": "critical"}, "spec": spec})).await;
    assert_eq!(world.ends(&run, "FAILED DRIVER_EVICTED retryable").await.driver.unwrap().exit_code, Some(0));
}

#[tokio::test]
async fn v36_and_v33_a_kubelet_that_comes_back_refuses_one_polite_driver_and_evicts_another() {
    let world = World::setup().real(Real::SpareNode).start().await;
    world.global(NODES).patch(NODE, json!({"metadata": {"labels": {"pool": "spark"}}})).await;
    let refused = world.run("refused", &Job::quick().polite().pod(json!({"nodeSelector": {"pool": "spark"}}))).await;
    world.global(NODES).patch(NODE, json!({"metadata": {"labels": {"pool": null}}})).await;
    // Inside the node, the only kubelet is its own. It comes back with a limit on its disk.
    let restart = r#"
        id=$(busybox pidof kubelet); command=$(tr '\0' ' ' </proc/$id/cmdline); kill -KILL $id
        while kill -0 $id; do sleep 0.1; done
        setsid -f $command '--eviction-hard=nodefs.available<50%' >/var/log/kubelet.log 2>&1"#;
    world.node.unwrap().run(restart).await.unwrap();
    assert_eq!(world.ends(&refused, "FAILED DRIVER_LOST retryable").await.driver.unwrap().exit_code, Some(0));

    let evicted = world.run("evicted", &Job::quick().polite()).await;
    let shrink =
        "mount --options-mode ignore -o remount,size=$(($(df -k --output=used /var/lib | tail -1) + 512))k /var/lib";
    world.node.unwrap().run(shrink).await.unwrap();
    let evicted = world.ends(&evicted, "FAILED DRIVER_EVICTED retryable").await;
    assert!(says(&evicted, "low on resource"), "{evicted:#?}");
}

#[tokio::test]
async fn v38_a_driver_that_would_run_as_root_against_its_own_rule() {
    let world = real().start().await;
    let job = Job::quick().pod(json!({"securityContext": {"runAsNonRoot": true, "runAsUser": 0}}));
    world.ends(&world.submit("job", &job).await, "FAILED CONTAINER_CONFIG").await;
}

#[tokio::test]
async fn sparks_own_config_map_raises_no_alarm_at_first_and_is_retryable_if_it_never_comes() {
    let world = real().start().await;
    let job = |map: &str| {
        Job::quick().pod(json!({
            "volumes": [{"name": "spark-conf-volume-driver", "configMap": {"name": map}}],
            "containers": [{"volumeMounts": [{"name": "spark-conf-volume-driver", "mountPath": "/conf"}]}],
        }))
    };
    let never = world.submit("never", &job("spark-drv-1-conf-map")).await;
    let late = world.submit("late", &job("spark-drv-2-conf-map")).await;
    let is_warning = |event: &serde_json::Value| {
        event["reason"] == "FailedMount" && event["involvedObject"]["name"] == "late-driver"
    };
    let events = world.objects(sparkgate_sandbox::stand_in::EVENT);
    sparkgate_tests::eventually("a warning", async || events.list().await.into_iter().find(is_warning)).await;
    world.objects(CONFIG_MAP).create(json!({"metadata": {"name": "spark-drv-2-conf-map"}})).await;
    let history = world.ends(&late, "SUCCEEDED").await.history;
    assert!(history.iter().all(|step| step.reason.as_deref() != Some("VOLUME_MOUNT")), "{history:?}");

    world.until_status(&never, "STARTING VOLUME_MOUNT").await;
    world.pass_deadline("never").await;
    world.ends(&never, "FAILED START_TIMEOUT retryable").await;
}

#[tokio::test]
async fn a_rotated_log_is_whole_from_the_archive_and_has_a_notice_without_one() {
    // Just over the kubelet's 10 MiB. It then waits until its first file has been rotated away.
    let script =
        "echo first; seq -f %01000.0f 11000; until ls /logs/${SPACE}_*/*/0.log.* >/dev/null 2>&1; do sleep 0.2; done";
    let story = async |setup: Setup| {
        let world = setup.start().await;
        let job = Job::quick().pod(json!({
            "volumes": [{"name": "logs", "hostPath": {"path": "/var/log/pods"}}],
            "containers": [{
                "command": ["sh", "-c", script],
                "env": [{"name": "SPACE", "value": world.namespace}],
                "volumeMounts": [{"name": "logs", "mountPath": "/logs", "readOnly": true}],
            }],
        }));
        let run = world.ends(&world.submit("job", &job).await, "SUCCEEDED").await;
        assert!(world.pods().get("job-driver").await.is_some());
        log(&world, &run).await
    };
    let archive = Scratch::new().unwrap();
    let (whole, cut) =
        tokio::join!(story(real().flags(&format!("--log-archive {}", archive.path().display()))), story(real()));
    assert_eq!((whole.lines().next(), whole.lines().count()), (Some("first"), 11_001));
    assert!(cut.starts_with("[sparkgate] the node has no earlier lines"), "{cut:.200}");
}
