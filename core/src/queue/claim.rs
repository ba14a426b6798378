//! What names a place or a turn, and how a slot shows that it is over.

use std::{fmt, str::FromStr};

use jiff::Timestamp;

use super::stage::Stage;
use crate::{name::Name, run::Run, slot::Slot};

/// No two runs of a name are accepted at the same time, and a slot's times only rise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Claim {
    pub accepted_at: Timestamp,
    pub name: Name,
    /// Always 0 for a place.
    pub retry: usize,
}

impl Claim {
    /// It is named after the first of the runs that have had it.
    pub fn place_of(run: &Run) -> Self {
        let accepted_at = run.queue.as_ref().map_or(run.accepted_at, |it| it.since);
        Self { accepted_at, name: run.name.clone(), retry: 0 }
    }

    /// That of its present attempt.
    pub fn turn_of(run: &Run) -> Self {
        Self { accepted_at: run.accepted_at, name: run.name.clone(), retry: run.retry_number() }
    }

    /// Whether this version of the slot is from before the claim's run, and so says nothing about it.
    pub fn is_ahead_of(&self, slot: &Slot) -> bool {
        slot.last_accepted_at < self.accepted_at
    }

    pub(super) fn is_place_in(&self, slot: &Slot) -> bool {
        self.is_ahead_of(slot) || slot.runs.iter().any(|run| !run.is_final() && Self::place_of(run) == *self)
    }

    pub(super) fn is_turn_in(&self, slot: &Slot) -> bool {
        let needs_it = |run: &Run| match run.retry_number() {
            retry if retry < self.retry => run.goes_on(),
            retry => retry == self.retry && matches!(Stage::of(run), Stage::Waiting | Stage::Starting),
        };
        self.is_ahead_of(slot) || slot.runs.iter().any(|run| run.accepted_at == self.accepted_at && needs_it(run))
    }
}

/// As it is stored: `etl/daily 2026-02-01T00:00:00.25Z 0`.
impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.name, self.accepted_at, self.retry)
    }
}

impl FromStr for Claim {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [namespace, name, accepted_at, retry] = Vec::from_iter(text.split(['/', ' ']))[..] else { return Err(()) };
        let name = Name::parse(namespace, name).map_err(drop)?;
        Ok(Self { accepted_at: accepted_at.parse().map_err(drop)?, name, retry: retry.parse().map_err(drop)? })
    }
}
