//! Who goes next. Pure.
//!
//! The most urgent class goes first, its namespaces take turns, and work that has begun goes before work that has not.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use super::{Class, crowd::Crowd};

/// A class that has been passed over for too long gets one in this many requests.
const FAVOUR_EVERY: u64 = 4;
/// A stop takes several steps, with pauses in between that are shorter than this.
const BETWEEN_STEPS: Duration = Duration::from_millis(500);
/// How many requests these may have in flight while a stop is under way. The API server's own queue knows no classes, and
/// each start makes work there for an operator and a node, behind which the stop's pods would wait.
const VERDICTS_DURING_A_STOP: usize = 3;
const STARTS_DURING_A_STOP: usize = 1;
/// A create that a webhook holds up keeps its seat in the API server, where our other requests would queue behind it.
/// By default, a service account's priority level can have as few as 24 seats.
const MOST_CREATES: usize = 16;
const READS_OF_A_STEP: usize = 6;
/// How many bytes of manifests the steps of one class may hold: of one namespace, and of all.
const BYTES_EACH: usize = 4 << 20;
const BYTES_IN_ALL: usize = 16 << 20;

/// What is waited for. Each need has lines of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// To create an operator's object, or to try that out. Webhooks can hold these up, so they are counted apart.
    Create,
    Request,
    /// To begin a step of several requests.
    Step,
    /// The same, for a step that leads to a create.
    StepToCreate,
    /// The same, for the end of a run that has nothing to drain.
    StepToWithdraw,
}

impl Need {
    pub fn is_step(self) -> bool {
        self >= Self::Step
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineId {
    pub class: Class,
    pub need: Need,
    pub namespace: String,
}

pub struct Waiter<T> {
    pub since: Instant,
    pub bytes: usize,
    pub wake: T,
}

struct Line<T> {
    /// By ticket.
    waiting: BTreeMap<u64, Waiter<T>>,
    granted: usize,
    bytes: usize,
    served: u64,
    /// The ticket of a step that has been let in, and has yet to ask for its first requests.
    entering: Option<u64>,
}

pub struct Queue<T> {
    lines: BTreeMap<LineId, Line<T>>,
    /// For each class that waits, since when none of its requests has gone out.
    unserved: BTreeMap<Class, Instant>,
    /// When a stop was last seen under way.
    stopping_at: Option<Instant>,
    pub crowd: Crowd,
    requests: u64,
    favoured: u64,
    served: u64,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self {
            lines: BTreeMap::new(),
            unserved: BTreeMap::new(),
            stopping_at: None,
            crowd: Crowd::default(),
            requests: 0,
            favoured: 0,
            served: 0,
        }
    }

    pub fn join(&mut self, id: &LineId, ticket: u64, waiter: Waiter<T>, now: Instant) {
        self.unserved.entry(id.class).or_insert(now);
        let new = || Line { waiting: BTreeMap::new(), granted: 0, bytes: 0, served: 0, entering: None };
        self.lines.entry(id.clone()).or_insert_with(new).waiting.insert(ticket, waiter);
    }

    /// Gives up a place in the line, or what it has led to.
    pub fn leave(&mut self, id: &LineId, ticket: u64, bytes: usize) {
        self.has_entered(id, ticket);
        let Some(line) = self.lines.get_mut(id) else { return };
        if line.waiting.remove(&ticket).is_none() {
            (line.granted, line.bytes) = (line.granted - 1, line.bytes - bytes);
        }
        if line.granted == 0 && line.waiting.is_empty() {
            self.lines.remove(id);
        }
        if self.waiting(|other| other.class == id.class) == 0 {
            self.unserved.remove(&id.class);
        }
    }

    pub fn has_entered(&mut self, id: &LineId, ticket: u64) {
        self.lines.get_mut(id).map(|line| line.entering.take_if(|entering| *entering == ticket));
    }

    pub fn granted(&self, wanted: impl Fn(&LineId) -> bool) -> usize {
        self.lines.iter().filter(|(id, _)| wanted(id)).map(|(_, line)| line.granted).sum()
    }

    pub fn waiting(&self, wanted: impl Fn(&LineId) -> bool) -> usize {
        self.lines.iter().filter(|(id, _)| wanted(id)).map(|(_, line)| line.waiting.len()).sum()
    }

    /// The lines whose first has waited since before this time.
    pub fn waiting_since(&self, time: Instant) -> impl Iterator<Item = &LineId> {
        let is_old = move |line: &Line<T>| line.waiting.values().next().is_some_and(|first| first.since < time);
        self.lines.iter().filter(move |(_, line)| is_old(line)).map(|(id, _)| id)
    }

    /// When the next class will have been passed over for too long.
    pub fn next_overdue(&self, now: Instant) -> Option<Instant> {
        self.unserved.keys().filter_map(|class| self.due(*class)).filter(|due| *due > now).min()
    }

    fn due(&self, class: Class) -> Option<Instant> {
        let patience = match class {
            Class::Lease | Class::Stop => 0,
            Class::Verdict | Class::Call => 250,
            Class::Start => 500,
            Class::Event => 5000,
        };
        Some(*self.unserved.get(&class)? + Duration::from_millis(patience))
    }

    /// Lets the next one go, if there is room for any. Only the Lease goes while `is_paused`.
    pub fn next(&mut self, limit: usize, is_paused: bool, now: Instant) -> Option<(LineId, Waiter<T>)> {
        if self.lines.keys().any(|id| id.class == Class::Stop) {
            self.stopping_at = Some(now);
        }
        let is_stopping = self.stopping_at.is_some_and(|at| now < at + BETWEEN_STEPS);
        // Nobody waits for a start or an Event, so they go one at a time until a burst of callers has its answers.
        let is_burst = self.crowd.is_burst(now);
        let share = |class| match class {
            Class::Event if is_burst => 1,
            Class::Verdict if is_stopping => VERDICTS_DURING_A_STOP,
            Class::Start | Class::Event if is_stopping => STARTS_DURING_A_STOP,
            _ => limit,
        };
        let overdue = |class| self.due(class).filter(|due| *due <= now);
        let may_favour = self.requests >= self.favoured + FAVOUR_EVERY;
        // A lower class must not slip into the room that a step is about to use.
        let entering = self.lines.iter().find(|(_, line)| line.entering.is_some()).map(|(id, _)| id.class);
        let mut granted = BTreeMap::<(Class, Need), (usize, usize)>::new();
        for (id, line) in &self.lines {
            let sums = granted.entry((id.class, id.need)).or_default();
            *sums = (sums.0 + line.granted, sums.1 + line.bytes);
        }
        let has_room = |id: &LineId, need: Need| {
            let own = self.lines.get(&LineId { need, ..id.clone() }).map_or(0, |line| line.granted);
            let all: usize = granted.iter().filter(|((_, of), _)| *of == need).map(|(_, sums)| sums.0).sum();
            let of_class = granted.get(&(id.class, need)).map_or(0, |sums| sums.0);
            // Requests that hang cannot keep a class out for good.
            let is_shut_out = overdue(id.class).is_some() && of_class == 0;
            // However low the limit is, a stop sends the reads of its step at once.
            let is_one_stop = id.class == Class::Stop && of_class < READS_OF_A_STEP;
            let most = if need == Need::Create { limit.min(MOST_CREATES) } else { limit };
            is_one_stop || (all < most && of_class < share(id.class) && own < most * 3 / 4) || is_shut_out
        };
        // However many requests others make, each kind of step has one under way.
        let is_first_step = |id: &LineId| id.need.is_step() && granted[&(id.class, id.need)].0 == 0;
        let may_go = |id: &LineId, line: &Line<T>, first: &Waiter<T>| {
            if !id.need.is_step() {
                return has_room(id, id.need);
            }
            if is_first_step(id) {
                return true;
            }
            let is_clear =
                |need| self.lines.get(&LineId { need, ..id.clone() }).is_none_or(|line| line.waiting.is_empty());
            let bytes = (line.bytes + first.bytes, granted[&(id.class, id.need)].1 + first.bytes);
            line.entering.is_none()
                && !(is_burst && id.class >= Class::Start)
                && line.granted < limit * 4
                && (line.granted == 0 || bytes.0 <= BYTES_EACH)
                && (first.bytes == 0 || bytes.1 <= BYTES_IN_ALL)
                && is_clear(Need::Request)
                && (id.need != Need::StepToCreate || is_clear(Need::Create))
                && has_room(id, Need::Request)
        };
        let ready = self.lines.iter().filter(|(id, line)| {
            line.waiting.values().next().is_some_and(|first| {
                id.class == Class::Lease
                    || (!is_paused && entering.is_none_or(|class| id.class <= class) && may_go(id, line, first))
            })
        });
        let favour = |class| overdue(class).filter(|_| may_favour && class > Class::Stop);
        let (id, _) = ready.min_by_key(|(id, line)| {
            let (favour, rank) = (favour(id.class), (!is_first_step(id), id.need.min(Need::Step)));
            (id.class != Class::Lease, favour.is_none(), favour, id.class, rank, line.granted, line.served)
        })?;
        let (id, is_favour) = (id.clone(), favour(id.class).is_some());
        let line = self.lines.get_mut(&id)?;
        let (ticket, waiter) = line.waiting.pop_first()?;
        self.served += 1;
        (line.granted, line.bytes, line.served) = (line.granted + 1, line.bytes + waiter.bytes, self.served);
        if id.need.is_step() {
            line.entering = Some(ticket);
        } else {
            self.favoured = if is_favour { self.requests } else { self.favoured };
            self.requests += 1;
            self.unserved.insert(id.class, now);
            if self.waiting(|other| other.class == id.class) == 0 {
                self.unserved.remove(&id.class);
            }
        }
        Some((id, waiter))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Rig(Queue<u64>, u64, Instant);

    impl Rig {
        fn new() -> Self {
            Self(Queue::new(), 0, Instant::now())
        }

        fn add(&mut self, count: usize, class: Class, need: Need, namespace: &str, bytes: usize) {
            for _ in 0..count {
                self.1 += 1;
                let id = LineId { class, need, namespace: namespace.into() };
                self.0.join(&id, self.1, Waiter { since: self.2, bytes, wake: self.1 }, self.2);
            }
        }

        /// Lets go all that may. None of them ever finishes.
        fn fill(&mut self, limit: usize) -> Vec<LineId> {
            let next = || {
                let (id, waiter) = self.0.next(limit, false, self.2)?;
                self.0.has_entered(&id, waiter.wake);
                Some(id)
            };
            std::iter::from_fn(next).collect()
        }

        /// Serves one at a time, each in this many milliseconds.
        fn serve(&mut self, count: usize, millis: u64) -> Vec<LineId> {
            let next = |_| {
                let (id, waiter) = self.0.next(4, false, self.2).unwrap();
                self.0.leave(&id, waiter.wake, waiter.bytes);
                self.2 += Duration::from_millis(millis);
                id
            };
            (0..count).map(next).collect()
        }
    }

    const CLASSES: [Class; 6] = [Class::Lease, Class::Stop, Class::Verdict, Class::Call, Class::Start, Class::Event];

    #[test]
    fn classes_go_in_their_order_and_leave_nothing_behind() {
        let mut rig = Rig::new();
        CLASSES.iter().rev().for_each(|class| rig.add(1, *class, Need::Request, "a", 0));
        assert_eq!(Vec::from_iter(rig.serve(6, 0).iter().map(|id| id.class)), CLASSES);
        assert!(rig.0.lines.is_empty() && rig.0.unserved.is_empty());
    }

    #[test]
    fn a_flood_of_stops_starves_no_class_and_still_gets_most() {
        let mut rig = Rig::new();
        CLASSES[1..].iter().for_each(|class| rig.add(1000, *class, Need::Request, "a", 0));
        let served = rig.serve(200, 200);
        let count = |class| served.iter().filter(|id| id.class == class).count();
        assert!(count(Class::Stop) >= 150 && CLASSES[2..].iter().all(|class| count(*class) >= 5));
    }

    #[test]
    fn a_flood_of_calls_keeps_no_successor_out() {
        let mut rig = Rig::new();
        rig.add(100, Class::Call, Need::Request, "a", 0);
        rig.add(1, Class::Call, Need::StepToCreate, "a", 0);
        assert_eq!(rig.serve(1, 0)[0].need, Need::StepToCreate);
    }

    #[test]
    fn creates_that_hang_leave_seats_in_the_api_server_however_high_the_limit_is() {
        let mut rig = Rig::new();
        rig.add(100, Class::Start, Need::Create, "a", 0);
        assert_eq!(rig.fill(128).len(), 12);
        rig.add(100, Class::Call, Need::Create, "b", 0);
        assert_eq!(rig.fill(128).len(), 4);
    }

    #[test]
    fn starts_and_verdicts_hold_back_while_a_stop_is_under_way() {
        let mut rig = Rig::new();
        rig.add(1, Class::Stop, Need::Request, "a", 0);
        rig.add(100, Class::Start, Need::Request, "a", 0);
        rig.add(100, Class::Verdict, Need::Request, "a", 0);
        assert_eq!((rig.serve(1, 0)[0].class, rig.fill(128).len()), (Class::Stop, 4));
        rig.2 += BETWEEN_STEPS;
        assert_eq!(rig.fill(128).len(), 124);
    }

    #[test]
    fn starts_and_events_go_one_at_a_time_during_a_burst_of_callers_and_verdicts_do_not() {
        let mut rig = Rig::new();
        (0..32).for_each(|_| rig.0.crowd.join(rig.2));
        rig.add(20, Class::Start, Need::StepToCreate, "a", 0);
        rig.add(20, Class::Event, Need::Request, "a", 0);
        assert_eq!(Vec::from_iter(rig.fill(128).iter().map(|id| id.class)), [Class::Start, Class::Event]);
        rig.add(20, Class::Verdict, Need::Step, "a", 0);
        assert_eq!(rig.fill(128).len(), 20);
        rig.2 += Duration::from_secs(60);
        assert_eq!(rig.fill(128).len(), 38);
    }

    #[test]
    fn namespaces_take_turns_and_none_takes_all() {
        let mut rig = Rig::new();
        rig.add(100, Class::Start, Need::Request, "flood", 0);
        rig.add(2, Class::Start, Need::Request, "quiet", 0);
        assert_eq!(rig.serve(4, 0).iter().filter(|id| id.namespace == "quiet").count(), 2);
        assert_eq!(rig.fill(16).len(), 12);
        rig.add(1, Class::Start, Need::Request, "quiet", 0);
        assert_eq!(rig.fill(16).len(), 1);
    }

    #[test]
    fn creates_that_hang_hold_up_only_creates_and_the_steps_that_lead_to_them() {
        let mut rig = Rig::new();
        rig.add(1, Class::Start, Need::StepToCreate, "a", 0);
        ["a", "b"].iter().for_each(|namespace| rig.add(20, Class::Start, Need::Create, namespace, 0));
        assert_eq!(rig.fill(8).len(), 9);
        [Need::StepToCreate, Need::Step, Need::Request].iter().for_each(|need| rig.add(1, Class::Start, *need, "a", 0));
        assert_eq!(Vec::from_iter(rig.fill(8).iter().map(|id| id.need)), [Need::Step, Need::Request]);
    }

    #[test]
    fn reads_that_hang_keep_out_neither_the_lease_nor_a_stop_nor_for_long_a_start() {
        let mut rig = Rig::new();
        ["a", "b"].iter().for_each(|namespace| rig.add(20, Class::Call, Need::Request, namespace, 0));
        rig.fill(8);
        [Class::Lease, Class::Stop, Class::Start].iter().for_each(|class| rig.add(1, *class, Need::Request, "a", 0));
        assert_eq!(rig.fill(8).len(), 2);
        rig.2 = rig.0.due(Class::Start).unwrap();
        assert_eq!(rig.fill(8)[0].class, Class::Start);
    }

    #[test]
    fn steps_are_bounded_by_the_bytes_that_they_hold() {
        let mut rig = Rig::new();
        rig.add(100, Class::Start, Need::StepToCreate, "a", 1 << 20);
        assert_eq!(rig.fill(128).len(), 4);
        (0..10).for_each(|namespace| rig.add(100, Class::Start, Need::StepToCreate, &namespace.to_string(), 1 << 20));
        assert_eq!(rig.fill(128).len(), 12);
    }
}
