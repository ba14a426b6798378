//! Failures F1 and F2: a rerun that races with the dying driver.

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sparkgate::State;
use sparkgate_sandbox::{
    crds,
    proxy::Fault,
    stand_in::{Kubeflow, SERVICE, Scope},
};
use sparkgate_tests::{Job, Operator, World, eventually, says, states, status};
use tokio_util::task::AbortOnDropHandle;

use crate::verdicts::let_end;

/// A job whose driver terminates only when the test ends its termination.
fn lingering() -> Job {
    Job::quick().endless().simulate("stop-takes", "1h").set("/spec/executor", json!({}))
}

fn driver_labels(name: &str, run_id: Option<&str>) -> Value {
    let mut labels = json!({"sparkoperator.k8s.io/app-name": name, "spark-role": "driver"});
    run_id.into_iter().for_each(|id| labels["sparkgate.dev/run-id"] = id.into());
    labels
}

/// The control: what happens without the gateway.
async fn delete_then_create(operator: Operator) {
    let world = World::setup().operator(operator).or_real_operator().start().await;
    let applications = world.applications();
    applications.create(lingering().named("job")).await;
    applications.until_state("job", "RUNNING").await;
    applications.delete("job").await;
    let old_driver = world.pods().until_deleting("job-driver").await;
    applications.create(Job::quick().named("job")).await;
    if world.version == Kubeflow::V2 {
        let failed = applications.until_state("job", "FAILED").await;
        assert!(
            failed["status"]["applicationState"]["errorMessage"].as_str().unwrap().contains("driver pod already exist")
        );
    } else {
        // The operator has had its chance once a later, slower application is through.
        applications.create(Job::quick().simulate("submit-takes", "1s").named("later")).await;
        applications.until_state("later", "COMPLETED").await;
        let state = applications.get("job").await.unwrap()["status"]["applicationState"]["state"].clone();
        assert!(state.as_str().unwrap_or_default().is_empty(), "{state}");
    }
    assert_eq!(world.pods().get("job-driver").await.unwrap()["metadata"]["uid"], old_driver["metadata"]["uid"]);
}

#[tokio::test]
async fn without_the_gateway_kubeflow_1_stays_blank() {
    delete_then_create(Operator::Kubeflow1).await;
}

#[tokio::test]
async fn without_the_gateway_kubeflow_2_fails() {
    delete_then_create(Operator::Kubeflow2).await;
}

/// `start_old` starts the old job in its own way, and returns once it runs. `SPARKGATE_RERUNS=50` is the long form.
async fn many_reruns(operator: Operator, start_old: impl AsyncFn(&World, &str, &Job)) {
    let rounds = std::env::var("SPARKGATE_RERUNS").map_or(10, |rounds| rounds.parse().unwrap());
    let world = World::setup().operator(operator).start().await;
    let rerun = async |round: usize| {
        let name = format!("job-{round}");
        // The old pods take ten times as long to go as the new submission takes.
        start_old(&world, &name, &Job::quick().endless().simulate("stop-takes", "500ms")).await;
        let run = world.ends(&world.replace(&name, &Job::quick()).await, "SUCCEEDED").await;
        assert_eq!(states(&run).iter().filter(|state| **state == State::Pending).count(), 1, "it needed a heal");
    };
    stream::iter(0..rounds).for_each_concurrent(10, rerun).await;
    assert_eq!(world.witness.all_drivers().await, 2 * rounds);
    world.witness.assert_no_overlap().await;
}

async fn through_the_gateway(world: &World, name: &str, job: &Job) {
    world.run(name, job).await;
}

async fn directly_then_deleted(world: &World, name: &str, job: &Job) {
    world.applications().create(job.named(name)).await;
    world.applications().until_state(name, "RUNNING").await;
    world.applications().delete(name).await;
}

#[tokio::test]
async fn replace_succeeds_every_time_on_kubeflow_1() {
    many_reruns(Operator::Kubeflow1, through_the_gateway).await;
}

#[tokio::test]
async fn replace_succeeds_every_time_on_kubeflow_2() {
    many_reruns(Operator::Kubeflow2, through_the_gateway).await;
}

#[tokio::test]
async fn replace_after_someone_elses_delete_succeeds_every_time_on_kubeflow_1() {
    many_reruns(Operator::Kubeflow1, directly_then_deleted).await;
}

#[tokio::test]
async fn replace_after_someone_elses_delete_succeeds_every_time_on_kubeflow_2() {
    many_reruns(Operator::Kubeflow2, directly_then_deleted).await;
}

#[tokio::test]
async fn a_published_example_is_submitted_replaced_while_it_runs_and_followed_to_its_verdict() {
    let own = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/spark-pi.yaml");
    let example = std::fs::read_to_string(
        crds::upstream().map_or(own, |folder| folder.join("kubeflow-2.5.2/examples/spark-pi.yaml")),
    )
    .unwrap();
    let world = World::setup().or_real_operator().start().await;
    let app = world.app("spark-pi");
    // The annotations keep each run in each state until the test has seen it.
    let held = |annotations: &str| {
        example.replace("\n  driver:\n", &format!("\n  driver:\n    annotations: {{{annotations}}}\n"))
    };
    let endless = "sandbox.sparkgate.dev/runs-for: 1h";
    let unplaced = format!("{endless}, sandbox.sparkgate.dev/unschedulable: full");
    let old = app.submit("1", held(endless), &Default::default()).await.unwrap().run.unwrap();
    world.running(&old).await;
    let new = app.replace("2", held(&unplaced), &Default::default()).await.unwrap().run.unwrap();
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
    world.until_status(&new, "STARTING UNSCHEDULABLE").await;
    let placed = json!({"metadata": {"annotations": {"sandbox.sparkgate.dev/unschedulable": null}}});
    world.pods().patch("spark-pi-driver", placed).await;
    world.running(&new).await;
    let_end(&world, "spark-pi-driver").await;
    let states = states(&world.ends(&new, "SUCCEEDED").await);
    assert_eq!(states, [State::Pending, State::Starting, State::Running, State::Succeeded]);
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn the_successor_waits_for_a_slow_driver_and_says_so() {
    let world = World::start().await;
    let old = world.run("job", &lingering()).await;
    let new = world.replace("job", &Job::quick()).await;
    let waiting = world.until(&new, |run| says(run, "pod job-driver on node sandbox")).await;
    assert_eq!(status(&waiting), "PENDING WAITING_FOR_PREDECESSOR");
    assert_eq!(status(&world.until(&old, |run| says(run, "job-driver")).await), "STOPPING REPLACE_REQUESTED");
    assert_eq!(world.applications().get("job").await, None);
    world.pods().force_delete("job-driver").await;
    world.ends(&new, "SUCCEEDED").await;
}

#[tokio::test]
async fn the_successor_waits_for_executors_too() {
    let world = World::start().await;
    let labels = json!({"sparkoperator.k8s.io/app-name": "job", "spark-role": "executor"});
    world.plant_pod("job-exec-1", labels, "1h").await;
    let run = world.submit("job", &Job::quick()).await;
    world.until(&run, |run| says(run, "job-exec-1")).await;
    world.pods().until_deleting("job-exec-1").await;
    assert_eq!(world.applications().get("job").await, None);
    world.pods().force_delete("job-exec-1").await;
    world.ends(&run, "SUCCEEDED").await;
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn an_executor_that_the_watch_has_not_shown_holds_up_a_first_run_and_a_rerun_and_no_other_name() {
    let world = World::setup().proxied().flags("--lease-duration 1h").start().await;
    let earlier = world.run("used", &Job::quick().endless()).await;
    world.cancel(&earlier).await;
    world.ends(&earlier, "CANCELLED CANCEL_REQUESTED").await;
    world.proxy().inject([Fault::Silence.on("watch", "pods")]);
    for name in ["new", "used"] {
        let labels = json!({"sparkoperator.k8s.io/app-name": name, "spark-role": "executor"});
        world.plant_pod(&format!("{name}-exec-9"), labels, "1h").await;
    }
    let job = Job::quick();
    let (new, used, free) =
        tokio::join!(world.submit("new", &job), world.submit("used", &job), world.submit("free", &job));
    for run in [new, used] {
        let run = world.until(&run, |run| says(run, "-exec-9") || run.state != State::Pending).await;
        assert_eq!(run.state, State::Pending);
    }
    world.until(&free, |run| run.state == State::Starting).await;
    assert_eq!(world.proxy().lagging_reads(), 0);
}

#[tokio::test]
async fn replacing_someone_elses_application_in_mid_submit_waits_for_its_driver() {
    for operator in [Operator::Kubeflow1, Operator::Kubeflow2] {
        let world = World::setup().operator(operator).start().await;
        world.applications().create(Job::quick().endless().simulate("submit-takes", "2s").named("job")).await;
        world.until_submitting("job").await;
        world.ends(&world.replace("job", &Job::quick()).await, "SUCCEEDED").await;
        world.witness.assert_no_overlap().await;
    }
}

#[tokio::test]
async fn a_predecessors_ui_service_is_drained_and_an_unrelated_one_is_not() {
    let world = World::setup().operator(Operator::None).start().await;
    for (name, labels) in [("old", json!({"sparkoperator.k8s.io/app-name": "old"})), ("other", json!({}))] {
        let metadata = json!({"name": format!("{name}-ui-svc"), "labels": labels});
        world.objects(SERVICE).create(json!({"metadata": metadata, "spec": {"clusterIP": "None"}})).await;
        world.until_status(&world.submit(name, &Job::quick()).await, "STARTING WAITING_FOR_OPERATOR").await;
    }
    assert!(world.objects(SERVICE).get("old-ui-svc").await.is_none());
    assert!(world.objects(SERVICE).get("other-ui-svc").await.is_some());
}

#[tokio::test]
async fn a_collision_that_still_happens_is_healed() {
    for version in [Kubeflow::V1, Kubeflow::V2] {
        let world = World::setup().operator(Operator::None).flags("--driver-grace 5s").start().await;
        let run = world.submit("job", &Job::quick()).await;
        world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
        let first = world.applications().until_present("job").await;
        world.plant_pod("job-driver", driver_labels("job", None), "1h").await;
        // The operator begins only now, so its submission is sure to meet that pod.
        let operator = version.run(Scope::new(&world.kube, Some(&world.namespace)));
        let _operator = AbortOnDropHandle::new(tokio::spawn(operator));
        world.until(&run, |run| run.state == State::Pending && states(run).len() == 3).await;
        world.pods().force_delete("job-driver").await;
        world.ends(&run, "SUCCEEDED").await;
        assert_ne!(world.applications().get("job").await.unwrap()["metadata"]["uid"], first["metadata"]["uid"]);
        assert!(world.raw("GET", "/metrics").send().await.unwrap().text().await.unwrap().contains("heals_total 1"));
        assert_eq!(world.witness.drivers(&run.run_id).await, 1);
    }
}

#[tokio::test]
async fn a_blank_application_costs_no_list_of_pods_until_a_stranger_has_its_drivers_name() {
    let world = World::setup().proxied().operator(Operator::None).flags("--driver-grace 1s").start().await;
    let lists = world.proxy().count("list", "pods");
    let run = world.submit("job", &Job::quick()).await;
    // One read of each kind comes before the create.
    eventually("the grace to pass", async || (world.proxy().count("get", "pods") > 1).then_some(())).await;
    world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
    assert_eq!(world.proxy().count("list", "pods"), lists + 1);
    world.plant_pod("job-driver", json!({}), "1h").await;
    world.applications().patch("job", json!({"metadata": {"annotations": {"wakes": "the gateway"}}})).await;
    world.until(&run, |run| run.state == State::Pending && states(run).len() == 3).await;
}

fn collision() -> serde_json::Value {
    json!({"applicationState": {"state": "FAILED", "errorMessage": "driver pod already exist"}, "driverInfo": {}})
}

#[tokio::test]
async fn a_run_is_healed_three_times_and_no_more() {
    // A blank object is healed after the grace, which must not come before the operator's report.
    let world = World::setup().operator(Operator::None).flags("--driver-grace 15s").start().await;
    let (run, mut last) = (world.submit("job", &Job::quick()).await, Value::Null);
    for _ in 0..4 {
        last = world.applications().until("job", |job| job["metadata"]["uid"] != last).await["metadata"]["uid"].clone();
        world.plant_pod("job-driver", driver_labels("job", None), "1h").await;
        world.pods().until_deleting("job-driver").await;
        world.applications().set_status("job", collision()).await;
        world.pods().force_delete("job-driver").await;
    }
    world.ends(&run, "FAILED SUBMISSION_FAILED retryable").await;
}

#[tokio::test]
async fn a_collision_without_a_leftover_pod_is_not_healed() {
    let world = World::setup().operator(Operator::None).flags("--driver-grace 1s").start().await;
    let run = world.submit("job", &Job::quick()).await;
    let created = world.applications().until_present("job").await;
    world.applications().set_status("job", collision()).await;
    world.ends(&run, "FAILED SUBMISSION_FAILED retryable").await;
    assert_eq!(world.applications().get("job").await.unwrap()["metadata"]["uid"], created["metadata"]["uid"]);
}

#[tokio::test]
async fn a_driver_or_an_application_that_lands_after_its_run_has_ended_is_removed() {
    let world = World::start().await;
    let old = world.run("job", &Job::quick().endless()).await;
    world.cancel(&old).await;
    world.ends(&old, "CANCELLED CANCEL_REQUESTED").await;
    let strays = async || {
        world.plant_pod("job-late", driver_labels("job", Some(&old.run_id)), "0s").await;
        world.pods().until_gone("job-late").await;
    };
    strays().await;
    let late = Job::quick().endless().set("/metadata/labels", json!({"sparkgate.dev/run-id": old.run_id}));
    world.applications().create(late.set("/metadata/finalizers", json!(["sparkgate.dev/verdict"])).named("job")).await;
    world.applications().until_gone("job").await;
    let new = world.run("job", &Job::quick().endless()).await;
    strays().await;
    assert_eq!(status(&world.now(&new).await), "RUNNING");
    assert_eq!(world.witness.pods(&old.run_id).await, 0);
}

#[tokio::test]
async fn a_stray_is_removed_while_the_names_next_run_is_stopping() {
    let world = World::start().await;
    let old = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let stuck = world.run("job", &Job::quick().endless().simulate("stop-takes", "1h")).await;
    world.cancel(&stuck).await;
    world.until(&stuck, |run| says(run, "job-driver")).await;
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "job", "sparkgate.dev/run-id": old.run_id, "spark-role": "driver"});
    world.plant_pod("stray", labels, "0s").await;
    world.pods().until_gone("stray").await;
}
