//! The model of one name with two targets: which moves there are, and what must hold after each.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use parking_lot::Mutex;
use stateright::{Checker, HasDiscoveries, Model, Property};

use super::two_clusters::{KEYS, Move, Protection, Size, World};

const ONE_DRIVER: &str = "1. One driver, apart from what is abandoned";
const ALL_ENDS: &str = "Every run ends, and what is abandoned is removed";

struct Targets {
    size: Size,
    /// The states that are known to settle.
    settling: Mutex<HashSet<u64>>,
}

/// What happens without any caller or fault, most urgent first.
fn natural() -> impl Iterator<Item = Move> {
    let each = [Move::Reconcile, Move::Sweep, Move::Advance, Move::EndExecutors, Move::Operate];
    [Move::Heal, Move::Land].into_iter().chain(each.into_iter().flat_map(|step| [step(0), step(1)])).chain([Move::Wait])
}

impl Targets {
    fn settles(&self, world: &World) -> bool {
        let (mut world, mut path) = (world.clone(), HashSet::new());
        while !world.is_settled() {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&world);
            if self.settling.lock().contains(&hash) {
                break;
            }
            // A leader that is offered no cluster and then another only changes the run's message back and forth.
            let is_new = |next: &World| !path.contains(&BuildHasherDefault::<DefaultHasher>::default().hash_one(next));
            match natural().find_map(|step| world.after(step, &self.size).filter(is_new)) {
                Some(next) => world = next,
                None => return false,
            }
            path.insert(hash);
        }
        self.settling.lock().extend(path);
        true
    }
}

impl Model for Targets {
    type State = World;
    type Action = Move;

    fn init_states(&self) -> Vec<World> {
        vec![World::default()]
    }

    fn actions(&self, _: &World, moves: &mut Vec<Move>) {
        let each = [Move::Launch, Move::Evict, Move::Cut].into_iter().flat_map(|step| [step(0), step(1)]);
        moves.extend(natural().chain(each).chain(KEYS.map(Move::Abandon)).chain([Move::SlowCreate]));
    }

    fn next_state(&self, world: &World, step: Move) -> Option<World> {
        world.after(step, &self.size)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let one_driver = Property::<Self>::always(ONE_DRIVER, |_, world| !world.broken.contains(&1));
        let all_ends = Property::<Self>::always(ALL_ENDS, |model, world| model.settles(world));
        match self.size.without {
            Some(Protection::Sweep) => vec![all_ends],
            Some(_) => vec![one_driver],
            None => vec![
                one_driver,
                Property::<Self>::always("2. One run per key", |_, world| !world.broken.contains(&2)),
                Property::<Self>::always("5. A verdict is true", |_, world| !world.broken.contains(&5)),
                all_ends,
            ],
        }
    }
}

/// What is found broken and the moves that break it.
fn check(size: Size) -> Option<(&'static str, Vec<Move>)> {
    let model = Targets { size, settling: Mutex::default() };
    let checker = model.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    println!("{size:?}: {} states", checker.unique_state_count());
    checker.discoveries().into_iter().next().map(|(name, path)| (name, path.into_actions()))
}

/// `SPARKGATE_MODEL_TARGETS=2,0,1` checks two keys and no retry, where a target is cut off once.
#[test]
fn the_guarantees_hold_across_two_targets() {
    for size in std::env::var("SPARKGATE_MODEL_TARGETS").unwrap_or_else(|_| "2,0,0 1,0,1 1,1,0".into()).split(' ') {
        let numbers = Vec::from_iter(size.split(',').map(|number| number.parse().unwrap()));
        let [keys, retries, cuts]: [u8; 3] = numbers.try_into().expect("keys,retries,cuts");
        assert_eq!(check(Size { keys: keys.into(), retries, cuts, without: None }), None);
    }
}

#[test]
fn the_model_of_two_targets_fails_without_any_one_protection() {
    for (protection, keys, cuts, property) in [
        (Protection::WaitForOldCluster, 2, 0, ONE_DRIVER),
        (Protection::NoFailOver, 2, 1, ONE_DRIVER),
        (Protection::Sweep, 1, 1, ALL_ENDS),
    ] {
        let (broken, moves) =
            check(Size { keys, retries: 0, cuts, without: Some(protection) }).expect("the model has not noticed");
        println!("without {protection:?}, {moves:?} breaks {broken}");
        assert_eq!(broken, property);
    }
}
