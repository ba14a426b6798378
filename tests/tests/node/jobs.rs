//! Jobs for a real spark-submit, small enough for a node with two cores.

use futures::TryStreamExt;
use serde_json::json;
use sparkgate::{ErrorReason, LogsParams, Run};
use sparkgate_tests::{Job, PATIENCE, World, eventually, refusal, status};

const PI: &str = "local:///opt/spark/examples/src/main/python/pi.py";
pub const SHORT: &str = "2";
pub const ENDLESS: &str = "20000";

/// PySpark's estimate of pi over so many partitions, with one executor, for Kubeflow's operator.
pub fn pi(partitions: &str) -> Job {
    let small = json!({"cores": 1, "coreRequest": "100m", "memory": "512m"});
    let spec = json!({
        "type": "Python", "mode": "cluster", "sparkVersion": "4.0.1", "image": "spark:4.0.1",
        "mainApplicationFile": PI, "arguments": [partitions], "driver": small, "executor": small,
    });
    Job::quick().set("/spec", spec).set("/spec/driver/serviceAccount", "spark").set("/spec/executor/instances", 1)
}

/// The same for Apache's.
pub fn apache_pi(partitions: &str) -> Job {
    let conf = json!({
        "spark.executor.instances": "1",
        "spark.kubernetes.container.image": "spark:4.0.1",
        "spark.kubernetes.authenticate.driver.serviceAccountName": "spark",
        "spark.kubernetes.driver.request.cores": "100m",
        "spark.kubernetes.executor.request.cores": "100m",
    });
    let spec = json!({"runtimeVersions": {"sparkVersion": "4.0.1"}, "pyFiles": PI, "driverArgs": [partitions], "sparkConf": conf});
    Job::apache().set("/spec", spec)
}

/// Its driver runs this in place of Spark, and exits 0 on SIGTERM.
pub fn scripted(job: Job, script: &str) -> Job {
    job.pod(json!({"containers": [{"command": ["sh", "-c", format!("trap 'exit 0' TERM; ({script}) & wait $!")]}]}))
}

pub async fn log(world: &World, run: &Run) -> String {
    let params = LogsParams { run_id: Some(run.run_id.clone()), ..Default::default() };
    world.app(&run.name).logs(&params).map_ok(|chunk| chunk.text).try_collect().await.unwrap()
}

/// The main job: one that runs with an executor is replaced, and its successor's result is read from Logs.
pub async fn replace_while_it_runs(world: &World, old: &Job, new: &Job) {
    let first = world.submit("job", old).await;
    world.until(&first, |run| run.executors.is_some_and(|executors| executors.running == 1)).await;
    let second = world.replace("job", new).await;
    world.ends(&first, "REPLACED REPLACE_REQUESTED").await;
    let second = world.ends(&second, "SUCCEEDED").await;
    let output = log(world, &second).await;
    assert!(output.contains("Pi is roughly 3.1") && output.contains("Registered executor"), "{output}");
    assert!(!output.contains("ERROR AbstractWatchManager"), "{output}");
    assert!(second.history.iter().all(|step| step.reason.as_deref() != Some("VOLUME_MOUNT")), "{second:#?}");
    world.witness.assert_no_overlap().await;
}

/// A job whose driver is evicted finishes on its second attempt, while one Watch and one Logs follow it throughout.
pub async fn evict_while_it_runs(world: &World, job: &Job) {
    let run = world.submit_with("job", job, json!({"retries": 1, "retryDelaySeconds": 1})).await;
    // Without the client, which would hide a broken stream.
    let follow = async |call: &str| {
        let request = world.request("GET", &format!("job/{call}runId={}", run.run_id)).timeout(3 * PATIENCE);
        request.send().await.unwrap().text().await.unwrap()
    };
    let evict = async {
        let driver = world.running_attempt(&run, 1).await;
        eventually("an executor", async || (world.witness.pods(&run.run_id).await == 2).then_some(())).await;
        world.pods().evict(&driver).await;
    };
    let (events, output, ()) = tokio::join!(follow("watch?"), follow("logs?follow=true&"), evict);
    let changes = events.lines().filter_map(|line| serde_json::from_str::<Run>(line.strip_prefix("data: ")?).ok());
    let changes = Vec::from_iter(changes);
    let mut seen = Vec::from_iter(changes.iter().map(status));
    seen.retain(|it| ["RUNNING", "STARTING RESTARTING", "SUCCEEDED"].contains(&&**it));
    seen.dedup();
    assert_eq!(seen, ["RUNNING", "STARTING RESTARTING", "RUNNING", "SUCCEEDED"], "{events}");
    let ends = changes.last().unwrap().attempts.iter().map(|it| (it.attempt, it.reason.as_deref()));
    assert_eq!(Vec::from_iter(ends), [(1, Some("DRIVER_EVICTED")), (2, None)]);
    assert!(output.matches("Running Spark version").count() == 2 && output.contains("Pi is roughly 3.1"), "{output}");
    world.witness.assert_no_overlap().await;
}

/// A Livy batch runs through a profile and a queue, and the profile's limit on memory is exactly what its pods then ask for.
pub async fn run_batch(world: &World) {
    let like = pi(SHORT);
    let mut defaults = like.0["spec"].clone();
    defaults
        .as_object_mut()
        .unwrap()
        .retain(|field, _| !["mainApplicationFile", "arguments"].contains(&field.as_str()));
    let entry = json!({"apiVersion": like.0["apiVersion"], "kind": "SparkApplication", "defaults": {"spec": defaults}});
    let limit = async |mebibytes: u64| {
        let limits = json!({"memory": format!("{mebibytes}Mi")});
        world.set_profile("default", json!({"manifests": [entry], "limits": limits, "run": {"queue": "q"}})).await;
    };
    let batches = format!("/livy/{}/batches", world.namespace);
    let batch =
        json!({"file": PI, "args": [ENDLESS], "driverMemory": "600m", "executorMemory": "1100m", "numExecutors": "1"});
    // Python's overhead is 40%, and at least 384 MiB.
    let (driver, executor) = (600 + 384, 1100 + 440);
    world.set_queue("q", json!({"maxStarting": 1})).await;
    limit(driver + executor - 1).await;
    assert_eq!(world.raw("POST", &batches).json(&batch).send().await.unwrap().status(), 422);
    limit(driver + executor).await;
    let created: serde_json::Value =
        world.raw("POST", &batches).json(&batch).send().await.unwrap().json().await.unwrap();
    let run = world.app(&format!("livy-{}", created["id"])).get(None, &Default::default()).await.unwrap();
    world.until(&run, |run| run.executors.is_some_and(|executors| executors.running == 1)).await;
    let asked = |pod: &serde_json::Value| {
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"].as_str().map(String::from)
    };
    let mut asked = Vec::from_iter(world.pods().list().await.iter().filter_map(asked));
    asked.sort();
    assert_eq!(asked, [executor, driver].map(|mebibytes| format!("{mebibytes}Mi")));

    let batch = format!("{batches}/{}", created["id"]);
    let log = world.raw("GET", &format!("{batch}/log?from=0")).send().await.unwrap().text().await.unwrap();
    assert!(log.contains("Running Spark version"), "{log}");
    world.raw("DELETE", &batch).send().await.unwrap().error_for_status().unwrap();
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

/// The gateway refuses the `typo`, and the next job runs. Created directly, it makes the operator complain, and miss the next.
pub async fn only_the_gateway_keeps_it_out(world: &World, typo: &Job, good: &Job, complaint: &str) {
    assert_eq!(refusal(world.try_submit("typo", "k", typo).await).reason, ErrorReason::InvalidManifest);
    world.ends(&world.submit("spared", good).await, "SUCCEEDED").await;

    let applications = world.applications();
    let create = async || {
        applications.0.create(&Default::default(), &serde_json::from_value(typo.named("typo")).unwrap()).await.ok()
    };
    eventually("the API server to take it", create).await;
    eventually("the complaint", async || world.operators[0].output().contains(complaint).then_some(())).await;
    world.ends(&world.submit_within("missed", good, 20).await, "FAILED START_TIMEOUT retryable").await;
    assert_eq!(applications.get("missed").await.and_then(|it| it.get("status").cloned()), None);
    applications.delete("typo").await;
}
