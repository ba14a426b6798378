//! What cannot be read affects nothing else.

use serde_json::json;
use sparkgate::State;
use sparkgate_tests::{Job, Play, World, exited};

#[tokio::test]
async fn a_slot_that_cannot_be_read_affects_only_its_own_name() {
    let mut world = World::start().await;
    let [later, odd] =
        [world.run("later", &Job::quick().endless()).await, world.run("odd", &Job::quick().endless()).await];
    world.slots().patch("later", json!({"spec": {"format": 99}})).await;
    // The schema allows this time, and the gateway's type for times does not.
    world
        .slots()
        .create(json!({"apiVersion": "sparkgate.dev/v1", "kind": "SparkSlot", "metadata": {"name": "broken"},
        "spec": {"format": 1, "runs": [], "lastAcceptedAt": "9999-12-31T23:59:59Z"}}))
        .await;
    world.gateway.kill();
    world.gateway.resume().await;
    for name in ["later", "broken"] {
        let problem: sparkgate::Problem = world.request("GET", name).send().await.unwrap().json().await.unwrap();
        assert!(problem.status == 503 && problem.detail.contains("cannot decode"), "{problem}");
    }
    world.ends(&world.replace("odd", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(world.now(&odd).await.state, State::Replaced);
    assert_eq!(world.client.list(&Default::default()).await.unwrap().runs.len(), 1);
    assert!(world.applications().get("later").await.unwrap()["metadata"]["finalizers"].is_array());
    world.slots().patch("later", json!({"spec": {"format": 1}})).await;
    assert_eq!(world.until(&later, |run| !run.stale).await.state, State::Running);
}

#[tokio::test]
async fn an_application_that_cannot_be_read_makes_only_its_own_run_stale() {
    let mut definitions = sparkgate_sandbox::crds::gateway().unwrap();
    definitions.push(sparkgate_sandbox::crds::untyped("sparkoperator.k8s.io/v1beta2", "SparkApplication"));
    let plane = sparkgate_sandbox::control_plane::ControlPlane::start(&definitions).await.unwrap();
    let play = Play::running(World::setup().on(&plane.access), Job::quick()).await;
    let world = &play.world;
    let unreadable = Job::quick().set("/spec/restartPolicy/onFailureRetries", json!([]));
    assert_eq!(sparkgate_tests::refusal(world.try_submit("odd", "k", &unreadable).await).status, 400);
    let odd = world.submit("odd", &Job::quick()).await;
    world.applications().until_present("odd").await;
    world.applications().set_status("odd", json!({"applicationState": 7})).await;
    world.until(&odd, |run| run.stale).await;
    play.driver("Succeeded", exited(0, "")).await;
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn a_listed_namespace_that_has_taken_our_rights_with_it_stops_no_other() {
    let mut world = World::setup().flags("--namespace gone").start().await;
    let token = world.caller("narrow", &["* *.*"]).await;
    let account = json!({"kind": "ServiceAccount", "name": "narrow", "namespace": world.namespace});
    let crds = ["get,list,watch customresourcedefinitions.apiextensions.k8s.io"];
    sparkgate_tests::rbac::grant(&world.kube, "", &world.namespace, account, &crds).await;
    world.gateway.stop().await;
    world.access.for_user(&world.account.kubeconfig, json!({"token": token})).unwrap();
    world.gateway.resume().await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert!(world.gateway.log().contains("in the namespace \"gone\""));
}
