//! How long work waits when the leader goes: from the signal until a run that is submitted next has its application.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use sparkgate::Client;
use sparkgate_tests::{Job, World, eventually};

const ROUNDS: usize = 5;

#[tokio::main]
async fn main() {
    let world = World::start().await;
    let mut replicas = vec![world.replica().await, world.replica().await];
    world.gateway.signal(Signal::TERM);
    for (signal, label) in [(Signal::TERM, "sigterm"), (Signal::KILL, "sigkill")] {
        let mut waits = Vec::new();
        for round in 0..ROUNDS {
            let at = eventually("a leader", async || replicas.iter().position(|replica| replica.leads())).await;
            let leader = replicas.remove(at);
            // The first round hits it just after a renewal, which is the worst moment, and the others later.
            tokio::time::sleep(Duration::from_millis(700) * round as u32).await;
            let (name, began) = (format!("{label}-{round}"), Instant::now());
            leader.signal(signal);
            let app = Client::new(&replicas[0].url).unwrap().application(&world.namespace, &name);
            app.submit("key", Job::quick().text(), &Default::default()).await.unwrap();
            world.applications().until_present(&name).await;
            waits.push(began.elapsed());
            replicas.push(world.replica().await);
        }
        println!("{label}, with a Lease of 15 s: {waits:.2?}");
    }
}
