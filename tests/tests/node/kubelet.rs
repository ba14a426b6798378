//! What only the real kubelet and containerd do.

use serde_json::json;
use sparkgate_sandbox::{process::Scratch, stand_in::CONFIG_MAP};
use sparkgate_tests::{Job, PATIENCE, Real, Setup, World, says};
use tokio::time::timeout;

use crate::{both::exited_politely, jobs::log, mishaps::set_image};

fn real() -> Setup {
    World::setup().real(Real::Node)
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
    assert!(says(&run, "ephemeral") && exited_politely(&world, &run).await);
}

#[tokio::test]
async fn v31_a_driver_whose_image_is_edited_gets_the_verdict_of_its_restart() {
    let world = real().start().await;
    // The folder outlasts the container, so the second one knows that it is the second.
    let script = "[ -e /state/ran ] && exit 0; touch /state/ran; trap 'exit 0' TERM; echo ready; sleep inf & wait";
    let job = Job::quick().pod(json!({
        "volumes": [{"name": "state", "emptyDir": {}}],
        "containers": [{"command": ["sh", "-c", script], "volumeMounts": [{"name": "state", "mountPath": "/state"}]}],
    }));
    let again = world.run("again", &job).await;
    set_image(&world, "again-driver", "spark:4.0.1").await;
    world.ends(&again, "SUCCEEDED").await;
    assert_eq!(world.pods().get("again-driver").await.unwrap()["status"]["containerStatuses"][0]["restartCount"], 1);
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
    // At a signal it prints just over the kubelet's 10 MiB. It then waits until its first file has been rotated away.
    let script = "echo first; until [ -e /logs/$SPACE ]; do sleep 0.2; done; seq -f %01000.0f 11000
        until ls /logs/pods/${SPACE}_*/*/0.log.* >/dev/null 2>&1; do sleep 0.2; done";
    let story = async |archive: Option<&Scratch>| {
        let flags = archive.map(|folder| format!("--log-archive {}", folder.path().display()));
        let world = real().proxied().flags(&flags.unwrap_or_default()).start().await;
        let job = Job::quick().pod(json!({
            "volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}],
            "containers": [{
                "command": ["sh", "-c", script],
                "env": [{"name": "SPACE", "value": world.namespace}],
                "volumeMounts": [{"name": "logs", "mountPath": "/logs", "readOnly": true}],
            }],
        }));
        let opened = archive.map(|_| world.proxy().hold("get", "pods/log"));
        let run = world.submit("job", &job).await;
        // No reader can have what was rotated away before it came.
        if let Some(opened) = opened {
            drop(timeout(PATIENCE, opened).await.expect("the gateway follows the log"));
        }
        world.node.unwrap().run(&format!("touch /var/log/{}", world.namespace)).await.unwrap();
        let run = world.ends(&run, "SUCCEEDED").await;
        assert!(world.pods().get("job-driver").await.is_some());
        log(&world, &run).await
    };
    let archive = Scratch::new().unwrap();
    let (whole, cut) = tokio::join!(story(Some(&archive)), story(None));
    assert_eq!((whole.lines().next(), whole.lines().count()), (Some("first"), 11_001));
    assert!(cut.starts_with("[sparkgate] the node has no earlier lines"), "{cut:.200}");
}
