//! The model of a queue: every order of a few calls, steps and faults.

use sparkgate_core::queue::Caps;
use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::queue::{Move, Protection, World};

struct Scenario {
    caps: Caps,
    names: usize,
    calls: usize,
    faults: usize,
    without: Option<Protection>,
}

impl Model for Scenario {
    type State = World;
    type Action = Move;

    fn init_states(&self) -> Vec<World> {
        vec![World::new(self.caps, self.names)]
    }

    fn actions(&self, world: &World, moves: &mut Vec<Move>) {
        let names = || 0..self.names;
        moves.extend(world.natural_moves().chain([Move::AdmitLagging, Move::Land]));
        moves.extend(names().flat_map(|at| [Move::Cancel(at), Move::ReconcileLagging(at)]));
        if world.calls < self.calls {
            // The names are alike, so they are first used in order. The last one overtakes.
            moves.extend(names().take(world.calls + 1).map(|at| Move::Launch(at, (at + 1 == self.names).into())));
        }
        if world.faults < self.faults {
            moves.extend(names().map(Move::DriverIsLost).chain([Move::Lag, Move::Freeze]));
        }
    }

    fn next_state(&self, world: &World, step: Move) -> Option<World> {
        world.after(step, self.without)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::<Self>::always("No cap is exceeded, and order is kept", |_, world| world.broken.is_none()),
            Property::<Self>::always("Nothing leaks, and no run is stuck", |scenario, world| {
                scenario.without.is_some()
                    || world.is_settled()
                    || world.natural_moves().any(|step| world.after(step, None).is_some())
            }),
        ]
    }
}

fn caps(max_running: Option<usize>, max_starting: Option<usize>) -> Caps {
    Caps { max_running, max_starting, ..Caps::default() }
}

/// What is broken and the moves that break it, and the number of states.
fn check(scenario: Scenario) -> (Option<(&'static str, Vec<Move>)>, usize) {
    let checker = scenario.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    let broken = checker
        .discoveries()
        .into_values()
        .next()
        .map(|path| (path.last_state().broken.unwrap_or("progress"), path.into_actions()));
    (broken, checker.unique_state_count())
}

/// `SPARKGATE_QUEUE_MODEL=3,4,2` checks three names, with four Submits or Replaces and any two faults.
#[test]
fn a_queue_keeps_its_caps_and_its_order_in_every_state_of_the_model() {
    for size in std::env::var("SPARKGATE_QUEUE_MODEL").unwrap_or_else(|_| "2,2,1 3,3,0".into()).split(' ') {
        let numbers = Vec::from_iter(size.split(',').map(|number| number.parse().unwrap()));
        let [names, calls, faults] = numbers.try_into().expect("names,calls,faults");
        for caps in [caps(Some(1), None), caps(None, Some(1)), caps(Some(2), Some(1))] {
            let (broken, states) = check(Scenario { caps, names, calls, faults, without: None });
            println!("{caps:?}, {names} names, {calls} calls, {faults} faults: {states} states");
            assert_eq!(broken, None);
        }
    }
}

#[test]
fn the_model_of_a_queue_fails_without_any_one_protection() {
    for protection in [Protection::Ledger, Protection::CompareAndSwap, Protection::LiveRead] {
        let scenario = Scenario { caps: caps(Some(1), None), names: 2, calls: 2, faults: 1, without: Some(protection) };
        let (broken, moves) = check(scenario).0.unwrap_or_else(|| panic!("the model has not noticed {protection:?}"));
        println!("without {protection:?}, {moves:?} breaks {broken:?}");
        assert_eq!(broken, "maxRunning");
    }
}
