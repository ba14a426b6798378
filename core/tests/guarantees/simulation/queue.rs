//! Long random walks through a queue's world, with more names and faults than the model can visit.

use fastrand::Rng;
use sparkgate_core::queue::Caps;

use super::seeds;
use crate::queue::{Move, World};

const NAMES: usize = 6;
const STEPS: usize = 120;

fn any_move(random: &mut Rng) -> Move {
    let at = random.usize(..NAMES);
    match random.u8(..24) {
        0..4 => Move::Launch(at, random.i64(0..2)),
        4 => Move::Cancel(at),
        5..8 => Move::Admit,
        8..14 => Move::Reconcile(at),
        14..17 => Move::DriverStarts(at),
        17 => Move::DriverSucceeds(at),
        18 => Move::DriverIsLost(at),
        19 => random.choice([Move::Lag, Move::Freeze]).unwrap(),
        20 | 21 => Move::AdmitLagging,
        22 => Move::ReconcileLagging(at),
        _ => Move::Land,
    }
}

#[test]
fn a_queue_keeps_its_caps_and_its_order_and_leaks_nothing() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let [max_running, max_starting] = [4, 3].map(|most| Some(random.usize(..=most)).filter(|cap| *cap > 0));
        let mut world = World::new(Caps { max_running, max_starting, ..Caps::default() }, NAMES);
        for _ in 0..STEPS {
            world.caps.paused ^= random.u8(..if world.caps.paused { 8 } else { 40 }) == 0;
            let step = any_move(&mut random);
            world = world.after(step, None).unwrap_or(world);
            assert_eq!(world.broken, None, "seed {seed}, after {step:?}");
        }
        world.caps.paused = false;
        while let Some(next) = world.natural_moves().find_map(|step| world.after(step, None)) {
            world = next;
        }
        assert!(world.is_settled() && world.broken.is_none(), "seed {seed}: {world:#?}");
    }
}
