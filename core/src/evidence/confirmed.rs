//! Keeps what has been confirmed apart from what has not.

use std::sync::Arc;

use crate::observed::{Leftover, Observation, Observed, Pod, PodEvent};

#[derive(Clone, Debug)]
pub enum Evidence {
    Cached(Observed),
    Confirmed(Confirmed),
}

/// Proof that a live read has agreed with the caches. Only [`compare`](super::compare) makes one.
#[derive(Clone, Debug)]
pub struct Confirmed {
    pub(super) seen: Observed,
    pub(super) leftovers: Observation<Vec<Leftover>>,
}

impl Evidence {
    pub fn seen(&self) -> &Observed {
        let (Self::Cached(seen) | Self::Confirmed(Confirmed { seen, .. })) = self;
        seen
    }

    pub fn into_seen(self) -> Observed {
        let (Self::Cached(seen) | Self::Confirmed(Confirmed { seen, .. })) = self;
        seen
    }

    /// No watch covers these, so only a live read finds any.
    pub fn leftovers(&self) -> &Observation<Vec<Leftover>> {
        match self {
            Self::Cached(_) => &Observation::Absent,
            Self::Confirmed(confirmed) => &confirmed.leftovers,
        }
    }

    /// Takes in the answer to [`Step::LookFor`](crate::decide::Step::LookFor).
    pub fn add_stranger(&mut self, found: Option<Arc<Pod>>) {
        let (Self::Cached(seen) | Self::Confirmed(Confirmed { seen, .. })) = self;
        seen.strangers.extend(found);
        seen.has_read_stranger = true;
    }

    /// Takes in the answer to [`Step::ReadEvents`](crate::decide::Step::ReadEvents).
    pub fn add_events(&mut self, found: Vec<Arc<PodEvent>>) {
        let (Self::Cached(seen) | Self::Confirmed(Confirmed { seen, .. })) = self;
        seen.events.extend(found);
        seen.has_read_events = true;
    }

    #[cfg(test)]
    pub(crate) fn assume_confirmed(seen: Observed) -> Self {
        Self::Confirmed(Confirmed { seen, leftovers: Observation::Absent })
    }
}
