//! A run's standing in a SparkQueue.

use jiff::Timestamp;

use crate::name::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct InQueue {
    pub queue: Name,
    /// The higher goes first.
    pub priority: i64,
    /// When it was accepted, or when the run was whose place it has kept.
    pub since: Timestamp,
    /// It, or the run whose place it has kept, has been admitted. It counts against `maxRunning` until its verdict.
    pub has_place: bool,
    /// Its present attempt may create an object.
    pub has_turn: bool,
    /// That attempt has been suspended or held by Kueue, which can last for ever, so it no longer counts as starting.
    pub was_held: bool,
}
