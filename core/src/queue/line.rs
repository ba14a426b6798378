//! A queue's unfinished runs, with those that wait in their order.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{claim::Claim, stage::Stage};
use crate::{name::Name, run::Run, slot::Slot};

/// An unfinished run. The order of the fields is the order of the line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Member {
    pub stage: Stage,
    pub needs_place: bool,
    priority: Reverse<i64>,
    pub place: Claim,
    pub turn: Claim,
}

impl Member {
    /// Each with its queue.
    pub fn all_of(slot: &Slot) -> impl Iterator<Item = (&Name, Self)> {
        slot.runs.iter().enumerate().filter(|(_, run)| !run.is_final()).filter_map(|(at, run)| {
            let stage = match Stage::of(run) {
                Stage::Waiting if slot.runs[..at].iter().any(Run::may_have_object) => Stage::Behind,
                stage => stage,
            };
            Some((&run.queue.as_ref()?.queue, Self::new(run, stage)?))
        })
    }

    fn new(run: &Run, stage: Stage) -> Option<Self> {
        let (own, place, turn) = (run.queue.as_ref()?, Claim::place_of(run), Claim::turn_of(run));
        Some(Self { stage, needs_place: !own.has_place, priority: Reverse(own.priority), place, turn })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The runs that have yet to get a turn.
    pub queued: usize,
    pub starting: usize,
    /// The places that are taken, also by runs that are starting.
    pub running: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    members: Vec<Member>,
}

impl Line {
    pub fn add(&mut self, member: Member) {
        if let Err(at) = self.members.binary_search(&member) {
            self.members.insert(at, member);
        }
    }

    pub fn remove(&mut self, member: &Member) {
        if let Ok(at) = self.members.binary_search(member) {
            self.members.remove(at);
        }
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    fn before(&self, stage: Stage) -> usize {
        self.members.partition_point(|member| member.stage < stage)
    }

    /// The first to be admitted comes first.
    pub fn waiting(&self) -> &[Member] {
        &self.members[..self.before(Stage::Behind)]
    }

    /// Where a run stands among those that wait, from 1.
    pub fn position(&self, run: &Run) -> Option<usize> {
        let member = Member::new(run, Stage::Waiting)?;
        Some(self.waiting().partition_point(|other| *other < member) + 1)
    }

    /// When the run was accepted that has waited longest for a place.
    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.waiting().iter().filter(|it| it.needs_place).map(|it| it.place.accepted_at).min()
    }

    pub(super) fn places(&self) -> BTreeSet<&Claim> {
        self.members.iter().filter(|it| !it.needs_place).map(|it| &it.place).collect()
    }

    pub fn counts(&self) -> Counts {
        let queued = self.before(Stage::Starting);
        Counts { queued, starting: self.before(Stage::Past) - queued, running: self.places().len() }
    }
}

impl FromIterator<Member> for Line {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        Self { members: Vec::from_iter(BTreeSet::from_iter(members)) }
    }
}
