//! What the cluster, or the machine, can do to a gateway that goes on running.

use serde_json::json;
use sparkgate::{CancelParams, Client, ErrorReason, State, SubmitParams};
use sparkgate_sandbox::{
    stand_in::{CONFIG_MAP, Type},
    tools,
};
use sparkgate_tests::{Gateway, Job, Operator, Play, World, eventually, exited, own_cluster, refusal, says};

/// `catching_up` is how many writes others make to the restored etcd before the gateway sees it.
async fn restore(catching_up: usize) {
    let mut plane = own_cluster().await;
    let play = Play::running(World::setup().on(&plane.access).flags("--lease-duration 4s"), Job::quick()).await;
    let world = &play.world;
    plane.back_up().await.unwrap();
    let lost = world.submit("lost", &Job::quick()).await;
    world.until_status(&lost, "STARTING WAITING_FOR_OPERATOR").await;
    play.driver("Failed", exited(1, "")).await;
    play.ends("FAILED DRIVER_FAILED").await;

    world.gateway.signal(rustix::process::Signal::STOP);
    plane.restore().await.unwrap();
    for number in 0..catching_up {
        world.objects(CONFIG_MAP).create(json!({"metadata": {"name": format!("map-{number}")}})).await;
    }
    world.gateway.signal(rustix::process::Signal::CONT);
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
    restore(0).await;
}

#[tokio::test]
async fn the_same_if_the_restored_etcd_has_passed_its_old_revision() {
    restore(200).await;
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
