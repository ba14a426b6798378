//! Livy's batch API, over plain HTTP. The Python suite runs Livy's real clients against it.

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{Job, Operator, World, eventually};

use crate::profiles::entry;

fn request(world: &World, method: &str, tail: &str) -> RequestBuilder {
    world.raw(method, &format!("/livy/{}/batches{tail}", world.namespace))
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn get(world: &World, tail: &str) -> Value {
    let (status, body) = answer(request(world, "GET", tail)).await;
    assert_eq!(status, 200, "{body}");
    body
}

async fn post(world: &World, body: &Value) -> u64 {
    let (status, batch) = answer(request(world, "POST", "").json(body)).await;
    assert_eq!(status, 201, "{batch}");
    batch["id"].as_u64().unwrap()
}

async fn until_state(world: &World, id: u64, state: &str) {
    let reached =
        async || (get(world, &format!("/{id}/state")).await == json!({"id": id, "state": state})).then_some(());
    eventually(&format!("the batch to be {state}"), reached).await;
}

fn batch() -> Value {
    json!({"file": "local:///job.jar", "className": "a.Job"})
}

/// A default profile that makes every batch behave as this job does.
async fn behave_like(world: &World, job: Job) {
    world.set_profile("default", entry(&job, job.0["spec"].clone(), json!({}))).await;
}

#[tokio::test]
async fn a_batch_runs_is_listed_and_read_on_any_replica_and_is_killed() {
    let mut world = World::setup().flags("--livy").start().await;
    behave_like(&world, Job::quick().endless().simulate("log-lines", "250")).await;
    world.set_queue("nightly", json!({"paused": true})).await;
    let mut body = batch();
    (body["name"], body["proxyUser"], body["queue"], body["numExecutors"]) =
        (json!("Daily <b>"), json!("ann"), json!("nightly"), json!("3"));
    let (status, created) = answer(request(&world, "POST", "").json(&body)).await;
    let id = created["id"].as_u64().unwrap();
    let expected = json!({
        "id": id, "name": "Daily <b>", "owner": null, "proxyUser": "ann", "state": "not_started", "appId": null,
        "appInfo": {"driverLogUrl": null, "sparkUiUrl": null},
        "log": [format!("sparkgate: QUEUED: WAITING_IN_QUEUE: number 1 in the queue {}/nightly, which is paused", world.namespace)],
    });
    assert!(id < 1 << 53 && (status, &created) == (201, &expected), "{created}");
    assert_eq!(get(&world, &format!("/{id}/log")).await["id"], id);
    let second = post(&world, &body).await;
    let listed = get(&world, "?from=1").await;
    assert_eq!((&listed["total"], &listed["sessions"][0]["id"]), (&json!(2), &json!(second)));

    world.gateway.stop().await;
    world.gateway = world.replica().await;
    assert_eq!(get(&world, &format!("/{id}")).await, expected);
    assert_eq!(answer(request(&world, "DELETE", &format!("/{second}"))).await, (200, json!({"msg": "deleted"})));
    until_state(&world, second, "killed").await;
    world.queues().set_spec("nightly", json!({})).await;
    until_state(&world, id, "running").await;
    let spec = &world.applications().get(&format!("livy-{id}")).await.unwrap()["spec"];
    assert_eq!(
        (&spec["sparkConf"]["spark.executor.instances"], &spec["executor"]["instances"]),
        (&json!("3"), &Value::Null)
    );

    let whole = async || {
        Some(get(&world, &format!("/{id}/log?from=0&size=-1")).await).filter(|log| log["total"].as_u64() >= Some(250))
    };
    let all = eventually("the whole log", whole).await["log"].as_array().unwrap().clone();
    assert_eq!(get(&world, &format!("/{id}/log?from=100&size=3")).await["log"], json!(all[100..103]));
    let tail = get(&world, &format!("/{id}/log")).await;
    assert_eq!(
        (tail["log"].as_array().unwrap().len(), tail["from"].as_u64().map(|from| from + 100)),
        (100, tail["total"].as_u64())
    );
    assert_eq!(get(&world, &format!("/{id}/log?from=9999")).await["log"], json!([]));
    answer(request(&world, "DELETE", &format!("/{id}"))).await;
    until_state(&world, id, "killed").await;
    for unknown in ["/7", "/7/state", "/7/log", "/-1", "/x"] {
        assert_eq!(answer(request(&world, "GET", unknown)).await.0, 404);
    }
}

#[tokio::test]
async fn a_key_makes_a_repeated_post_the_same_batch_whatever_becomes_of_the_profile() {
    let world = World::setup().flags("--livy").operator(Operator::Apache).start().await;
    behave_like(&world, Job::apache()).await;
    let mut keyed = batch();
    keyed["conf"] = json!({"sparkgate.key": "2026-02-01"});
    let id = post(&world, &keyed).await;
    until_state(&world, id, "success").await;
    assert_eq!(world.applications().list().await[0]["apiVersion"], "spark.apache.org/v1");

    behave_like(&world, Job::quick()).await;
    assert_eq!(post(&world, &keyed).await, id);
    let by_header =
        |key: &str, body: &Value| answer(request(&world, "POST", "").header("idempotency-key", key).json(body));
    let (_, replayed) = by_header("2026-02-01", &batch()).await;
    assert_eq!((&replayed["id"], &replayed["state"]), (&json!(id), &json!("success")));
    assert_eq!(by_header("other", &keyed).await.0, 400);
    keyed["args"] = json!(["changed"]);
    assert_eq!(by_header("2026-02-01", &keyed).await.1["reason"], "IDEMPOTENCY_KEY_REUSED");
    keyed["conf"]["sparkgate.ifChanged"] = "replay".into();
    assert_eq!(post(&world, &keyed).await, id);
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn a_failure_is_dead_and_neither_a_lost_log_nor_an_outage_fails_a_poll() {
    let world = World::setup().flags("--livy").proxied().start().await;
    behave_like(&world, Job::quick()).await;
    let succeeded = post(&world, &batch()).await;
    behave_like(&world, Job::quick().failing()).await;
    let failed = post(&world, &batch()).await;
    until_state(&world, succeeded, "success").await;
    until_state(&world, failed, "dead").await;
    let last_line =
        async |id: u64| get(&world, &format!("/{id}/log?size=1")).await["log"][0].as_str().unwrap().to_owned();
    assert!(last_line(failed).await.starts_with("sparkgate: FAILED: DRIVER_FAILED: "));

    world.pods().force_delete(&format!("livy-{succeeded}-driver")).await;
    eventually("the log to be gone", async || {
        last_line(succeeded).await.contains("the driver's pod is gone").then_some(())
    })
    .await;
    world.proxy().inject([Fault::Status(500).on("", "")]);
    until_state(&world, succeeded, "success").await;
    assert!(last_line(succeeded).await.starts_with("sparkgate: the driver's log cannot be read"));
}

#[tokio::test]
async fn it_has_the_rights_the_limits_and_the_audit_of_the_other_calls() {
    let world = World::setup().flags("--livy --auth kubernetes").operator(Operator::None).start().await;
    let mut profile = entry(&Job::quick(), Job::quick().0["spec"].take(), json!({}));
    profile["limits"] = json!({"executors": 5});
    world.set_profile("default", profile).await;
    let mut tokens = Vec::new();
    for verb in ["create", "get", "list", "delete"] {
        tokens.push((verb, world.caller(verb, &[&format!("{verb} sparkapplications.sparkoperator.k8s.io")]).await));
    }
    let create = || request(&world, "POST", "").bearer_auth(&tokens[0].1);
    let (_, created) = answer(create().json(&batch())).await;
    let (id, user) = (&created["id"], format!("system:serviceaccount:{}:create", world.namespace));
    assert_eq!(created["owner"], user);
    let calls = [("POST", "".into(), "create"), ("GET", "".into(), "list"), ("DELETE", format!("/{id}"), "delete")];
    let reads = ["", "/state", "/log"].map(|tail| ("GET", format!("/{id}{tail}"), "get"));
    for (method, tail, needs) in calls.into_iter().chain(reads) {
        assert_eq!(answer(request(&world, method, &tail).json(&batch())).await.0, 401);
        for (verb, token) in &tokens {
            let (status, body) = answer(request(&world, method, &tail).bearer_auth(token).json(&batch())).await;
            assert!(if *verb == needs { status < 300 } else { status == 403 }, "{verb} {method} {tail}: {body}");
        }
    }
    let (_, log) = answer(request(&world, "GET", &format!("/{id}/log")).bearer_auth(&tokens[1].1)).await;
    assert!(log["log"][0].as_str().unwrap().contains("may not get pods/log"), "{log}");
    let is_audited = |call: &str| {
        world
            .gateway
            .log()
            .lines()
            .any(|line| ["audit", call, &format!("livy-{id}")].iter().all(|word| line.contains(word)))
    };
    eventually("the audit lines", async || (is_audited("Submit") && is_audited("Cancel")).then_some(())).await;

    let mut large = batch();
    large["numExecutors"] = 6.into();
    assert_eq!(answer(create().json(&large)).await.1["reason"], "REJECTED");
    assert_eq!(answer(create().json(&json!({"file": "local:///a.py", "kind": "pyspark"}))).await.0, 400);
    assert_eq!(answer(create().body(vec![b' '; 4 << 20])).await.0, 413);
}

#[tokio::test]
async fn it_is_off_unless_asked_for_and_no_other_sites_page_can_use_it() {
    let mut world = World::setup().operator(Operator::None).start().await;
    behave_like(&world, Job::quick()).await;
    assert_eq!(answer(request(&world, "POST", "").json(&batch())).await.0, 404);
    world.gateway = world.replica_with(vec![("SPARKGATE_LIVY", "true".into())]).await;
    // A form can send this without asking first.
    let form = || request(&world, "POST", "").header("content-type", "text/plain").body(batch().to_string());
    for (header, value) in [("sec-fetch-site", "cross-site"), ("origin", "https://other.example")] {
        assert_eq!(answer(form().header(header, value)).await.0, 403);
    }
    assert_eq!(world.slots().list().await.len(), 0);
    assert_eq!(answer(form()).await.0, 201);
}
