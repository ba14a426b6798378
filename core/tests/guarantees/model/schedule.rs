//! The model of a rollout. The schedule has one outdated child, which may be anywhere in its life when the change comes.
//!
//! Once the schedule may fire again, or is deleted, nothing of a child that was drained may exist or appear.

use std::sync::Arc;

use serde_json::{Value, json};
use sparkgate_core::{
    action::Action,
    adapter::SubmissionStage,
    schedule::{
        Change, ScheduleSlot,
        rollout::{Step, decide},
    },
};
use stateright::{Checker, HasDiscoveries, Model, Property};

use super::{
    GRACE, LONG_AGO, NOW,
    cluster::{Cluster, Object},
};
use crate::rollout;

const HOLD: &str = "sparkgate.dev/hold";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Protection {
    /// Pods are waited for after their child has gone.
    Drain,
    /// A submission that may be in flight is waited for.
    SubmitWait,
}

struct Scenario {
    is_old: bool,
    without: Option<Protection>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    /// A caller applies the new template or deletes the schedule, perhaps over an unfinished change.
    Call {
        is_deletion: bool,
    },
    /// Nothing is remembered from one step to the next, so this also stands for any crash or change of leader.
    Reconcile,
    Operate,
    Advance(i32),
    EndExecutors,
    MissDriver,
    /// The grace passes.
    Wait,
}

const NATURAL: [Move; 6] =
    [Move::Reconcile, Move::Advance(0), Move::Advance(1), Move::EndExecutors, Move::Operate, Move::Wait];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    cluster: Cluster,
    parent: Option<Value>,
    slot: ScheduleSlot,
    calls: u8,
    has_drained: bool,
}

impl World {
    fn after(&self, step: Move, scenario: &Scenario) -> Option<Self> {
        let mut next = self.clone();
        match step {
            Move::Call { is_deletion } => {
                next.calls += 1;
                next.slot.accept(None, "", rollout::accepted(&next.calls.to_string(), is_deletion), GRACE, NOW);
            }
            Move::Reconcile => next.reconcile(self.slot.change.as_ref()?, scenario),
            Move::Operate => next.cluster.operate(scenario.is_old),
            Move::Advance(code) => next.cluster.move_driver(code),
            Move::EndExecutors => next.cluster.end_executors(),
            Move::MissDriver => next.cluster.miss_driver(scenario.is_old),
            // A spark-submit takes less than the grace, which is a stated limit.
            Move::Wait if self.cluster.submission.is_some() => {}
            Move::Wait => next.backdate(),
        }
        (next != *self).then_some(next)
    }

    fn reconcile(&mut self, change: &Change, scenario: &Scenario) {
        let mut child = self.cluster.object.as_ref().map(|object| Arc::unwrap_or_clone(object.observed()));
        let mut pods = self.cluster.pods();
        match (scenario.without, &mut child) {
            (Some(Protection::SubmitWait), Some(child)) => child.report.stage = SubmissionStage::Settled,
            (Some(Protection::Drain), None) => pods.clear(),
            _ => {}
        }
        let family = rollout::family(self.parent.clone(), child, pods.into_iter().map(Arc::unwrap_or_clone));
        match decide(&self.slot, change, &family, GRACE, NOW) {
            Step::Wait => {}
            Step::Store(slot) => self.slot = ScheduleSlot { message: None, ..slot },
            Step::Create(object) | Step::Write { object, .. } => self.parent = Some(object),
            Step::PatchStatus(patch) => self.parent.as_mut().unwrap()["status"] = patch["status"].clone(),
            Step::DeleteParent => self.parent = None,
            Step::Act(Action::Delete(_)) => {
                self.has_drained = true;
                self.cluster.edit(scenario.is_old, |object| object.deleting = true);
            }
            Step::Act(Action::DeletePods(due)) => due.iter().for_each(|(pod, _)| self.cluster.delete_pod(&pod.uid)),
            other => panic!("the model has no place for {other:?}"),
        }
    }

    fn backdate(&mut self) {
        if let Some(until) = self.slot.change.as_mut().and_then(|change| change.quiet_until.as_mut()) {
            *until = LONG_AGO;
        }
        if let Some(text) = self.parent.as_mut().and_then(|parent| parent["metadata"]["annotations"].get_mut(HOLD)) {
            let mut hold: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
            hold["since"] = json!(LONG_AGO);
            *text = hold.to_string().into();
        }
    }

    /// Whether the operator may start another child, or the caller has been told that all is over.
    fn is_open(&self) -> bool {
        self.slot.change.is_none() || self.parent.as_ref().is_some_and(|parent| parent["spec"]["suspend"] != true)
    }

    /// Whether the change ends if all is left alone from here.
    fn settles(&self, scenario: &Scenario) -> bool {
        let next = |world: &Self| NATURAL.into_iter().find_map(|step| world.after(step, scenario));
        std::iter::successors(Some(self.clone()), next).take(100).any(|world| world.slot.change.is_none())
    }
}

impl Model for Scenario {
    type State = World;
    type Action = Move;

    fn init_states(&self) -> Vec<World> {
        let world = |retries| {
            let mut cluster = Cluster::default();
            cluster.object = Some(Object {
                retry: 0,
                run: 'a',
                predecessors: 0,
                has_finalizer: false,
                deleting: false,
                retries,
                has_ttl: false,
                state: "",
                error: "",
                executions: 0,
                submission: 0,
            });
            World {
                cluster,
                parent: Some(rollout::schedule("old")),
                slot: ScheduleSlot::default(),
                calls: 0,
                has_drained: false,
            }
        };
        vec![world(false), world(true)]
    }

    fn actions(&self, world: &World, moves: &mut Vec<Move>) {
        moves.extend(NATURAL.into_iter().chain([Move::MissDriver]));
        if world.calls < 2 {
            moves.extend([false, true].map(|is_deletion| Move::Call { is_deletion }));
        }
    }

    fn next_state(&self, world: &World, step: Move) -> Option<World> {
        world.after(step, self)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::<Self>::always("Nothing of a drained child outlasts the rollout", |_, world| {
                !(world.has_drained && world.is_open())
                    || (world.cluster.object.is_none() && world.cluster.pods().is_empty())
            }),
            Property::<Self>::always("Every change ends", |scenario, world| world.settles(scenario)),
        ]
    }
}

/// The first property that is found broken and the moves that break it, and the number of states.
fn check(is_old: bool, without: Option<Protection>) -> (Option<(&'static str, Vec<Move>)>, usize) {
    let checker = Scenario { is_old, without }.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    let broken = checker.discoveries().into_iter().next().map(|(name, path)| (name, path.into_actions()));
    (broken, checker.unique_state_count())
}

#[test]
fn a_rollout_leaves_nothing_of_a_drained_child_in_any_state() {
    for is_old in [true, false] {
        let (broken, states) = check(is_old, None);
        println!("a rollout with Kubeflow {}.x: {states} states", if is_old { 1 } else { 2 });
        assert_eq!(broken, None);
    }
}

#[test]
fn a_rollout_fails_without_either_protection() {
    for protection in [Protection::Drain, Protection::SubmitWait] {
        let (broken, moves) = check(false, Some(protection)).0.expect("the model has not noticed");
        println!("without {protection:?}, {moves:?} breaks: {broken}");
        assert!(broken.starts_with("Nothing"));
    }
}
