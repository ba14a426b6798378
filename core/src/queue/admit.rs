//! The one decision about a queue: its next ledger.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    claim::Claim,
    line::{Counts, Line, Member},
    stage::Stage,
};
use crate::{name::Name, observed::Observation, run::Run, slot::Slot};

/// The most places, and the most turns, that a ledger lists. That keeps its object within etcd's limit.
pub const MAX_CAP: usize = 2500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caps {
    pub max_running: Option<usize>,
    pub max_starting: Option<usize>,
    pub max_queued: Option<usize>,
    /// It gives out no place. The runs that have one go on getting turns.
    pub paused: bool,
}

impl Caps {
    fn free_places(&self, taken: usize) -> usize {
        if self.paused { 0 } else { self.max_running.unwrap_or(usize::MAX).saturating_sub(taken) }
    }

    fn free_turns(&self, taken: usize) -> usize {
        self.max_starting.unwrap_or(MAX_CAP).saturating_sub(taken)
    }

    /// Whether one more run would have to wait, and be one too many of those that do.
    pub fn is_full(&self, Counts { queued, starting, running }: Counts) -> bool {
        let free = self.free_places(running).min(self.free_turns(starting));
        self.max_queued.is_some_and(|most| queued >= most.saturating_add(free))
    }
}

/// What a queue has given out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ledger {
    /// Empty without `maxRunning`.
    pub places: BTreeSet<Claim>,
    pub turns: BTreeSet<Claim>,
}

impl Ledger {
    /// The run's id and its retry, if that attempt has been given a turn and has yet to take it.
    pub fn turn_for(&self, run: &Run) -> Option<(String, usize)> {
        (run.awaits_turn() && self.turns.contains(&Claim::turn_of(run))).then(|| (run.id.clone(), run.retry_number()))
    }
}

/// Strikes out what is over, and gives what is free to the runs at the front of the line.
///
/// `line` and `slot_of` may be behind by any time, except that `Absent` must come from a read that was made after the ledger's.
/// A run is passed over unless its slot `has_cluster`, since it would keep its turn from others while it waits for one.
pub fn admit<S: AsRef<Slot>>(
    caps: &Caps,
    ledger: &Ledger,
    line: &Line,
    slot_of: impl Fn(&Name) -> Observation<Arc<S>>,
    has_cluster: impl Fn(&Slot) -> bool,
) -> Ledger {
    let in_use = |claims: &BTreeSet<Claim>, is_in: fn(&Claim, &Slot) -> bool| {
        let stays = |claim: &&Claim| match slot_of(&claim.name) {
            Observation::Present(slot) => is_in(claim, S::as_ref(&slot)),
            Observation::Absent => false,
            Observation::Unreadable(_) => true,
        };
        BTreeSet::from_iter(claims.iter().filter(stays).cloned())
    };
    let (mut places, mut turns) =
        (in_use(&ledger.places, Claim::is_place_in), in_use(&ledger.turns, Claim::is_turn_in));
    // The slots make up for a ledger that lacks something: the queue was created anew, or has just got its `maxRunning`.
    for member in line.members() {
        if member.stage == Stage::Starting {
            turns.insert(member.turn.clone());
        }
        if !member.needs_place || turns.contains(&member.turn) {
            places.insert(member.place.clone());
        }
    }
    // A place that a run has is of no use to anyone else, so no run that waits for one holds it up.
    let (placed, others): (Vec<_>, Vec<_>) = line.waiting().iter().partition(|it| places.contains(&it.place));
    // A run whose slot cannot be read could not take its turn.
    let can_go = |member: &&Member| matches!(slot_of(&member.turn.name), Observation::Present(slot) if has_cluster(S::as_ref(&slot)));
    for member in placed.into_iter().chain(others).filter(can_go) {
        if caps.free_turns(turns.len()) == 0 || (!places.contains(&member.place) && caps.free_places(places.len()) == 0)
        {
            break;
        }
        places.insert(member.place.clone());
        turns.insert(member.turn.clone());
    }
    let listed = if caps.max_running.is_some() { MAX_CAP } else { 0 };
    Ledger { places: places.into_iter().take(listed).collect(), turns }
}
