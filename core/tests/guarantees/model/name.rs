//! The model of one name: which moves there are, and what must hold after each.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use parking_lot::Mutex;
use stateright::{Checker, HasDiscoveries, Model, Property};

use super::{
    scenario::{Protection, Scenario},
    world::{Fault, Move, World},
};

/// What happens without any caller or fault, most urgent first. The operator comes late, since 1.x never tires of colliding.
const NATURAL: [Move; 8] = [
    Move::CatchUp,
    Move::Land,
    Move::Reconcile,
    Move::Advance(0),
    Move::Advance(1),
    Move::EndExecutors,
    Move::Operate,
    Move::Wait,
];

const FAULTS: [Fault; 13] = [
    Fault::SlowWrite,
    Fault::Freeze,
    Fault::NoAnswer { is_lost: true },
    Fault::NoAnswer { is_lost: false },
    Fault::Failover,
    Fault::Outage,
    Fault::Lag { of_pods: true },
    Fault::Lag { of_pods: false },
    Fault::MissDriver,
    Fault::Deadline,
    Fault::DeleteObject,
    Fault::DeleteDriver,
    Fault::LatePod,
];

impl Scenario {
    /// Whether every run ends if all is left alone from here. stateright's `eventually` would miss a cycle.
    fn settles(&self, world: &World) -> bool {
        let (mut world, mut path) = (world.clone(), HashSet::new());
        while !world.is_settled() {
            let mut hasher = DefaultHasher::new();
            world.hash(&mut hasher);
            if self.settling.lock().contains(&hasher.finish()) {
                break;
            }
            let mut moves = NATURAL.into_iter().chain([Move::Fault(Fault::Deadline)]);
            match moves.find_map(|step| world.after(step, self)) {
                Some(next) if path.insert(hasher.finish()) => world = next,
                _ => return false,
            }
        }
        self.settling.lock().extend(path);
        true
    }

    /// The first guarantee that is found broken and the moves that break it, and the number of states.
    fn check(self) -> (Option<(&'static str, Vec<Move>)>, usize) {
        let checker = self.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
        let broken = checker.discoveries().into_iter().min_by_key(|(name, _)| *name);
        (broken.map(|(name, path)| (name, path.into_actions())), checker.unique_state_count())
    }
}

impl Model for Scenario {
    type State = World;
    type Action = Move;

    fn init_states(&self) -> Vec<World> {
        vec![World::default()]
    }

    fn actions(&self, world: &World, moves: &mut Vec<Move>) {
        let calls = world.calls(self);
        moves.extend(NATURAL.into_iter().chain([Move::Evict]).chain(calls.iter().copied().map(Move::Call)));
        if world.faults < self.faults {
            let faults = FAULTS.into_iter().chain(calls.into_iter().map(Fault::SlowCall));
            // One kind of fault shows each of these, and the others would only multiply the states.
            let matters = |fault: &Fault| match self.without {
                Some(Protection::UidPrecondition) => *fault == Fault::Freeze,
                Some(Protection::LiveRead) => matches!(fault, Fault::Lag { .. }),
                _ => true,
            };
            moves.extend(faults.filter(matters).map(Move::Fault));
        }
    }

    fn next_state(&self, world: &World, step: Move) -> Option<World> {
        world.after(step, self)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::<Self>::always("1. One driver", |_, world| world.broken != Some(1)),
            Property::<Self>::always("2. One run per key", |_, world| world.broken != Some(2)),
            Property::<Self>::always("5. A verdict is true and final", |_, world| world.broken != Some(5)),
            Property::<Self>::always("7. A stop hits only its target", |_, world| world.broken != Some(7)),
            Property::<Self>::always("Every accepted run ends", |scenario, world| {
                scenario.without.is_some() || scenario.settles(world)
            }),
        ]
    }
}

/// `SPARKGATE_MODEL=3,2,1` checks three keys with any two faults, where the first key asks for one retry.
#[test]
fn the_guarantees_hold_in_every_state_of_the_model() {
    let sizes = std::env::var("SPARKGATE_MODEL").unwrap_or_else(|_| "2,0,0 1,1,0 1,0,1".into());
    let check = |is_old: bool| {
        for size in sizes.split(' ') {
            let numbers = Vec::from_iter(size.split(',').map(|number| number.parse().unwrap()));
            let [keys, faults, retries]: [u8; 3] = numbers.try_into().expect("keys,faults,retries");
            let (broken, states) =
                Scenario { is_old, keys: keys.into(), faults, retries, without: None, settling: Mutex::default() }
                    .check();
            println!(
                "Kubeflow {}.x, {keys} keys, {faults} faults, {retries} retries: {states} states",
                if is_old { 1 } else { 2 }
            );
            assert_eq!(broken, None);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| check(true));
        check(false);
    });
}

#[test]
fn the_model_fails_without_any_one_protection() {
    for (protection, keys, faults, retries, guarantee) in [
        (Protection::Drain, 2, 0, 0, "5"),
        (Protection::SubmitWait, 2, 0, 0, "5"),
        (Protection::Finalizer, 1, 1, 0, "5"),
        (Protection::UidPrecondition, 2, 1, 0, "7"),
        (Protection::TtlRule, 1, 1, 0, "7"),
        (Protection::SlotFirst, 1, 1, 0, "2"),
        (Protection::LiveRead, 1, 1, 0, "5"),
        (Protection::RetryLabel, 1, 0, 1, "7"),
    ] {
        let scenario =
            Scenario { is_old: false, keys, faults, retries, without: Some(protection), settling: Mutex::default() };
        let (broken, moves) = scenario.check().0.expect("the model has not noticed");
        println!("without {protection:?}, {moves:?} breaks {broken}");
        assert!(broken.starts_with(guarantee));
    }
}
