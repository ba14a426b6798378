//! Goodput against capacity: a backlog of runs, and an API server that serves only so many requests a second.
//! Arguments choose rows by their number. `docs/reference/performance.md` has the figures.

use std::time::{Duration, Instant};

use futures::{StreamExt, future::join_all, stream};
use kube::api::{ListParams, WatchEvent, WatchParams};
use sparkgate::{Client, Run};
use sparkgate_sandbox::proxy::{Fault, Rule};
use sparkgate_tests::{Job, Play, World, eventually};
use tokio::time::sleep;

const BACKLOG: usize = 500;
/// A backlog that is not through by then is measured so far.
const WINDOW: Duration = Duration::from_secs(30);
const CANCELS: usize = 3;

/// Requests a second, or 0 for no limit; the longest wait in the API server's queue; and the delay, both in ms.
type Row = (u32, u64, u64);
const ROWS: [Row; 9] = [
    (0, 0, 0),
    (0, 0, 50),
    (200, 200, 0),
    (100, 200, 50),
    (50, 200, 0),
    (20, 200, 0),
    (20, 200, 50),
    (20, 60_000, 50),
    (0, 0, 0),
];
/// In this row a submission takes 4 s, so ten workers make 150 a minute, as Kubeflow's operator does. In the others it
/// takes 50 ms, and with no limit the stand-ins, which no budget holds, then take the cores from the API server.
const AT_THE_OPERATORS_PACE: usize = 8;

fn rules((per_second, queue_millis, delay): Row) -> Vec<Rule> {
    let throttle = (per_second > 0).then_some(Fault::Throttle { per_second, queue_millis });
    throttle.into_iter().chain([Fault::Delay(delay)]).map(|fault| fault.on("", "")).collect()
}

/// The median time from a Cancel to its verdict, and the part of that which the node took to remove the deleted driver.
async fn cancel_time(world: &World, runs: &[Run]) -> (f64, f64) {
    let mut times = Vec::new();
    for run in runs {
        let driver = WatchParams::default().fields(&format!("metadata.name={}-driver", run.name));
        let now =
            world.pods().0.list(&ListParams::default().limit(1)).await.unwrap().metadata.resource_version.unwrap();
        let mut changes = world.pods().0.watch(&driver, &now).await.unwrap().boxed();
        sleep(Duration::from_millis(500)).await;
        let began = Instant::now();
        let whole = async {
            world.cancel(run).await;
            world.ends(run, "CANCELLED CANCEL_REQUESTED").await;
            began.elapsed().as_secs_f64()
        };
        let nodes_part = async {
            let mut deleted_at = None;
            loop {
                match changes.next().await.unwrap().unwrap() {
                    WatchEvent::Modified(pod) if pod.metadata.deletion_timestamp.is_some() => {
                        deleted_at.get_or_insert_with(Instant::now);
                    }
                    WatchEvent::Deleted(_) => return deleted_at.map_or(0.0, |at| at.elapsed().as_secs_f64()),
                    _ => {}
                }
            }
        };
        times.push(tokio::join!(whole, nodes_part));
    }
    times.sort_by(|one, other| one.0.total_cmp(&other.0));
    times[times.len() / 2]
}

/// Leaves the runs accepted and untouched, for a leader that is yet to start.
async fn accept_backlog(world: &mut World, job: &Job) {
    world.gateway.stop().await;
    let (follower, _its_proxy) = world.follower().await;
    let client = Client::new(&follower.url).unwrap();
    let submit = async |number| {
        let app = client.application(&world.namespace, &format!("job-{number}"));
        app.submit("k", job.text(), &Default::default()).await.unwrap();
    };
    stream::iter(0..BACKLOG).for_each_concurrent(16, submit).await;
}

/// Starts a second, and the requests that each took other than Events, the Lease and watches.
async fn goodput(world: &World) -> (f64, f64) {
    let proxy = world.proxy();
    let requests =
        || proxy.count("", "") - proxy.count("create", "events") - proxy.count("", "leases") - proxy.count("watch", "");
    let started = async || world.gateway.metric("dispatched_total").await;
    let first = eventually("a start", async || Some(started().await).filter(|count| *count > 0.0)).await;
    let (began, before) = (Instant::now(), requests());
    while began.elapsed() < WINDOW && started().await < BACKLOG as f64 {
        sleep(Duration::from_millis(200)).await;
    }
    let count = started().await - first;
    (count / began.elapsed().as_secs_f64(), (requests() - before) as f64 / count)
}

/// The requests that a start takes when nothing is short, until its run is RUNNING and all details are stored.
async fn cost_of_a_start(job: &Job) -> f64 {
    let world = World::setup().proxied().start().await;
    // Manifests are put away only when there is room, so they are no part of a start.
    world.proxy().inject([Fault::Status(500).on("create", "sparkmanifests")]);
    let of_runs = || {
        let all = |verbs| world.proxy().count(verbs, "");
        all("get list create update")
            - world.proxy().count("create", "events sparkslots sparkmanifests")
            - world.proxy().count("get create update", "leases")
    };
    let before = of_runs();
    for number in 0..10 {
        world.run(&format!("job-{number}"), job).await;
    }
    sleep(Duration::from_secs(4)).await;
    (of_runs() - before) as f64 / 10.0
}

/// With nothing short but the cores: 2,000 names at once, then a Cancel of the last and a Replace of a running job.
async fn behind_a_burst(job: &Job) {
    let play = Play::running(World::setup(), job.clone()).await;
    let world = &play.world;
    let submit = async |number| drop(world.submit(&format!("job-{number}"), job).await);
    stream::iter(0..2000).for_each_concurrent(64, submit).await;
    let last = world.submit("last", job).await;
    let (began, backlog) = (Instant::now(), 2002.0 - world.gateway.metric("dispatched_total").await);
    world.cancel(&last).await;
    world.ends(&last, "CANCELLED CANCEL_REQUESTED").await;
    let (cancel, began) = (began.elapsed(), Instant::now());
    let (successor, pods) = (world.replace("job", job).await, world.pods());
    pods.until_deleting("job-driver").await;
    pods.force_delete("job-driver").await;
    world.until_status(&successor, "STARTING WAITING_FOR_OPERATOR").await;
    println!(
        "Behind {backlog} starts: a Cancel takes {cancel:.2?}, and a Replace {:.2?} until its successor is STARTING.",
        began.elapsed()
    );
}

#[tokio::main]
async fn main() {
    let chosen: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let job = Job::quick().endless();
    let cost = cost_of_a_start(&job).await;
    println!("A start takes {cost} requests when nothing is short.\n");
    println!(
        "| Row | Capacity | Queue | Delay | Starts a second | Of what it allows | Requests each | Idle Cancel | Cancel | The node's part | Lease lost |"
    );
    for (number, row) in ROWS.into_iter().enumerate().filter(|(number, _)| chosen.is_empty() || chosen.contains(number))
    {
        let mut world = World::setup().proxied().start().await;
        let names = Vec::from_iter((0..2 * CANCELS).map(|number| format!("running-{number}")));
        let running = join_all(names.iter().map(|name| world.run(name, &job))).await;
        sleep(Duration::from_secs(4)).await;
        world.proxy().inject(rules(row));
        let (idle, _) = cancel_time(&world, &running[..CANCELS]).await;
        let submit_takes = if number == AT_THE_OPERATORS_PACE { "4s" } else { "50ms" };
        accept_backlog(&mut world, &job.clone().simulate("submit-takes", submit_takes)).await;
        let earlier = world.gateway.log().len();
        world.gateway.resume().await;
        // A backlog that is soon through must meet the Cancels first. They then count against the goodput.
        let cancels = async {
            sleep(if row.0 > 0 && row.0 <= 100 { WINDOW } else { Duration::ZERO }).await;
            cancel_time(&world, &running[CANCELS..]).await
        };
        let ((rate, each), (loaded, nodes_part)) = tokio::join!(goodput(&world), cancels);
        let share = if row.0 > 0 { format!("{:.0}%", 100.0 * rate * cost / f64::from(row.0)) } else { String::new() };
        let lost = world.gateway.log()[earlier..].matches("no longer").count();
        println!(
            "| {number} | {} | {} | {} | {rate:.1} | {share} | {each:.1} | {idle:.2} s | {loaded:.2} s | {nodes_part:.2} s | {lost} |",
            row.0, row.1, row.2
        );
    }
    if chosen.is_empty() || chosen.contains(&ROWS.len()) {
        behind_a_burst(&job).await;
    }
}
