//! Durability, retention, and what the gateway costs the API server.

use std::pin::pin;

use futures::{TryStreamExt, future::join_all};
use serde_json::{Value, json};
use sparkgate::{Client, Run, State};
use sparkgate_sandbox::{proxy::Fault, stand_in::Type, tools};
use sparkgate_tests::{Job, Operator, World, eventually, refusal, says, states};

#[tokio::test]
async fn an_accepted_replace_completes_through_kill_9_and_its_watch_resumes() {
    let mut world = World::setup().flags("--lease-duration 3s").start().await;
    let old = world.run("job", &Job::quick().endless().simulate("stop-takes", "1s")).await;
    let new = world.replace("job", &Job::quick()).await;
    let mut changes = pin!(world.app("job").watch(None));
    let first = changes.try_next().await.unwrap().unwrap();
    world.gateway.kill();
    world.gateway.resume().await;
    let seen: Vec<Run> = [vec![first], changes.try_collect().await.unwrap()].concat();
    assert!(seen.iter().all(|run| run.run_id == new.run_id));
    assert!(seen.is_sorted_by_key(|run| run.sequence));
    assert_eq!(seen.last().unwrap().state, State::Succeeded);
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
    assert_eq!(world.witness.all_drivers().await, 2);
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_job_whose_create_was_never_recorded_is_adopted_after_a_crash_and_not_run_again() {
    let mut world = World::setup().proxied().flags("--lease-duration 3s --driver-grace 1s").start().await;
    world.proxy().inject([Fault::Status(500).on("update", "sparkslots")]);
    let run = world.submit("job", &Job::quick()).await;
    world.applications().until_state("job", "COMPLETED").await;
    world.gateway.kill();
    world.proxy().heal();
    world.applications().delete("job").await;
    world.pods().until_gone("job-driver").await;
    world.gateway.resume().await;
    world.ends(&run, "SUCCEEDED").await;
    world.applications().until_gone("job").await;
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn another_replica_takes_over_when_the_leader_stops() {
    let mut world = World::setup().flags("--lease-duration 1h").start().await;
    let old = world.run("job", &Job::quick().endless()).await;
    let replica = world.replica().await;
    world.client = Client::new(&replica.url).unwrap();
    assert!(!replica.log().contains("is the leader"));
    world.gateway.stop().await;
    world.ends(&world.replace("job", &Job::quick()).await, "SUCCEEDED").await;
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
}

#[tokio::test]
async fn a_new_name_is_acknowledged_after_one_write_and_no_read() {
    let world = World::setup().proxied().start().await;
    // Everything else hangs, so the answer cannot have waited for it.
    world.proxy().inject([
        Fault::Silence.on("get list update patch delete dryrun", ""),
        Fault::Silence.on("create", "events sparkapplications"),
    ]);
    let answer = world
        .request("POST", "job/submit")
        .header("idempotency-key", "k")
        .body(Job::quick().text())
        .send()
        .await
        .unwrap();
    assert_eq!(answer.status(), 202);
    assert_eq!(world.proxy().count("create update", "sparkslots"), 1);
}

#[tokio::test]
async fn watchers_of_an_idle_run_cause_no_requests() {
    let world = World::setup().proxied().flags("--lease-duration 6s").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world
        .until(&run, |run| {
            run.operator_state.as_deref() == Some("RUNNING") && run.executors.is_some_and(|e| e.running == 1)
        })
        .await;
    // Moving the manifest out of the slot is the last write that the start needs.
    world.slots().until("job", |slot| !slot["metadata"]["annotations"].to_string().contains("manifest")).await;
    let requests =
        || world.proxy().count("get list create update patch delete", "sparkslots sparkruns sparkapplications pods");
    let before = requests();
    let mut watchers: Vec<_> = (0..20).map(|_| Box::pin(world.app("job").watch(Some(&run.run_id)))).collect();
    join_all(watchers.iter_mut().map(async |watcher| watcher.try_next().await.unwrap().unwrap())).await;
    let renewals = world.proxy().count("update", "leases");
    eventually("three renewals of the Lease", async || {
        (world.proxy().count("update", "leases") > renewals + 3).then_some(())
    })
    .await;
    assert_eq!(requests(), before);
}

/// Moves the end of the name's latest run into the past.
async fn backdate(world: &World, name: &str, hours: i64) {
    let time = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours));
    world.edit_record(name, |record| record["run"]["finishedAt"] = time.clone()).await;
}

#[tokio::test]
async fn a_finished_application_stays_until_its_ttl_or_the_end_of_retention() {
    let world = World::setup().flags("--retention 10h").start().await;
    let finish = async |name: &str, job: Job| {
        let run = world.ends(&world.try_submit(name, "k", &job).await.unwrap().run.unwrap(), "SUCCEEDED").await;
        let kept = world.applications().until(name, |job| job["metadata"]["finalizers"].is_null()).await;
        assert!(kept["spec"]["timeToLiveSeconds"].is_null());
        run
    };
    let (short, long) =
        (finish("short", Job::quick().set("/spec/timeToLiveSeconds", 0)).await, finish("long", Job::quick()).await);
    backdate(&world, "long", 1).await;
    backdate(&world, "short", 1).await;
    world.pods().until_gone("short-driver").await;
    assert_eq!(world.applications().get("short").await, None);
    assert_eq!(world.now(&short).await.state, State::Succeeded);
    assert!(world.pods().get("long-driver").await.is_some());

    backdate(&world, "long", 11).await;
    world.slots().until_gone("long").await;
    assert_eq!((world.applications().get("long").await, world.pods().get("long-driver").await), (None, None));
    let again = world.try_submit("long", "k", &Job::quick()).await.unwrap();
    assert_ne!(again.run.unwrap().run_id, long.run_id);
}

#[tokio::test]
async fn past_the_count_the_oldest_runs_go_early_with_a_warning() {
    let world = World::setup().flags("--max-retained-runs 2").start().await;
    let mut runs = Vec::new();
    for name in ["old", "job", "job", "job"] {
        runs.push(world.ends(&world.submit(name, &Job::quick()).await, "SUCCEEDED").await);
    }
    world.slots().until_gone("old").await;
    let listed = async || world.app("job").runs(&Default::default()).await.unwrap().runs;
    assert_eq!(
        eventually("the oldest to go", async || Some(listed().await).filter(|runs| runs.len() == 2)).await,
        [runs[3].clone(), runs[2].clone()]
    );
    // A Get by id is answered from the cache, which hears of the slot's deletion only through its watch.
    let oldest = async || world.app("old").get(Some(&runs[0].run_id), &Default::default()).await;
    let answer = eventually("the run to be forgotten", async || Some(oldest().await).filter(Result::is_err)).await;
    assert_eq!(refusal(answer).status, 404);
    eventually("the warning", async || world.gateway.log().contains("--max-retained-runs").then_some(())).await;
}

#[tokio::test]
async fn a_namespace_with_a_running_job_can_be_deleted() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let namespaces = world.global(Type("v1", "Namespace"));
    namespaces.delete(&world.namespace).await;
    namespaces.until_gone(&world.namespace).await;
    let wait = async || Some(world.app("job").wait(&run.run_id).await).filter(Result::is_err);
    assert_eq!(refusal(eventually("the cache to forget the run", wait).await).status, 404);
}

#[tokio::test]
async fn an_application_whose_slot_is_deleted_is_released_and_left_running() {
    let world = World::start().await;
    world.run("job", &Job::quick().endless()).await;
    world.slots().delete("job").await;
    let released = world.applications().until("job", |job| job["metadata"]["finalizers"].is_null()).await;
    assert!(released["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(refusal(world.try_submit("job", "k", &Job::quick()).await).status, 409);
}

#[tokio::test]
async fn each_change_of_state_is_an_event_and_kubectl_shows_the_runs() {
    let world = World::setup().operator(Operator::Kubeflow2).start().await;
    let old = world.run("job", &Job::quick().endless()).await;
    let new = world.ends(&world.replace("job", &Job::quick().failing()).await, "FAILED DRIVER_FAILED").await;
    for run in [world.now(&old).await, new.clone()] {
        let of_run = |event: &Value| event["metadata"]["labels"]["sparkgate.dev/run-id"] == *run.run_id;
        let events =
            async || world.objects(Type("v1", "Event")).list().await.into_iter().filter(of_run).collect::<Vec<_>>();
        let events =
            eventually("the Events", async || Some(events().await).filter(|events| events.len() == states(&run).len()))
                .await;
        let last = events.iter().find(|event| event["reason"] == format!("{:?}", run.state)).unwrap();
        assert!(says(&run, last["message"].as_str().unwrap().rsplit(": ").next().unwrap()));
        assert_eq!(last["type"], if run.state == State::Failed { "Warning" } else { "Normal" });
    }
    let archived = eventually("the SparkRun", async || world.spark_runs().list().await.pop()).await;
    let mut kubectl = tokio::process::Command::new(tools::find("kubectl").await.unwrap());
    kubectl.arg("--kubeconfig").arg(&world.access.kubeconfig).arg("--cache-dir").arg(world.scratch.path());
    let table = String::from_utf8(
        kubectl.args(["get", "sparkslots,sparkruns", "-n", &world.namespace]).output().await.unwrap().stdout,
    )
    .unwrap();
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(&format!("job FAILED DRIVER_FAILED {}", new.run_id)), "{table}");
    assert!(words.contains("job REPLACED REPLACE_REQUESTED"), "{table}");

    let edit = kube::api::Patch::Merge(json!({"spec": {"record": {"run": {"state": "SUCCEEDED"}}}}));
    let edited =
        world.spark_runs().0.patch(archived["metadata"]["name"].as_str().unwrap(), &Default::default(), &edit).await;
    assert!(edited.unwrap_err().to_string().contains("never changes"));
}
