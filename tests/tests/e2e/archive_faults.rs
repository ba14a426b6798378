//! A log is archived in spite of a disk or a bucket that gives trouble.

use std::{collections::HashMap, sync::Arc};

use axum::{
    body::Bytes,
    http::{Method, StatusCode, Uri},
    response::IntoResponse,
};
use parking_lot::Mutex;
use sparkgate::{Client, LogsParams, Run};
use sparkgate_sandbox::process::Scratch;
use sparkgate_tests::{Job, World, eventually, http};
use tokio::net::TcpListener;

use crate::logs::{in_s3, read};

async fn archived_log(world: &World, run: &Run) -> String {
    world.pods().force_delete("job-driver").await;
    read(world, LogsParams { run_id: Some(run.run_id.clone()), ..Default::default() }).await
}

#[tokio::test]
async fn a_log_that_finds_no_room_under_tmpdir_is_captured_again() {
    let folder = Scratch::new().unwrap();
    let (archive, spool) = (folder.join("archive"), folder.join("missing"));
    let setup = World::setup().flags(&format!("--log-archive {}", archive.display()));
    let world = setup.env(vec![("TMPDIR", spool.display().to_string())]).start().await;
    let run = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let failures = async || world.gateway.metric(r#"log_failures_total{stage="spool"}"#).await;
    eventually("a failure", async || (failures().await > 0.0).then_some(())).await;
    std::fs::create_dir(spool).unwrap();
    let file = archive.join(format!("{}/job/{}/1.log", world.namespace, run.run_id));
    eventually("the upload", async || file.exists().then_some(())).await;
    assert!(archived_log(&world, &run).await.ends_with("exiting with code 0\n"));
}

#[derive(Default)]
struct Bucket {
    objects: HashMap<String, Bytes>,
    refuses_logs: bool,
}

/// Stands in for S3 as it treats someone who may get and put, but not list: a missing key is a 403.
async fn bucket() -> (u16, Arc<Mutex<Bucket>>) {
    let (listener, bucket) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Bucket>>::default());
    let (port, shared) = (listener.local_addr().unwrap().port(), bucket.clone());
    let answer = async move |method: Method, uri: Uri, body: Bytes| {
        let mut bucket = shared.lock();
        let headers = [("etag", "\"1\""), ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")];
        match (method, bucket.objects.get(uri.path()).cloned()) {
            (Method::PUT, _) if bucket.refuses_logs && uri.path().ends_with(".log") => {
                StatusCode::BAD_REQUEST.into_response()
            }
            (Method::PUT, _) => {
                bucket.objects.insert(uri.path().into(), body);
                headers.into_response()
            }
            (_, Some(object)) => (headers, object).into_response(),
            (_, None) => StatusCode::FORBIDDEN.into_response(),
        }
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (port, bucket)
}

#[tokio::test]
async fn a_bucket_that_may_not_be_listed_gets_the_log_of_a_run_that_had_already_ended() {
    let (port, bucket) = bucket().await;
    let mut world = in_s3(port).start().await;
    bucket.lock().refuses_logs = true;
    let run = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.gateway.kill();
    bucket.lock().refuses_logs = false;
    world.gateway.resume().await;
    eventually("the upload", async || bucket.lock().objects.keys().any(|key| key.ends_with(".log")).then_some(()))
        .await;
    assert!(archived_log(&world, &run).await.ends_with("exiting with code 0\n"));
}

#[tokio::test]
async fn while_an_upload_is_retried_every_replica_says_to_ask_again() {
    let (port, bucket) = bucket().await;
    let mut world = in_s3(port).start().await;
    bucket.lock().refuses_logs = true;
    let run = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let failures = async || world.gateway.metric(r#"log_failures_total{stage="upload"}"#).await;
    eventually("a failure", async || (failures().await > 0.0).then_some(())).await;
    let replica = world.replica().await;
    world.pods().force_delete("job-driver").await;
    for url in [&world.gateway.url, &replica.url] {
        let path = format!("{url}/v1/namespaces/{}/applications/job/logs", world.namespace);
        let answer = http().get(path).send().await.unwrap();
        assert_eq!(answer.status(), 503, "{}", answer.text().await.unwrap());
    }
    bucket.lock().refuses_logs = false;
    world.client = Client::new(&replica.url).unwrap();
    assert!(archived_log(&world, &run).await.ends_with("exiting with code 0\n"));
}
