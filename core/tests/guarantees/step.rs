//! Plays the reconciler's part around `decide`: it answers the core's questions until a step comes of them.

use jiff::{SignedDuration, Timestamp};
use sparkgate_core::{
    decide::{Memory, Step, decide},
    evidence::{CacheRead, Comparison, Evidence, LiveRead, compare},
    name::Name,
    observed::Observed,
    slot::Slot,
};

/// `None` if the caches are behind the live read. These worlds have no strangers and no Events.
pub fn next_step(
    slot: &Slot,
    cached: Observed,
    live: impl Fn() -> LiveRead,
    memory: &mut Memory,
    grace: SignedDuration,
    now: Timestamp,
) -> Option<Step> {
    next_step_of(|evidence| decide(Some(slot), evidence, memory, grace, now), cached, live)
}

pub fn next_step_of(
    mut decide: impl FnMut(&Evidence) -> Step,
    cached: Observed,
    live: impl Fn() -> LiveRead,
) -> Option<Step> {
    let mut evidence = Evidence::Cached(cached);
    loop {
        match decide(&evidence) {
            Step::LookFor(_) => evidence.add_stranger(None),
            Step::ReadEvents(_) => evidence.add_events(Vec::new()),
            Step::Confirm => {
                let snapshot = || CacheRead { slot_version: None, seen: evidence.seen().clone() };
                match compare(&Name::new("etl", "job"), snapshot(), &snapshot(), live()).unwrap() {
                    Comparison::Agrees(confirmed) => evidence = Evidence::Confirmed(*confirmed),
                    Comparison::Behind | Comparison::Overtaken => return None,
                }
            }
            step => return Some(step),
        }
    }
}
