//! Exhaustive models, checked by stateright: of one name, of a name that moves between two targets, of a schedule's rollout, and of a queue.
//!
//! The clock stands still. When the grace passes, every stored time moves into the past instead, so the states are finite.

mod cluster;
mod name;
mod queue;
mod scenario;
mod schedule;
mod slots;
mod targets;
mod two_clusters;
mod world;

use jiff::{SignedDuration, Timestamp};

const GRACE: SignedDuration = SignedDuration::from_secs(30);
const NOW: Timestamp = Timestamp::constant(1000, 0);
/// Longer ago than the grace, and not as long as the time to live.
const LONG_AGO: Timestamp = Timestamp::constant(900, 0);
