//! Traces, metrics and logs: what they hold, and what they never do.

use std::sync::Arc;

use axum::{Router, body::Bytes, routing::post};
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};
use sparkgate::RunResult;
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{DRIVER, Job, Play, World, eventually, http, refusal, says, waiting};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

const TRACE: &str = "11111111111111111111111111111111";
const SECRET: &str = "hunter2";

/// An OTLP receiver's URL, and what it has been sent.
async fn receiver() -> (String, Arc<Mutex<Vec<Span>>>, AbortOnDropHandle<std::io::Result<()>>) {
    let (listener, spans) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<Span>>>::default());
    let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), spans.clone());
    let take = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        shared.lock().extend(resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans));
    };
    let serving = axum::serve(listener, Router::new().route("/v1/traces", post(take)));
    (url, spans, AbortOnDropHandle::new(tokio::spawn(serving.into_future())))
}

fn lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

async fn metrics(world: &World) -> String {
    world.raw("GET", "/metrics").send().await.unwrap().text().await.unwrap()
}

async fn until_metrics(world: &World, wanted: &[&str]) {
    for line in wanted {
        eventually(line, async || {
            metrics(world).await.lines().any(|found| found == format!("sparkgate_{line}")).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn a_callers_trace_runs_from_one_replicas_acceptance_to_anothers_verdict() {
    let (url, spans, _receiver) = receiver().await;
    let mut world = World::setup().flags(&format!("--otlp-endpoint {url} --log-format json")).start().await;
    world.run("job", &Job::quick().endless()).await;
    let (mut follower, _its_proxy) = world.follower().await;
    let replace = http().post(format!("{}/v1/namespaces/{}/applications/job/replace", follower.url, world.namespace));
    let replace =
        replace.header("idempotency-key", "k").header("traceparent", format!("00-{TRACE}-2222222222222222-01"));
    let run = replace.body(Job::quick().text()).send().await.unwrap().json::<RunResult>().await.unwrap().run.unwrap();
    world.ends(&run, "SUCCEEDED").await;
    follower.stop().await;
    world.gateway.stop().await;

    let mut spans = spans.lock().clone();
    assert_eq!(spans.iter().filter(|span| span.name == "stop").count(), 1);
    spans.retain(|span| span.trace_id == [0x11; 16]);
    let call = spans.remove(spans.iter().position(|span| span.name == "Replace").unwrap());
    assert_eq!(call.parent_span_id, [0x22; 8]);
    spans.sort_by_key(|span| span.end_time_unix_nano);
    assert_eq!(spans.iter().map(|span| &*span.name).collect::<Vec<_>>(), ["drain", "create", "verdict"]);
    for span in &spans {
        assert!(span.parent_span_id == call.span_id && format!("{:?}", span.attributes).contains(&run.run_id));
    }
    let of_run = |log: String| lines(&log).into_iter().filter(|line| line["run"] == *run.run_id).collect::<Vec<_>>();
    let (accepting, leading) = (of_run(follower.log()), of_run(world.gateway.log()));
    assert_eq!(
        (&accepting[0]["message"], &leading.last().unwrap()["message"]),
        (&json!("PENDING"), &json!("SUCCEEDED"))
    );
    assert!(accepting.iter().chain(&leading).all(|line| line["trace_id"] == TRACE));
}

#[tokio::test]
async fn each_change_has_one_audit_line_and_no_token_or_manifest_value_is_written_anywhere() {
    let (url, spans, _receiver) = receiver().await;
    let flags = format!("--auth kubernetes --otlp-endpoint {url} --log-format json");
    let setup = World::setup().flags(&flags).env(vec![("RUST_LOG", "trace".into())]);
    let job = Job::quick().set("/spec/image", SECRET).set("/metadata/labels/team", SECRET);
    let mut play = Play::new(setup, job.clone()).await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Pending", waiting("ErrImagePull", SECRET)).await;
    play.world.until(&play.run, |run| says(run, SECRET)).await;
    play.world.pods().force_delete("job-driver").await;
    play.report("SUBMISSION_FAILED", SECRET).await;
    play.world.until(&play.run, |run| run.is_final).await;

    let (world, key) = (&play.world, play.run.idempotency_key.clone());
    let token = world.caller("reader", &["get sparkapplications.sparkoperator.k8s.io"]).await;
    world.try_submit("job", &key, &job).await.unwrap();
    assert!(
        refusal(world.try_submit("job", "a\" b", &job.clone().set("/spec/type", SECRET)).await).detail.contains(SECRET)
    );
    world.app_as(&token, "job").get(None, &Default::default()).await.unwrap();
    refusal(world.app_as(&token, "job").replace("b", job.text(), &Default::default()).await);
    refusal(world.app_as(SECRET, "job").replace("c", job.text(), &Default::default()).await);
    world.cancel(&play.run).await;
    let scraped = metrics(world).await;
    play.world.gateway.stop().await;

    let log = play.world.gateway.log();
    let audit = lines(&log).into_iter().filter(|line| line["target"] == "audit");
    let audit: Vec<Value> =
        audit.map(|line| json!(["user", "call", "name", "key", "outcome", "run"].map(|field| &line[field]))).collect();
    let (reader, id) = (format!("system:serviceaccount:{}:reader", play.world.namespace), &play.run.run_id);
    let expected = json!([
        ["admin", "Submit", "job", key, "ACCEPTED", id],
        ["admin", "Submit", "job", key, "REPLAYED", id],
        ["admin", "Submit", "job", "a\" b", "INVALID_MANIFEST", null],
        [reader, "Replace", "job", "b", "PERMISSION_DENIED", null],
        [null, "Replace", "job", null, "UNAUTHENTICATED", null],
        ["admin", "Cancel", "job", null, "UNCHANGED", id],
    ]);
    assert_eq!(json!(audit), expected);
    for written in [log, scraped, format!("{:?}", spans.lock())] {
        assert!(
            written.contains("Submit") && !written.contains(SECRET) && !written.contains(&token[token.len() - 30..]),
            "{written}"
        );
    }
}

#[tokio::test]
async fn a_caller_who_hangs_up_leaves_an_audit_line() {
    let world = World::setup().proxied().start().await;
    world.proxy().inject([Fault::Silence.on("create", "sparkslots")]);
    let call = tokio::spawn(
        world.request("POST", "job/submit").header("idempotency-key", "k").body(Job::quick().text()).send(),
    );
    eventually("the write", async || (world.proxy().count("create", "sparkslots") > 0).then_some(())).await;
    call.abort();
    eventually("the line", async || world.gateway.log().contains("ABANDONED").then_some(())).await;
}

#[tokio::test]
async fn the_metrics_of_runs_can_name_their_namespace() {
    let world = World::setup().flags("--metrics-by-namespace").start().await;
    let team = format!(r#"run_namespace="{}""#, world.namespace);
    let run = world.submit_with("job", &Job::quick().endless(), json!({"retries": 1, "retryDelaySeconds": 600})).await;
    world.pods().evict(&world.running_attempt(&run, 1).await).await;
    until_metrics(&world, &[&format!(r#"runs{{state="STARTING",reason="RESTARTING",{team}}} 1"#)]).await;
    assert!(metrics(&world).await.contains(&format!(r#"longest_wait_seconds{{state="STARTING",{team}}}"#)));
    world.cancel(&run).await;
    let counts = [
        format!(r#"retries_total{{reason="DRIVER_EVICTED",{team}}} 1"#),
        format!(r#"verdicts_total{{state="CANCELLED",reason="CANCEL_REQUESTED",{team}}} 1"#),
    ];
    until_metrics(&world, &counts.each_ref().map(String::as_str)).await;
}

#[tokio::test]
async fn the_metrics_count_what_has_happened_and_name_no_job() {
    let world = World::setup().proxied().flags("--max-retained-runs 1").start().await;
    let old = world.run("nightly", &Job::quick().endless()).await;
    let new = world.running(&world.replace("nightly", &Job::quick().endless()).await).await;
    world.try_replace("nightly", &new.idempotency_key, &Job::quick().endless()).await.unwrap();
    refusal(world.try_submit("nightly", "k", &Job::quick()).await);
    let mut grpc = world.grpc().await;
    grpc.get(sparkgate::v1::GetRequest {
        namespace: world.namespace.clone(),
        name: "absent".into(),
        ..Default::default()
    })
    .await
    .unwrap_err();
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "nightly", "sparkgate.dev/run-id": old.run_id, "spark-role": "driver"});
    world.plant_pod("stray", labels, "0s").await;
    world.pods().until_gone("stray").await;
    let counts = [
        r#"calls_total{call="Replace",protocol="rest",outcome="OK"} 2"#,
        r#"calls_total{call="Submit",protocol="rest",outcome="NAME_IN_USE"} 1"#,
        r#"calls_total{call="Get",protocol="grpc",outcome="NOT_FOUND"} 1"#,
        r#"replays_total{call="Replace"} 1"#,
        r#"verdicts_total{state="REPLACED",reason="REPLACE_REQUESTED"} 1"#,
        r#"runs{state="RUNNING",reason=""} 1"#,
        "lock_wait_seconds_count 4",
        "drain_seconds_count 1",
        "start_seconds_count 2",
        "strays_total 1",
        "stale_runs 0",
        "streams 0",
        "leader 1",
    ];
    until_metrics(&world, &counts).await;
    world.proxy().inject([Fault::Status(503).on("watch", "pods")]);
    until_metrics(&world, &["stale_runs 1"]).await;
    eventually("the errors", async || {
        metrics(&world).await.contains(r#"api_errors_total{verb="WATCH",code="503"}"#).then_some(())
    })
    .await;
    world.proxy().heal();
    world.cancel(&new).await;
    until_metrics(&world, &["early_evictions_total 1", "retained_runs 1"]).await;
    let all = metrics(&world).await;
    assert!(!all.contains("nightly") && !all.contains(&world.namespace));
}
