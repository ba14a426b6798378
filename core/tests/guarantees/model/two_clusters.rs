//! The state and the moves of one name with two targets. Its slot changes only through the real core.
//!
//! The faults within one cluster are in `world`. Here a target is cut off, a create is slow, and a caller abandons.

use std::{collections::BTreeSet, sync::Arc};

use sparkgate_core::{
    action::Action,
    decide::{CreateFailure, Memory, Step, decide, decide_on_remains},
    evidence::{Evidence, LiveRead},
    observed::{Observation, Observed},
    run::{Placement, Run, State, Verb},
    site::Site,
    slot::{self, Slot},
};

use super::{
    GRACE, LONG_AGO, NOW,
    cluster::{Attempt, Cluster, Driver, Object, RunId, kubeflow},
    slots::{drop_details, id, pass_grace},
};
use crate::{
    calls::{ask, cancel_key},
    step::next_step_of,
};

pub const KEYS: [RunId; 2] = ['a', 'b'];

/// What the model can do without, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// A name moves only once its pods are seen gone in the old cluster.
    WaitForOldCluster,
    /// A cluster that cannot be reached is not taken for empty, however long that lasts.
    NoFailOver,
    /// What is left in another cluster is removed.
    Sweep,
}

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub keys: usize,
    /// How many the first key asks the gateway for.
    pub retries: u8,
    pub cuts: u8,
    pub without: Option<Protection>,
}

/// A number is a target's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The next key replaces, and the call chooses this target.
    Launch(usize),
    Abandon(RunId),
    /// The leader's step. If a run needs a cluster, this one is chosen.
    Reconcile(usize),
    /// The same step, if it is a create, which then gets no answer and lands within the grace.
    SlowCreate,
    Land,
    /// The leader's step in a target that the name is not in.
    Sweep(usize),
    Operate(usize),
    Advance(usize),
    EndExecutors(usize),
    /// The first key's running driver is deleted.
    Evict(usize),
    Cut(usize),
    Heal,
    /// The grace passes.
    Wait,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct World {
    clusters: [Cluster; 2],
    slot: Slot,
    retired: BTreeSet<RunId>,
    /// Of the name's own task, and of that for its remains in each target.
    memory: Memory,
    sweepers: [Memory; 2],
    departed: [Vec<Driver>; 2],
    cut: Option<usize>,
    cuts: u8,
    slow_create: Option<(usize, Object)>,
    has_been_slow: bool,
    launched: usize,
    /// The target that was abandoned, and the runs that had been accepted by then.
    left_behind: Option<(usize, usize)>,
    /// The guarantees that are broken.
    pub broken: BTreeSet<u8>,
}

fn site(target: usize) -> Site {
    Site { target: target.to_string(), context: String::new(), uid: target.to_string() }
}

impl World {
    /// Whether every run has its verdict, nothing is held for one, and the name has nothing outside its cluster.
    pub fn is_settled(&self) -> bool {
        let is_tidy = |at: usize| {
            let cluster = &self.clusters[at];
            let is_empty = cluster.runs().is_empty() && cluster.executors.is_empty();
            is_empty || (self.slot.site == site(at) && cluster.object.as_ref().is_some_and(|it| !it.has_finalizer))
        };
        self.slot.holder().is_none()
            && self.slot.abandoned.is_empty()
            && self.slow_create.is_none()
            && (0..2).all(is_tidy)
    }

    pub fn after(&self, step: Move, size: &Size) -> Option<Self> {
        let mut next = self.clone();
        next.play(step, size)?;
        for (at, before) in self.clusters.iter().enumerate() {
            next.departed[at].extend(before.driver.clone().filter(|_| next.clusters[at].driver.is_none()));
        }
        next.check();
        next.reduce();
        (next != *self).then_some(next)
    }

    fn play(&mut self, step: Move, size: &Size) -> Option<()> {
        match step {
            // The targets are alike, so the first run may as well go to the first.
            Move::Launch(to) if self.launched < size.keys && (self.launched > 0 || to == 0) => self.launch(to, size),
            Move::Abandon(key) if self.left_behind.is_none() => self.abandon(key)?,
            Move::Reconcile(to) => {
                let (at, step) = (self.place(), self.reconcile(to, size)?);
                self.take(at, step);
            }
            Move::SlowCreate if !self.has_been_slow && size.cuts > 0 => {
                let Step::Act(Action::Create(run)) = self.reconcile(0, size)? else { return None };
                let (run_id, message, unanswered_at) = (run.id.clone(), String::new(), Some(NOW));
                self.memory.create_failure =
                    Some(CreateFailure { run_id, message, refused: false, retries: 0, at: NOW, unanswered_at });
                (self.slow_create, self.has_been_slow) = (Some((self.place()?, Object::of(&run))), true);
            }
            Move::Land => self.slow_create.take().map(|(at, object)| self.create(at, object))?,
            Move::Sweep(at) if size.without != Some(Protection::Sweep) => {
                let (seen, live) = self.view(Some(at), size);
                let decide = |evidence: &Evidence| {
                    decide_on_remains(Some(&self.slot), &site(at), evidence, &mut self.sweepers[at], GRACE, NOW)
                };
                let step = next_step_of(decide, seen, live)?;
                self.take(Some(at), step);
            }
            Move::Operate(at) => self.clusters[at].operate(false),
            Move::Advance(at) => self.clusters[at].move_driver(0),
            Move::EndExecutors(at) => self.clusters[at].end_executors(),
            Move::Evict(at) if size.retries > 0 => {
                self.clusters[at].driver.as_ref().filter(|it| (it.run, it.retry, it.exit) == (KEYS[0], 0, None))?;
                self.clusters[at].delete_driver();
            }
            Move::Cut(at) if self.cut.is_none() && self.cuts < size.cuts => {
                (self.cut, self.cuts) = (Some(at), self.cuts + 1)
            }
            Move::Heal => self.cut = None,
            // These two bounds are the stated limits of the guarantees.
            Move::Wait if self.slow_create.is_none() && self.clusters.iter().all(|it| it.submission.is_none()) => {
                self.sweepers.iter_mut().chain([&mut self.memory]).for_each(|memory| memory.backdate(LONG_AGO));
                pass_grace(&mut self.slot);
            }
            _ => return None,
        }
        Some(())
    }

    /// The target that the name is in. Home is always empty.
    fn place(&self) -> Option<usize> {
        self.slot.site.uid.parse().ok()
    }

    fn launch(&mut self, to: usize, size: &Size) {
        let key = KEYS[self.launched].to_string();
        let mut launch = ask(Verb::Replace, &key, "");
        launch.placement = Some(Placement { site: Some(site(to)), ..Placement::default() });
        if self.launched == 0 && size.retries > 0 {
            (launch.options.retries, launch.options.retry_delay_seconds) = (size.retries.into(), Some(0));
        }
        (launch.run_id, self.launched) = (key, self.launched + 1);
        slot::launch(&mut self.slot, None, &launch, NOW).unwrap();
    }

    fn abandon(&mut self, key: RunId) -> Option<()> {
        let at = self.cut.filter(|_| self.slot.by_id(&key.to_string()).is_some())?;
        let cancel = slot::Cancel { abandon: Some(site(at)), ..cancel_key(&key.to_string()) };
        slot::cancel(&mut self.slot, None, &cancel, NOW).ok()?;
        self.left_behind = self.slot.abandoned_in(&site(at)).map(|_| (at, self.launched));
        Some(())
    }

    /// What the caches have of a target, and what a live read finds.
    fn view(&self, at: Option<usize>, size: &Size) -> (Observed, impl Fn() -> LiveRead + use<>) {
        let is_cut = at.is_some() && at == self.cut;
        let at = at.filter(|_| !is_cut);
        let cluster = at.map(|at| self.clusters[at].clone()).unwrap_or_default();
        let application = cluster.object.as_ref().map(Object::observed);
        let mut seen = Observed {
            applications: vec![(kubeflow(), application.clone().map_or(Observation::Absent, Observation::Present))],
            pods: Observation::Present(cluster.pods()),
            departed: at.iter().flat_map(|at| &self.departed[*at]).map(Driver::observed).collect(),
            retired: self.retired.iter().map(char::to_string).collect(),
            ..Observed::default()
        };
        if is_cut && size.without != Some(Protection::NoFailOver) {
            (seen.applications[0].1, seen.pods) =
                (Observation::Unreadable("cut".into()), Observation::Unreadable("cut".into()));
        }
        let live = move || {
            let application = application.as_deref().cloned().map_or(Observation::Absent, Observation::Present);
            let pods = cluster.pods().into_iter().map(Arc::unwrap_or_clone).collect();
            LiveRead { applications: vec![(kubeflow(), application)], pods, ..LiveRead::default() }
        };
        (seen, live)
    }

    fn reconcile(&mut self, to: usize, size: &Size) -> Option<Step> {
        let is_unplaced = self.slot.holding_run().is_some_and(Run::is_unplaced);
        let overlooks = is_unplaced && size.without == Some(Protection::WaitForOldCluster);
        let (mut seen, live) = self.view(self.place().filter(|_| !overlooks), size);
        let is_at_hand = self.cut != Some(to) && self.slot.abandoned_in(&site(to)).is_none();
        seen.destination = Some(if is_at_hand { Ok(site(to)) } else { Err(String::new()) });
        next_step_of(|evidence| decide(Some(&self.slot), evidence, &mut self.memory, GRACE, NOW), seen, live)
    }

    fn take(&mut self, at: Option<usize>, step: Step) {
        match (step, at.filter(|at| self.cut != Some(*at))) {
            (Step::Store(slot), _) => self.slot = slot,
            (Step::Act(Action::Create(run)), Some(at)) => self.create(at, Object::of(&run)),
            (Step::Act(Action::Delete(_)), Some(at)) => self.clusters[at].edit(false, |it| it.deleting = true),
            (Step::Act(Action::Release(_)), Some(at)) => self.clusters[at].edit(false, |it| it.has_finalizer = false),
            (Step::Act(Action::DeletePods(due)), Some(at)) => {
                due.iter().for_each(|(pod, _)| self.clusters[at].delete_pod(&pod.uid))
            }
            (Step::Wait(_) | Step::Blind(_), _) | (Step::Act(_), None) => {}
            (other, _) => panic!("the model has no place for {other:?}"),
        }
    }

    fn create(&mut self, at: usize, object: Object) {
        if self.clusters[at].object.is_none() {
            let has_run = |it: &Cluster| {
                it.started_attempts.contains(&(object.run, object.retry)) || it.succeeded.contains(&object.run)
            };
            self.broken.extend(self.clusters.iter().any(has_run).then_some(2));
            self.clusters[at].object = Some(object);
        }
    }

    fn check(&mut self) {
        let is_excused = |at: usize, run: RunId| {
            self.left_behind.is_some_and(|(left, runs)| {
                left == at && KEYS[..runs].contains(&run) && self.slot.by_id(&run.to_string()).is_none_or(Run::is_final)
            })
        };
        let attempts = |(at, cluster): (usize, &Cluster)| {
            let all = cluster.driver.iter().map(|it| (it.run, it.retry)).chain(cluster.executors.iter().map(|it| it.0));
            Vec::from_iter(all.filter(|(run, _)| !is_excused(at, *run)).map(|attempt| (at, attempt)))
        };
        let with_pods: BTreeSet<(usize, Attempt)> = self.clusters.iter().enumerate().flat_map(attempts).collect();
        let is_false = |run: &Run| match run.state {
            State::Succeeded => self.clusters.iter().all(|it| !it.succeeded.contains(&id(run))),
            State::Cancelled | State::Replaced => with_pods.iter().any(|(_, (of, _))| *of == id(run)),
            _ => false,
        };
        let broken = [(with_pods.len() > 1).then_some(1), self.slot.runs.iter().any(is_false).then_some(5)];
        self.broken.extend(broken.into_iter().flatten());
    }

    fn reduce(&mut self) {
        self.retired.extend(self.slot.due_to_retire().map(id));
        self.slot.runs.retain(|run| !run.is_final() || !self.retired.contains(&id(run)));
        self.slot.last_retired = self.retired.first().map(char::to_string);
        drop_details(&mut self.slot);
        let is_live = |run: RunId| self.slot.runs.iter().any(|stored| id(stored) == run && !stored.is_final());
        self.memory.create_failure.take_if(|failure| !failure.run_id.chars().any(is_live));
        let mut has_driver = false;
        for (at, cluster) in self.clusters.iter_mut().enumerate() {
            self.departed[at].retain(|driver| is_live(driver.run));
            self.sweepers[at].forget_details(cluster.driver.is_some());
            has_driver |= self.slot.site == site(at) && (cluster.driver.is_some() || !self.departed[at].is_empty());
            let is_coming = self.slow_create.is_some();
            let present = cluster.runs();
            let matters = |run: &RunId| !self.retired.contains(run) || present.contains(run) || is_coming;
            cluster.succeeded.retain(matters);
            cluster.started.retain(|run, _| matters(run));
            cluster.started_attempts.retain(|(run, _)| matters(run));
        }
        self.memory.forget_details(has_driver);
    }
}
