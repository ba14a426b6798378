//! What a dead or slow target does to the start of runs elsewhere. It fails if that is over a tenth.
//! `docs/reference/performance.md` has the figures.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sparkgate::Run;
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{Job, Operator, Remote, World, own_cluster};
use tokio::time::sleep;

/// The live runs of the target that suffers.
const HELD: usize = 300;
/// The conditions take turns, so that a drift in the machine's speed hits all alike.
const ROUNDS: usize = 4;
const STARTS: usize = 40;

/// From the Submit until the caller hears that the driver runs. The run is gone before the next begins.
async fn start_time(world: &World, name: &str) -> Duration {
    let (began, job) =
        (Instant::now(), Job::quick().endless().simulate("submit-takes", "0s").simulate("stop-takes", "0s"));
    let run = world.running(&world.submit_with(name, &job, json!({"clusterSelector": "region=east"})).await).await;
    let took = began.elapsed();
    world.cancel(&run).await;
    world.until(&run, |run| run.is_final).await;
    took
}

/// Callers go on sending the target's names new runs, one a second, whatever becomes of those.
async fn keep_busy(world: &World, held: &[Run], round: &str) {
    for (number, run) in held.iter().cycle().enumerate() {
        let (options, job) =
            (serde_json::from_value(json!({"cluster": "west"})).unwrap(), Job::quick().endless().text());
        let application = world.client.clone().with_patience(Duration::ZERO).application(&run.namespace, &run.name);
        let key = format!("{round}-{number}");
        tokio::spawn(async move { drop(application.replace_with(&key, job, &Default::default(), &options).await) });
        sleep(Duration::from_secs(1)).await;
    }
}

async fn measure(world: &World, west: &Remote, held: &[Run], round: &str, fault: Option<Fault>) -> Vec<Duration> {
    // A healthy target gets no calls. Its stand-ins would act on them, on the same cores, and slow the baseline.
    let gets_calls = fault.is_some();
    west.proxy.inject(fault.map(|fault| fault.on("", "")));
    let starts = stream::iter(0..STARTS).then(async |number| start_time(world, &format!("{round}-{number}")).await);
    let times = tokio::select! {
        times = starts.collect() => times,
        () = keep_busy(world, held, round), if gets_calls => unreachable!("it never ends"),
    };
    west.proxy.heal();
    world.until_cluster("west", |it| it.reachable && it.stale == 0).await;
    for run in held.iter().take(60) {
        world.running(&world.app(&run.name).get(None, &Default::default()).await.unwrap()).await;
    }
    times
}

#[tokio::main]
async fn main() {
    let planes = [own_cluster().await, own_cluster().await, own_cluster().await];
    let world = World::setup().on(&planes[0].access).with_targets().operator(Operator::None).start().await;
    let _east = world.add_target_on("east", &planes[1].access, Operator::Kubeflow2).await;
    let west = world.add_target_on("west", &planes[2].access, Operator::Kubeflow2).await;
    let (job, options): (Job, Value) = (Job::quick().endless(), json!({"cluster": "west"}));
    let hold =
        async |number| world.running(&world.submit_with(&format!("held-{number}"), &job, options.clone()).await).await;
    let held: Vec<Run> = stream::iter(0..HELD).map(hold).buffered(16).collect().await;
    sleep(Duration::from_secs(15)).await;

    let conditions = [
        ("healthy", None),
        ("refusing", Some(Fault::Cut)),
        ("silent", Some(Fault::Silence)),
        ("slow", Some(Fault::Delay(2000))),
    ];
    let mut times = conditions.map(|_| Vec::new());
    for round in 0..ROUNDS {
        for at in (0..conditions.len()).map(|step| (step + round) % conditions.len()) {
            let (name, fault) = conditions[at];
            times[at].extend(measure(&world, &west, &held, &format!("{name}-{round}"), fault).await);
        }
    }
    let spreads = times.map(|mut times| {
        times.sort();
        [50, 95].map(|percent| times[times.len() * percent / 100])
    });
    let ratios = spreads.map(|[median, _]| median.div_duration_f64(spreads[0][0]));
    for (((name, _), [median, p95]), ratio) in conditions.iter().zip(spreads).zip(ratios) {
        println!(
            "west is {name}: a start in east takes {median:.0?} at the median ({ratio:.2} times), and {p95:.0?} at p95"
        );
    }
    assert!(ratios.iter().all(|ratio| *ratio <= 1.1));
}
