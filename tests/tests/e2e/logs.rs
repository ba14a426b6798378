//! Logs, through the real API server from the stand-in's kubelet, and from the archive.

use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
use sparkgate::{ErrorReason, LogChunk, LogsParams, Run, v1};
use sparkgate_sandbox::{
    process::{Process, Scratch, free_port},
    proxy::Fault,
    tools,
};
use sparkgate_tests::{DRIVER, Job, Operator, Setup, World, cli::sparkgate, eventually, refusal};

use crate::verdicts::let_end;

fn chatty(job: Job, lines: usize, width: usize) -> Job {
    job.simulate("log-lines", &lines.to_string()).simulate("log-width", &width.to_string())
}

/// What a simulated pod prints.
fn printed(pod: &str, lines: usize, width: usize, code: Option<i32>) -> String {
    let numbered: String = (1..=lines).map(|number| format!("line {number} {}\n", "é".repeat(width / 2))).collect();
    format!(
        "{pod} is simulated: no Spark code runs\n{numbered}{}",
        code.map(|code| format!("exiting with code {code}\n")).unwrap_or_default()
    )
}

fn of(run: &Run) -> LogsParams {
    LogsParams { run_id: Some(run.run_id.clone()), ..Default::default() }
}

async fn chunks(world: &World, params: LogsParams) -> Result<Vec<LogChunk>, sparkgate::Error> {
    world.app("job").logs(&params).try_collect().await
}

pub async fn read(world: &World, params: LogsParams) -> String {
    chunks(world, params).await.unwrap().into_iter().map(|chunk| chunk.text).collect()
}

fn archiving(folder: &Scratch) -> Setup {
    World::setup().flags(&format!("--log-archive {}", folder.path().display()))
}

#[tokio::test]
async fn a_log_is_read_whole_by_its_tail_and_from_a_cursor_over_every_protocol() {
    let world = World::start().await;
    let run = world.ends(&world.submit("job", &chatty(Job::quick(), 3000, 50)).await, "SUCCEEDED").await;
    let whole = printed("job-driver", 3000, 50, Some(0));
    let plain = async |query: &str| {
        world.request("GET", &format!("job/logs{query}")).send().await.unwrap().text().await.unwrap()
    };
    assert!(plain("").await == whole && sparkgate(&world, "logs job -f", "").await.1 == whole);
    assert_eq!(
        (plain("?tailLines=1").await, plain("?tailLines=0&follow=true").await),
        ("exiting with code 0\n".into(), String::new())
    );

    let first = chunks(&world, of(&run)).await.unwrap().remove(0);
    assert!(first.text.len() < whole.len());
    let request = v1::LogsRequest {
        namespace: world.namespace.clone(),
        name: "job".into(),
        cursor: first.cursor,
        tail_lines: Some(1),
        ..Default::default()
    };
    let mut grpc = world.grpc().await;
    let rest: String = grpc.logs(request).await.unwrap().into_inner().map(|chunk| chunk.unwrap().text).collect().await;
    assert!(first.text + &rest == whole);
    for bad in [LogsParams { cursor: Some("x".into()), ..of(&run) }, LogsParams { tail_lines: Some(-1), ..of(&run) }] {
        assert_eq!(refusal(chunks(&world, bad).await).reason, ErrorReason::InvalidArgument);
    }
}

#[tokio::test]
async fn follow_waits_for_the_driver_and_covers_every_attempt() {
    let world = World::start().await;
    let job = Job::quick().endless().retries(1).simulate("exit-codes", "1,0").simulate("submit-takes", "1s");
    let run = world.submit("job", &job).await;
    let (params, mut followed) = (LogsParams { follow: true, ..of(&run) }, String::new());
    let mut chunks = pin!(world.app("job").logs(&params));
    for attempt in [1, 2] {
        while followed.matches("line 2 ").count() < attempt {
            followed += &chunks.try_next().await.unwrap().unwrap().text;
        }
        let_end(&world, "job-driver").await;
    }
    followed += &chunks.map_ok(|chunk| chunk.text).try_collect::<String>().await.unwrap();
    assert_eq!(followed, printed("job-driver", 2, 0, Some(1)) + &printed("job-driver", 2, 0, Some(0)));
    assert!(world.now(&run).await.is_final);
}

#[tokio::test]
async fn an_executors_log_is_served_while_its_pod_exists() {
    let world = World::start().await;
    let run = world.submit("job", &Job::quick().endless()).await;
    let params = LogsParams { executor: Some("1".into()), follow: true, ..of(&run) };
    let mut chunks = pin!(world.app("job").logs(&params));
    assert!(chunks.try_next().await.unwrap().unwrap().text.contains("-exec-1 is simulated"));
    world.cancel(&run).await;
    assert!(chunks.try_collect::<Vec<_>>().await.unwrap().pop().unwrap().text.ends_with("exiting with code 143\n"));
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(refusal(self::chunks(&world, params).await).status, 410);
}

#[tokio::test]
async fn a_stream_cut_in_mid_line_or_by_a_crash_resumes_with_no_gap_and_no_repeat() {
    let mut world = World::setup().proxied().flags("--lease-duration 3s").start().await;
    let run = world.run("job", &chatty(Job::quick().endless(), 20, 70_000)).await;
    world
        .proxy()
        .inject([100_001, 333_333, 700_003].map(|bytes| Fault::CutAfter(bytes).on("get", "pods/log").times(1)));
    let (mut chunks, mut text) = (pin!(world.app("job").logs(&LogsParams { follow: true, ..of(&run) })), String::new());
    while !text.contains("line 15 ") {
        text += &chunks.try_next().await.unwrap().unwrap().text;
    }
    assert_eq!(world.proxy().count("get", "pods/log"), 4);
    world.gateway.kill();
    world.gateway.resume().await;
    while !text.contains("line 20 ") || !text.ends_with('\n') {
        text += &chunks.try_next().await.unwrap().unwrap().text;
    }
    assert!(text == printed("job-driver", 20, 70_000, None));
}

#[tokio::test]
async fn a_log_far_larger_than_the_servers_memory_is_served_and_archived() {
    let folder = Scratch::new().unwrap();
    let world = archiving(&folder).start().await;
    let before = world.gateway.peak_memory();
    let run = world.submit("job", &chatty(Job::quick(), 8, 10 << 20)).await;
    let length = async |query: &str| {
        // The answer is 503 while the leader is still copying the log of a driver that has ended.
        let open = async || {
            let response = world.request("GET", &format!("job/logs?runId={}{query}", run.run_id)).send().await.unwrap();
            (response.status() != 503).then_some(response)
        };
        let response = eventually("the log", open).await.error_for_status().unwrap();
        response.bytes_stream().try_fold(0, async |sum, bytes| Ok(sum + bytes.len())).await.unwrap()
    };
    assert!(length("&follow=true").await > 80 << 20);
    world.ends(&run, "SUCCEEDED").await;
    assert!(length("").await > 80 << 20);
    let archived = folder.path().join(format!("{}/job/{}/1.log", world.namespace, run.run_id));
    eventually("the upload", async || archived.exists().then_some(())).await;
    world.pods().delete("job-driver").await;
    assert_eq!(length("&tailLines=7").await >> 20, 60);
    assert!(world.gateway.peak_memory() < before + 40, "{before} MiB became {}", world.gateway.peak_memory());
}

#[tokio::test]
async fn without_an_archive_a_failed_run_keeps_its_last_lines_and_a_successful_one_nothing() {
    let world = World::start().await;
    let failed =
        world.ends(&world.submit("job", &chatty(Job::quick().failing(), 500, 0)).await, "FAILED DRIVER_FAILED").await;
    let succeeded = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.run("job", &Job::quick().endless()).await;
    let kept = read(&world, of(&failed)).await;
    assert!(kept.lines().count() == 50 && printed("job-driver", 500, 0, Some(101)).ends_with(&kept), "{kept}");
    assert!(!serde_json::json!(world.now(&failed).await).to_string().contains("line 500"));
    // The pod of that name is now the successor's, whose log must not be taken for this run's.
    let problem = refusal(chunks(&world, of(&succeeded)).await);
    assert_eq!((problem.status, problem.reason), (410, ErrorReason::LogsGone));
}

#[tokio::test]
async fn a_successors_log_is_never_served_for_a_pod_that_the_cache_still_shows() {
    let world = World::setup().proxied().flags("--lease-duration 1h").start().await;
    let run = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.proxy().inject([Fault::Silence.on("watch", "pods")]);
    world.pods().delete("job-driver").await;
    // A verdict can come before the pod's last phase, and until that its deletion waits for the node.
    world.pods().until_gone("job-driver").await;
    let spec = serde_json::json!({"containers": [{"name": DRIVER, "image": "none"}]});
    world.pods().create(serde_json::json!({"metadata": {"name": "job-driver"}, "spec": spec})).await;
    world.pods().until("job-driver", |pod| pod["status"]["phase"] == "Running").await;
    assert_eq!(refusal(chunks(&world, of(&run)).await).status, 410);
}

#[tokio::test]
async fn a_log_that_cannot_be_read_affects_no_verdict() {
    for fault in [Fault::Silence, Fault::Status(500)] {
        let folder = Scratch::new().unwrap();
        let world = archiving(&folder).proxied().start().await;
        world.proxy().inject([fault.on("", "pods/log")]);
        world.ends(&world.submit("job", &Job::quick().failing()).await, "FAILED DRIVER_FAILED").await;
        world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    }
}

/// A finished run, and one that is replaced as it runs, both lose their pods to the name's next run.
async fn logs_outlive_their_pods(world: &mut World) {
    let finished = world.ends(&world.submit("job", &chatty(Job::quick(), 100, 60_000)).await, "SUCCEEDED").await;
    let replaced = world.run("job", &Job::quick().endless()).await;
    let cursor = chunks(world, of(&replaced)).await.unwrap().pop().unwrap().cursor;
    world.running(&world.replace("job", &Job::quick().endless()).await).await;
    let uploaded = async |run: &Run| chunks(world, of(run)).await.ok();
    eventually("the uploads", async || uploaded(&finished).await.and(uploaded(&replaced).await)).await;
    world.gateway.stop().await;
    world.gateway.resume().await;
    assert!(read(world, of(&finished)).await == printed("job-driver", 100, 60_000, Some(0)));
    assert_eq!(
        read(world, LogsParams { tail_lines: Some(2), follow: true, ..of(&replaced) }).await,
        "line 2 \nexiting with code 143\n"
    );
    assert_eq!(read(world, LogsParams { cursor: Some(cursor), ..of(&replaced) }).await, "exiting with code 143\n");
}

#[tokio::test]
async fn with_a_folder_as_the_archive_a_log_outlives_its_pod() {
    let folder = Scratch::new().unwrap();
    logs_outlive_their_pods(&mut archiving(&folder).start().await).await;
}

#[tokio::test]
async fn a_driver_that_its_operator_deletes_on_exit_keeps_its_last_lines() {
    let folder = Scratch::new().unwrap();
    let world = archiving(&folder).operator(Operator::Apache).proxied().start().await;
    let opened = world.proxy().hold("get", "pods/log");
    let run = world.submit("job", &Job::apache().endless()).await;
    drop(tokio::time::timeout(sparkgate_tests::PATIENCE, opened).await.unwrap().unwrap());
    let_end(&world, "job-0-driver").await;
    world.ends(&run, "SUCCEEDED").await;
    world.pods().until_gone("job-0-driver").await;
    assert_eq!(read(&world, of(&run)).await, printed("job-0-driver", 2, 0, Some(0)));
}

pub fn in_s3(port: u16) -> Setup {
    let settings = [
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ALLOW_HTTP", "true"),
    ];
    let env = settings
        .map(|(name, value)| (name, value.into()))
        .into_iter()
        .chain([("AWS_ENDPOINT", format!("http://127.0.0.1:{port}"))]);
    World::setup().flags("--log-archive s3://logs/spark").env(env.collect())
}

/// SeaweedFS with the bucket `logs`, on loopback.
async fn start_s3(port: u16, folder: &Scratch) -> Process {
    let mut weed = Process::command(tools::find("weed").await.unwrap());
    weed.current_dir(folder.path()).env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "secret");
    weed.args("server -s3 -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=20".split(' '));
    weed.args([
        "-s3.port.iceberg=0",
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
        &format!("-s3.port={port}"),
    ]);
    let others =
        ["master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"];
    let filer = free_port().unwrap();
    weed.args(others.map(|flag| format!("-{flag}={}", free_port().unwrap()))).arg(format!("-filer.port={filer}"));
    let mut weed = Process::start(&mut weed, &folder.join("weed.log")).unwrap();
    let http = sparkgate_tests::http();
    let ready = async |_: &Process| {
        http.get(format!("http://127.0.0.1:{port}/status")).send().await.ok()?;
        http.put(format!("http://127.0.0.1:{filer}/buckets/logs/ready"))
            .body("yes")
            .send()
            .await
            .ok()?
            .error_for_status()
            .ok()
    };
    weed.until(ready).await.unwrap();
    weed
}

#[tokio::test]
async fn an_s3_archive_that_is_down_holds_up_no_run_and_gets_the_logs_once_it_is_up() {
    let (port, folder) = (free_port().unwrap(), Scratch::new().unwrap());
    // It takes connections and never answers.
    let hung = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    let mut world = in_s3(port).start().await;
    let early = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(world.request("GET", &format!("job/logs?runId={}", early.run_id)).send().await.unwrap().status(), 503);
    drop(hung);
    let _s3 = start_s3(port, &folder).await;
    eventually("the late upload", async || chunks(&world, of(&early)).await.ok()).await;
    assert_eq!(read(&world, of(&early)).await, printed("job-driver", 2, 0, Some(0)));
    logs_outlive_their_pods(&mut world).await;
}

#[tokio::test]
async fn without_an_archive_a_failed_driver_that_is_deleted_on_exit_keeps_its_last_lines() {
    let world = World::setup().operator(Operator::Apache).proxied().start().await;
    let run = world.run("job", &Job::apache().endless().failing()).await;
    eventually("the log to be followed", async || (world.proxy().count("get", "pods/log") > 0).then_some(())).await;
    read(&world, of(&run)).await;
    // The gateway hears of the end only when the pod has gone.
    world.proxy().inject([Fault::Status(503).on("watch", "pods")]);
    world.until(&run, |run| run.stale).await;
    world.pods().delete("job-0-driver").await;
    world.pods().until_gone("job-0-driver").await;
    world.proxy().heal();
    world.ends(&run, "FAILED DRIVER_LOST retryable").await;
    assert_eq!(read(&world, of(&run)).await, printed("job-0-driver", 2, 0, Some(143)));
}

#[tokio::test]
async fn a_cursor_stays_on_its_run_and_never_hides_a_gap() {
    let world = World::start().await;
    let failed =
        world.ends(&world.submit("job", &chatty(Job::quick().failing(), 3000, 50)).await, "FAILED DRIVER_FAILED").await;
    let read_so_far = chunks(&world, of(&failed)).await.unwrap();
    let next = world.run("job", &Job::quick().endless()).await;
    let resume = async |chunk: &LogChunk, more: &str| {
        world.request("GET", &format!("job/logs?cursor={}{more}", chunk.cursor)).send().await.unwrap()
    };
    assert_eq!(resume(read_so_far.last().unwrap(), "").await.text().await.unwrap(), "");
    assert_eq!(resume(&read_so_far[0], "").await.status(), 410);
    assert_eq!(resume(&read_so_far[0], &format!("&runId={}", next.run_id)).await.status(), 400);
}

#[tokio::test]
async fn a_cursor_leads_on_to_the_next_attempt_and_says_what_is_gone() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless().retries(1)).await;
    let cursor = chunks(&world, of(&run)).await.unwrap().pop().map(|chunk| chunk.cursor);
    world.pods().delete("job-driver").await;
    world.until(&run, |run| run.attempt == Some(2) && sparkgate_tests::status(run) == "RUNNING").await;
    let notice = "[sparkgate] any further lines of attempt 1 are gone with its pod\n";
    assert_eq!(
        read(&world, LogsParams { cursor, ..of(&run) }).await,
        notice.to_owned() + &printed("job-driver", 2, 0, None)
    );
}
