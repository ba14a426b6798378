//! Several names in one queue, for the model and the simulation alike.
//!
//! The calls, the admission, and each step from the wait to the create are the core's own. From there on a job is only
//! starting, running or gone, since the worlds of one name cover that part.

use std::{cmp::Reverse, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use sparkgate_core::{
    action::Action,
    decide::{Memory, Step},
    evidence::LiveRead,
    name::Name,
    observed::{Observation, Observed},
    queue::{Caps, Ledger, Line, Member, admit},
    run::{Options, Reason, Run, State, Verb, success},
    slot::{self, Launch, Slot},
};

use crate::{
    calls::{ask, cancel_key},
    step::next_step,
};

/// After every call, and before any deadline.
const NOW: Timestamp = Timestamp::constant(800, 0);

/// What the world can do without, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// What has been given out is counted from the ledger, and not from the caches alone.
    Ledger,
    CompareAndSwap,
    /// A slot that a cache lacks is not taken for deleted.
    LiveRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    /// A Replace, which on a free name is a Submit. It has a priority.
    Launch(usize, i64),
    Cancel(usize),
    /// The leader writes the next ledger.
    Admit,
    /// A name's task takes a step.
    Reconcile(usize),
    DriverStarts(usize),
    DriverSucceeds(usize),
    /// It is retried, once.
    DriverIsLost(usize),
    /// A replica's caches stop here.
    Lag,
    /// That replica leads, and admits by those caches.
    AdmitLagging,
    /// The same replica takes a name's step by the ledger that it has.
    ReconcileLagging(usize),
    /// A leader freezes as it sends the next ledger.
    Freeze,
    /// That write arrives, under another leader.
    Land,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World {
    pub caps: Caps,
    slots: Vec<Slot>,
    /// For each name that has an object: its run's id, and whether its driver runs.
    jobs: Vec<Option<(String, bool)>>,
    /// Each name's priority, and the number of the call that gave it its place in line.
    arrivals: Vec<(Reverse<i64>, usize)>,
    ledger: Ledger,
    lagging: Option<(Vec<Slot>, Ledger)>,
    /// The caps and the ledger that it was decided on, and the new ledger.
    frozen: Option<(Caps, Ledger, Ledger)>,
    pub calls: usize,
    pub faults: usize,
    pub broken: Option<&'static str>,
}

fn name(at: usize) -> Name {
    Name::new("etl", &format!("job-{at}"))
}

impl World {
    pub fn new(caps: Caps, names: usize) -> Self {
        let (slots, jobs, arrivals) = (vec![Slot::default(); names], vec![None; names], vec![(Reverse(0), 0); names]);
        Self {
            caps,
            slots,
            jobs,
            arrivals,
            ledger: Ledger::default(),
            lagging: None,
            frozen: None,
            calls: 0,
            faults: 0,
            broken: None,
        }
    }

    /// What happens with no caller and no fault.
    pub fn natural_moves(&self) -> impl Iterator<Item = Move> + use<> {
        let of_name = |at| [Move::Reconcile(at), Move::DriverStarts(at), Move::DriverSucceeds(at)];
        (0..self.slots.len()).flat_map(of_name).chain([Move::Admit])
    }

    /// Every run has ended, and no place or turn has leaked.
    pub fn is_settled(&self) -> bool {
        self.ledger == Ledger::default() && self.slots.iter().all(|slot| slot.holder().is_none())
    }

    /// `None` if the move is not possible, or changes nothing.
    pub fn after(&self, step: Move, without: Option<Protection>) -> Option<Self> {
        let mut next = self.clone();
        next.make(step, without)?;
        for slot in &mut next.slots {
            slot.runs.retain(|run| !run.is_final());
            slot.runs.iter_mut().for_each(|run| (run.history, run.sequence, run.message) = (Vec::new(), 0, None));
        }
        next.broken = next.broken.or(next.exceeded_cap());
        (next != *self).then_some(next)
    }

    fn exceeded_cap(&self) -> Option<&'static str> {
        let is_admitted = |slot: &&Slot| slot.runs.iter().any(|run| run.may_have_object());
        let is_starting = |(job, slot): &(&Option<(String, bool)>, &Slot)| {
            let has_turn = slot.holding_run().is_some_and(|run| run.may_have_object() && !run.is_draining());
            has_turn && !matches!(job, Some((_, true)))
        };
        let exceeds = |cap: Option<usize>, count: usize| cap.is_some_and(|cap| count > cap);
        let running = self.jobs.iter().flatten().count().max(self.slots.iter().filter(is_admitted).count());
        let starting = self.jobs.iter().zip(&self.slots).filter(is_starting).count();
        exceeds(self.caps.max_running, running)
            .then_some("maxRunning")
            .or(exceeds(self.caps.max_starting, starting).then_some("maxStarting"))
    }

    fn make(&mut self, step: Move, without: Option<Protection>) -> Option<()> {
        match step {
            Move::Launch(at, priority) => self.launch(at, priority),
            Move::Cancel(at) => {
                let key = self.slots[at].latest().filter(|run| run.goes_on())?.key.clone();
                slot::cancel(&mut self.slots[at], None, &cancel_key(key.as_str()), NOW).unwrap();
            }
            Move::Admit => {
                let next = self.next_ledger(&self.slots, without);
                self.check_order(&next);
                self.ledger = next;
            }
            Move::Reconcile(at) => self.reconcile(at, self.ledger.clone())?,
            Move::DriverStarts(at) => {
                self.jobs[at].as_mut()?.1 = true;
                let run = &mut self.slots[at].runs[0];
                *if run.retry_number() == 0 { &mut run.started_at } else { &mut run.recovery.attempt_started_at } =
                    Some(NOW);
                run.set_status(State::Running, None, NOW);
            }
            Move::DriverSucceeds(at) => {
                self.jobs[at].take_if(|(_, runs)| *runs)?;
                self.slots[at].runs[0].finish(success(None), NOW);
            }
            Move::DriverIsLost(at) => {
                self.jobs[at].as_ref()?;
                let run = self.slots[at].runs.first_mut().filter(|run| run.has_retries_left() && !run.is_draining())?;
                run.plan_retry(Reason::DriverLost.retryable_failure(""), NOW);
                self.faults += 1;
            }
            Move::Lag => {
                (self.lagging, self.faults) = (Some((self.slots.clone(), self.ledger.clone())), self.faults + 1)
            }
            Move::AdmitLagging => self.ledger = self.next_ledger(&self.lagging.as_ref()?.0, without),
            Move::ReconcileLagging(at) => self.reconcile(at, self.lagging.as_ref()?.1.clone())?,
            Move::Freeze => {
                let next = Some(self.next_ledger(&self.slots, without)).filter(|next| *next != self.ledger)?;
                (self.frozen, self.faults) = (Some((self.caps, self.ledger.clone(), next)), self.faults + 1);
            }
            Move::Land => {
                let (caps, before, after) = self.frozen.take()?;
                if (caps, &before) == (self.caps, &self.ledger) || without == Some(Protection::CompareAndSwap) {
                    self.ledger = after;
                }
            }
        }
        Some(())
    }

    fn launch(&mut self, at: usize, priority: i64) {
        self.calls += 1;
        let (key, keeps_place) = (self.calls.to_string(), self.slots[at].latest().is_some_and(|run| run.goes_on()));
        self.arrivals[at] = (Reverse(priority), if keeps_place { self.arrivals[at].1 } else { self.calls });
        let (queue, options) =
            (Some((Name::new("etl", "queue"), priority)), Options { retries: 1, ..Options::default() });
        let call = Launch { name: name(at), run_id: key.clone(), queue, options, ..ask(Verb::Replace, &key, "") };
        let now = Timestamp::UNIX_EPOCH + SignedDuration::from_millis(10 * self.calls as i64);
        slot::launch(&mut self.slots[at], None, &call, now).unwrap();
    }

    fn next_ledger(&self, cached: &[Slot], without: Option<Protection>) -> Ledger {
        let line = Line::from_iter(cached.iter().flat_map(Member::all_of).map(|(_, member)| member));
        let slot_of = |wanted: &Name| match &cached[(0..cached.len()).find(|at| name(*at) == *wanted).unwrap()] {
            unseen if *unseen == Slot::default() && without == Some(Protection::LiveRead) => Observation::Absent,
            slot => Observation::Present(Arc::new(Box::new(slot.clone()))),
        };
        let forgotten = Some(Ledger::default()).filter(|_| without == Some(Protection::Ledger));
        admit(&self.caps, forgotten.as_ref().unwrap_or(&self.ledger), &line, slot_of, |_| true)
    }

    /// No name gets its first turn while one that is before it, and could start, goes without.
    fn check_order(&mut self, next: &Ledger) {
        let is_in = |ledger: &Ledger, at: usize| {
            let run = self.slots[at].latest().unwrap();
            let own = [run.accepted_at, run.queue.as_ref().unwrap().since];
            ledger
                .turns
                .iter()
                .chain(&ledger.places)
                .any(|claim| claim.name == name(at) && own.contains(&claim.accepted_at))
        };
        let waits = |at: &usize| {
            let (slot, is_new) =
                (&self.slots[*at], |run: &Run| run.goes_on() && !run.queue.as_ref().unwrap().has_place);
            slot.latest().is_some_and(is_new)
                && !slot.runs.iter().any(|run| run.may_have_object())
                && !is_in(&self.ledger, *at)
        };
        let (admitted, left): (Vec<_>, Vec<_>) = (0..self.slots.len()).filter(waits).partition(|at| is_in(next, *at));
        if admitted
            .iter()
            .any(|one| self.caps.paused || left.iter().any(|other| self.arrivals[*other] < self.arrivals[*one]))
        {
            self.broken = Some("order");
        }
    }

    fn reconcile(&mut self, at: usize, ledger: Ledger) -> Option<()> {
        let slot = &mut self.slots[at];
        let run = slot.runs.first_mut()?;
        if run.is_draining() {
            match (self.jobs[at].take(), run.stop.clone()) {
                (Some(_), _) => {}
                (None, Some(stop)) => run.finish(stop.verdict, NOW),
                (None, None) => run.begin_next_attempt(NOW),
            }
            return Some(());
        }
        self.jobs[at].is_none().then_some(())?;
        let seen = Observed {
            pods: Observation::Present(Vec::new()),
            turns: Vec::from_iter(ledger.turn_for(run)),
            ..Observed::default()
        };
        match next_step(slot, seen, LiveRead::default, &mut Memory::default(), SignedDuration::ZERO, NOW)? {
            Step::Store(after) => *slot = after,
            Step::Act(Action::Create(run)) => self.jobs[at] = Some((run.id, false)),
            _ => {}
        }
        Some(())
    }
}
