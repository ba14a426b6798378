//! What the cluster, or the machine, can do to a gateway that goes on running.

use serde_json::json;
use sparkgate::{CancelParams, Client, ErrorReason, State, SubmitParams};
use sparkgate_sandbox::{
    control_plane::ControlPlane,
    stand_in::{CONFIG_MAP, Type},
    tools,
};
use sparkgate_tests::{Gateway, Job, Operator, Play, World, eventually, exited, own_cluster, refusal, says};

/// Restores etcd while the gateway is frozen. If it is to `catch_up`, others then write until neither its revision nor
/// the Lease shows that it has gone back.
async fn restore_unseen(plane: &mut ControlPlane, world: &World, catch_up: bool) {
    world.gateway.signal(rustix::process::Signal::STOP);
    let write = async || {
        let map = world.objects(CONFIG_MAP).create(json!({"metadata": {"generateName": "map-"}})).await;
        map["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap()
    };
    let revision = write().await;
    plane.restore().await.unwrap();
    if catch_up {
        let renewals = json!({"metadata": {"annotations": {"sparkgate.dev/renewals": "1000"}}});
        world.objects(Type("coordination.k8s.io/v1", "Lease")).patch("sparkgate", renewals).await;
        while write().await < revision {}
    }
    world.gateway.signal(rustix::process::Signal::CONT);
}

async fn restore(catch_up: bool) {
    let mut plane = own_cluster().await;
    let play = Play::running(World::setup().on(&plane.access).flags("--lease-duration 4s"), Job::quick()).await;
    let world = &play.world;
    plane.back_up().await.unwrap();
    let lost = world.submit("lost", &Job::quick()).await;
    world.until_status(&lost, "STARTING WAITING_FOR_OPERATOR").await;
    play.driver("Failed", exited(1, "")).await;
    play.ends("FAILED DRIVER_FAILED").await;

    restore_unseen(&mut plane, world, catch_up).await;
    let is_back = async || Some(world.now(&play.run).await).filter(|run| run.state == State::Running && !run.stale);
    eventually("the run to be as in the snapshot", is_back).await;
    let gone = refusal(world.app("lost").get(Some(&lost.run_id), &Default::default()).await);
    assert_eq!(gone.reason, ErrorReason::NotFound);
    assert!(world.gateway.log().contains("are forgotten"));
    assert_eq!(world.gateway.metric("restores_total").await, 1.0);

    world.until_status(&world.submit("new", &Job::quick()).await, "STARTING WAITING_FOR_OPERATOR").await;
    play.driver("Succeeded", exited(0, "")).await;
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn after_a_restore_of_etcd_it_lists_again_warns_and_goes_on() {
    restore(false).await;
}

#[tokio::test]
async fn the_same_if_the_restored_etcd_has_passed_its_old_revision() {
    restore(true).await;
}

#[tokio::test]
async fn a_restore_that_only_undoes_a_deletion_is_noticed_and_a_restart_is_not_taken_for_one() {
    let mut plane = own_cluster().await;
    let world = World::setup().on(&plane.access).all_namespaces().flags("--lease-duration 4s").start().await;
    let listed = async |count: usize| {
        let runs = async || world.client.list(&Default::default()).await.ok().filter(|page| page.runs.len() == count);
        eventually("the list of runs", runs).await
    };
    for name in ["deleted", "kept"] {
        world.ends(&world.submit(name, &Job::quick()).await, "SUCCEEDED").await;
        world.applications().until(name, |it| it["metadata"]["finalizers"].is_null()).await;
    }
    listed(2).await;
    plane.back_up().await.unwrap();
    world.slots().delete("deleted").await;
    listed(1).await;

    // This write makes the other watches' versions too old for the new API server, so they list again.
    let pod = json!({"kind": "Pod", "namespace": world.namespace, "name": "kept-driver"});
    let event = json!({"metadata": {"name": r"odd,name=\"}, "involvedObject": pod, "reason": "Odd", "type": "Warning"});
    world.objects(Type("v1", "Event")).create(event).await;
    plane.restart_api_server().await.unwrap();
    for resource in ["sparkslots", "sparkapplications", "pods", "events"] {
        let has_healed = async || world.gateway.log().contains(&format!("{resource} again")).then_some(());
        eventually("the watch to heal", has_healed).await;
    }
    assert_eq!(world.gateway.metric("restores_total").await, 0.0);

    restore_unseen(&mut plane, &world, true).await;
    listed(2).await;
    assert_eq!(world.gateway.metric("restores_total").await, 1.0);
}

#[tokio::test]
async fn a_run_ends_once_its_pods_are_gone_even_if_its_operators_crd_has_gone_first() {
    let plane = own_cluster().await;
    let play = Play::running(World::setup().on(&plane.access), Job::quick()).await;
    let (world, name) = (&play.world, "sparkapplications.sparkoperator.k8s.io");
    let definitions = world.global(Type("apiextensions.k8s.io/v1", "CustomResourceDefinition"));
    definitions.delete(name).await;
    definitions.until_gone(name).await;
    world.until(&play.run, |run| says(run, "pod job-driver") && !run.stale).await;
    world.pods().force_delete("job-driver").await;
    play.ends("CANCELLED DELETED_EXTERNALLY").await;
}

#[tokio::test]
async fn a_replica_whose_clock_is_five_minutes_slow_sets_deadlines_that_hold_on_the_leader() {
    let world = World::start().await;
    eventually("a leader", async || world.gateway.leads().then_some(())).await;
    let library = tools::find("libfaketimeMT.so.1").await.unwrap().display().to_string();
    let slow = [("LD_PRELOAD", &*library), ("FAKETIME", "-5m"), ("DONT_FAKE_MONOTONIC", "1")];
    let slow = world.replica_with(slow.map(|(name, value)| (name, value.into())).into()).await;
    assert!(slow.log().contains("s from this machine's"), "its clock is not slow");
    let app = Client::new(&slow.url).unwrap().application(&world.namespace, "job");
    let params = SubmitParams { start_timeout_seconds: Some(240), ..Default::default() };
    let run = app.submit("k", Job::quick().simulate("runs-for", "5s").text(), &params).await.unwrap().run.unwrap();
    app.cancel(&CancelParams { run_id: Some(run.run_id.clone()), delay_seconds: Some(240), ..Default::default() })
        .await
        .unwrap();
    world.ends(&run, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_second_gateway_with_another_lease_is_noticed_and_a_replica_is_not() {
    let (world, elsewhere) = (World::start().await, World::setup().operator(Operator::None).start().await);
    let replica = world.replica().await;
    let app = Client::new(&replica.url).unwrap().application(&world.namespace, "first");
    world
        .ends(&app.submit("k", Job::quick().text(), &Default::default()).await.unwrap().run.unwrap(), "SUCCEEDED")
        .await;
    assert_eq!(world.gateway.metric("rival_writes_total").await, 0.0);
    let flags = format!("--namespace {} --lease-namespace {}", world.namespace, elsewhere.namespace);
    let rival = Gateway::start(&world.account.kubeconfig, &flags).await;
    let app = Client::new(&rival.url).unwrap().application(&world.namespace, "second");
    app.submit("k", Job::quick().text(), &Default::default()).await.unwrap();
    eventually("a warning", async || world.gateway.log().contains("another gateway").then_some(())).await;
    assert!(
        world.gateway.log().contains(&elsewhere.namespace) && world.gateway.metric("rival_writes_total").await > 0.0
    );
}
