//! This build beside other builds and peers. They take turns on one cluster, so the machine's drift affects all alike.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use sparkgate_tests::eventually;
use tokio::time::sleep;

use crate::{
    Args,
    calls::{DIRECT, PAUSE, ROUNDS, direct},
    rig::{Rig, send},
    target::Target,
    times::{CALLERS, Times, percentile, rate, timed},
};

/// A burst sends no more after this long, or one with a rate limit would take minutes.
const MAX_BURST: Duration = Duration::from_secs(15);

enum Server {
    Ours(Box<Target>),
    /// A slackhq/spark-gateway. It names each application itself, and answers once that exists.
    Peer {
        url: String,
        namespace: String,
    },
}

impl Server {
    fn label(&self) -> &str {
        match self {
            Self::Ours(target) => &target.namespace,
            Self::Peer { namespace, .. } => namespace,
        }
    }

    async fn submit(&self, rig: &Rig, name: &str) {
        match self {
            Self::Ours(target) => drop(target.launch(rig, "submit", name).await),
            Self::Peer { url, namespace } => {
                let request = rig.http.post(format!("{url}/api/v1/applications")).basic_auth("bench", Some(""));
                send(request.json(&rig.manifest(namespace, name))).await;
            }
        }
    }

    /// The Submits a second, and the applications a second.
    async fn burst(&self, rig: &Rig, round: usize, count: usize) -> (f64, f64) {
        let began = Instant::now();
        let names = stream::iter(0..count).take_until(sleep(MAX_BURST)).map(|number| format!("burst-{round}-{number}"));
        let sent = names.map(async |name| self.submit(rig, &name).await).buffer_unordered(CALLERS).count().await;
        let so_far = || sent as f64 / began.elapsed().as_secs_f64();
        let answered = so_far();
        let Self::Ours(target) = self else { return (answered, answered) };
        target.until_none("PENDING").await;
        let created = so_far();
        target.until_quiet().await;
        (answered, created)
    }
}

async fn start_servers(rig: &Rig, args: &Args) -> Vec<Server> {
    let mut servers = vec![Server::Ours(rig.gateway("this-build", false).await.into())];
    for (label, program) in &args.server {
        let mut target = rig.gateway(label, false).await;
        target.gateway.switch_to(program.as_ref()).await;
        servers.push(Server::Ours(target.into()));
    }
    for (label, _) in &args.peer {
        rig.namespace(label).await;
    }
    if let Some(file) = &args.kubeconfig_out {
        rig.write_kubeconfig(file);
        println!("Start the peers now, on {}, each for the namespace that its label names", file.display());
    }
    for (label, url) in &args.peer {
        let answers = async || rig.http.get(format!("{url}/health")).send().await.ok()?.error_for_status().ok();
        eventually("the peer", answers).await;
        servers.push(Server::Peer { url: url.clone(), namespace: label.clone() });
    }
    servers
}

/// The numbers below `count`, with another one first in each round.
fn turns(round: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |turn| (round + turn) % count)
}

pub async fn measure(args: &Args) {
    let rig = Rig::start().await;
    rig.namespace(DIRECT).await;
    let servers = start_servers(&rig, args).await;

    let (mut baseline, mut acknowledged) = (Times::default(), Vec::from_iter(servers.iter().map(|_| Times::default())));
    for number in 0..500 / args.shrink {
        let name = format!("submit-{number}");
        direct(&rig, &name, &mut baseline).await;
        for at in turns(number, servers.len()) {
            acknowledged[at].push(timed(servers[at].submit(&rig, &name)).await);
            sleep(PAUSE).await;
        }
    }

    let (count, mut bursts) = (2000 / args.shrink, vec![Vec::new(); servers.len()]);
    for round in 0..ROUNDS {
        let direct = rate(count, async |number| rig.create(DIRECT, &format!("burst-{round}-{number}")).await).await;
        for at in turns(round, servers.len()) {
            let (answered, created) = servers[at].burst(&rig, round, count).await;
            bursts[at].push([answered / direct, answered, direct / created]);
        }
    }

    println!("Side by side, without authentication, in multiples of a direct create's {:.2} ms", baseline.median());
    println!("| | Median | p99 | Submits a second, {CALLERS} callers | Until the burst's applications exist |");
    for ((server, times), rounds) in servers.iter().zip(acknowledged).zip(bursts) {
        let [median, high] = [50, 99].map(|percent| times.percentile(percent) / baseline.percentile(percent));
        let [ratio, answered, last] = std::array::from_fn(|at| percentile(rounds.iter().map(|it| it[at]), 50));
        println!("| {} | {median:.2} | {high:.2} | {ratio:.2} ({answered:.0}) | {last:.1} |", server.label());
    }
}
