//! The rows of `docs/concepts/verdicts.md` in which the node's own trouble stops a driver, each on both nodes.
//!
//! On the real node the tests cause the trouble. The stand-in is told of it.

use serde_json::json;
use sparkgate_sandbox::stand_in::{NODE, PREFIX, SIMULATED_IMAGE, Type};
use sparkgate_tests::{DRIVER, Job, Real, World, says, status};

use crate::both::{exited_politely, on_both_nodes, on_the_stand_in_and};

const NODES: Type = Type("v1", "Node");

/// Runs the script inside the real node, or else tells the stand-in of the mishap.
async fn cause(world: &World, mishap: &str, script: &str) {
    match world.node {
        Some(node) => node.run(script).await.unwrap(),
        None => tell(world, mishap).await,
    }
}

async fn tell(world: &World, mishap: &str) {
    world.pods().patch("job-driver", json!({"metadata": {"annotations": {format!("{PREFIX}befalls"): mishap}}})).await;
}

pub async fn set_image(world: &World, pod: &str, image: &str) {
    let patch = kube::api::Patch::Strategic(json!({"spec": {"containers": [{"name": DRIVER, "image": image}]}}));
    world.pods().0.patch(pod, &Default::default(), &patch).await.unwrap();
}

#[tokio::test]
async fn v30_a_polite_driver_whose_sandbox_dies() {
    on_both_nodes(async |world| {
        let run = world.run("job", &Job::quick().polite()).await;
        let label = |key: &str, value: &str| format!(r#"labels."{key}"=={value}"#);
        let sandbox =
            [label("io.kubernetes.pod.namespace", &world.namespace), label("io.cri-containerd.kind", "sandbox")];
        let kill =
            format!("ctr -n k8s.io tasks kill -s KILL $(ctr -n k8s.io containers list -q '{}')", sandbox.join(","));
        cause(world, "dead-sandbox", &kill).await;
        assert_eq!(world.ends(&run, "FAILED DRIVER_LOST retryable").await.driver.unwrap().exit_code, Some(0));
    })
    .await;
}

#[tokio::test]
async fn v31_a_polite_driver_whose_image_is_edited_to_one_that_is_not_there() {
    on_both_nodes(async |world| {
        let run = world.run("job", &Job::quick().polite()).await;
        set_image(world, "job-driver", "absent:1").await;
        world.ends(&run, "FAILED DRIVER_LOST retryable").await;
    })
    .await;
}

#[tokio::test]
async fn v34_a_polite_driver_that_makes_room_for_a_critical_pod() {
    on_both_nodes(async |world| {
        let seat = json!({"example.com/seat": "1"});
        if world.node.is_some() {
            world.global(NODES).set_status(NODE, json!({"capacity": seat, "allocatable": seat})).await;
        }
        let seated = json!({"limits": seat});
        let run = world.run("job", &Job::quick().polite().pod(json!({"containers": [{"resources": seated}]}))).await;
        if world.node.is_some() {
            let container = json!({"name": "agent", "image": SIMULATED_IMAGE, "command": ["true"], "resources": seated});
            let spec = json!({"nodeName": NODE, "priorityClassName": "system-node-critical", "restartPolicy": "Never", "containers": [container]});
            world.pods().create(json!({"metadata": {"name": "critical"}, "spec": spec})).await;
        } else {
            tell(world, "critical-pod").await;
        }
        assert!(exited_politely(world, &world.ends(&run, "FAILED DRIVER_EVICTED retryable").await).await);
    })
    .await;
}

#[tokio::test]
async fn v36_and_v33_a_kubelet_that_comes_back_refuses_one_polite_driver_and_evicts_another() {
    on_the_stand_in_and(Real::SpareNode, async |world| {
        let set_pool = async |pool: Option<&str>| {
            if world.node.is_some() {
                world.global(NODES).patch(NODE, json!({"metadata": {"labels": {"pool": pool}}})).await;
            }
        };
        set_pool(Some("spark")).await;
        let refused = world.run("job", &Job::quick().polite().pod(json!({"nodeSelector": {"pool": "spark"}}))).await;
        set_pool(None).await;
        // Inside the node, the only kubelet is its own. It comes back with a limit on its disk.
        let restart = r#"
            id=$(busybox pidof kubelet); command=$(tr '\0' ' ' </proc/$id/cmdline); kill -KILL $id
            while kill -0 $id; do sleep 0.1; done
            setsid -f $command '--eviction-hard=nodefs.available<50%' >/var/log/kubelet.log 2>&1"#;
        cause(world, "refusal", restart).await;
        // The kubelet's refusal races with the driver's exit, and the pod's status shows only one of them.
        let end = world.until(&refused, |run| run.is_final).await;
        match (&*status(&end), end.driver.as_ref().unwrap().exit_code) {
            ("FAILED DRIVER_LOST retryable", Some(0)) => {}
            ("FAILED DRIVER_EVICTED retryable", _) if says(&end, "NodeAffinity") => {}
            _ => panic!("{end:#?}"),
        }
    })
    .await;
    on_the_stand_in_and(Real::SpareNode, async |world| {
        let evicted = world.run("job", &Job::quick().polite()).await;
        let shrink = "mount --options-mode ignore -o remount,size=$(($(df -k --output=used /var/lib | tail -1) + 512))k /var/lib";
        cause(world, "pressure", shrink).await;
        let evicted = world.ends(&evicted, "FAILED DRIVER_EVICTED retryable").await;
        assert!(says(&evicted, "low on resource"), "{evicted:#?}");
    })
    .await;
}
