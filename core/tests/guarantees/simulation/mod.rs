//! Seeded, deterministic simulations: of one name, of a schedule's rollout, and of a queue.

mod cluster;
mod name;
mod queue;
mod schedule;

/// `SPARKGATE_SEEDS=0..100000` runs more seeds, and `SPARKGATE_SEEDS=7..8` one that failed.
fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("SPARKGATE_SEEDS").unwrap_or_else(|_| "0..2000".into());
    seeds.split_once("..").map(|(first, end)| first.parse().unwrap()..end.parse().unwrap()).unwrap()
}
