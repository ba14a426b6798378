use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;

use super::{call::MAX_RUNS, *};
use crate::{
    calls::{ask, cancel_key},
    refusal::RefusalReason,
    run::{Reason, Run, State, Verb, success},
    seeded::seeded,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

#[derive(Clone, Debug)]
enum Event {
    Launch(Verb, u8, bool),
    Cancel(u8),
    HolderEnds,
    Retire,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let verb = prop_oneof![Just(Verb::Submit), Just(Verb::Replace)];
    let launch = (verb, 0..8u8, any::<bool>()).prop_map(|(verb, key, manifest)| Event::Launch(verb, key, manifest));
    prop::collection::vec(
        prop_oneof![4 => launch, 2 => (0..8u8).prop_map(Event::Cancel), 1 => Just(Event::HolderEnds), 1 => Just(Event::Retire)],
        0..40,
    )
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_series_of_calls_keeps_one_run_per_key_one_live_run_and_every_verdict(events in events()) {
        let (mut slot, mut spark_runs, mut ids) = (Slot::default(), Vec::<Run>::new(), BTreeMap::new());
        for event in events {
            let before = slot.clone();
            let retired = |key: u8| spark_runs.iter().find(|run| run.key.as_str() == key.to_string());
            let answered = match event {
                Event::Launch(verb, key, manifest) => {
                    Some((key, launch(&mut slot, retired(key), &ask(verb, &key.to_string(), &manifest.to_string()), NOW)))
                }
                Event::Cancel(key) => Some((key, cancel(&mut slot, retired(key), &cancel_key(&key.to_string()), NOW))),
                Event::HolderEnds => {
                    slot.holder().into_iter().for_each(|at| slot.runs[at].finish(success(None), NOW));
                    None
                }
                Event::Retire => {
                    spark_runs.extend(slot.due_to_retire().cloned());
                    slot.runs.retain(|run| !spark_runs.contains(run));
                    None
                }
            };
            match answered {
                Some((key, Ok(outcome))) => prop_assert_eq!(&*ids.entry(key).or_insert(outcome.run_id.clone()), &outcome.run_id),
                Some((_, Err(_))) => prop_assert_eq!(&slot, &before),
                None => {}
            }
            let unfinished: Vec<State> = slot.runs.iter().map(|run| run.state).filter(|state| !state.is_final()).collect();
            prop_assert!(matches!(unfinished[..], [] | [_] | [State::Stopping, State::Pending]), "{:?}", unfinished);
            for old in &before.runs {
                let Some(new) = slot.by_id(&old.id) else { continue };
                prop_assert!(!old.is_final() || new == old);
                prop_assert!(old.stop.is_none() || new.stop == old.stop);
            }
            let mut accepted: Vec<_> = slot.runs.iter().chain(&spark_runs).filter(|run| run.request.is_some()).collect();
            accepted.sort_by_key(|run| run.accepted_at);
            prop_assert_eq!(slot.latest(), accepted.last().copied());
        }
    }
}

#[test]
fn a_slot_that_nobody_tidies_refuses_new_runs_but_not_a_cancel_or_a_replay() {
    let mut slot = Slot::default();
    for key in 0..MAX_RUNS {
        launch(&mut slot, None, &ask(Verb::Replace, &key.to_string(), "m"), NOW).unwrap();
    }
    assert_eq!(
        launch(&mut slot, None, &ask(Verb::Replace, "more", "m"), NOW).unwrap_err().reason,
        RefusalReason::Overloaded
    );
    assert!(launch(&mut slot, None, &ask(Verb::Replace, "3", "m"), NOW).unwrap().replayed);
    cancel(&mut slot, None, &cancel_key(&(MAX_RUNS - 1).to_string()), NOW).unwrap();
    assert_eq!(slot.latest().unwrap().state, State::Cancelled);
}

#[test]
fn reasons_that_come_and_go_do_not_push_states_out_of_the_history() {
    let mut slot = Slot::default();
    launch(&mut slot, None, &ask(Verb::Submit, "k", "m"), NOW).unwrap();
    for (reason, second) in [Reason::Unschedulable, Reason::ImagePull].into_iter().cycle().zip(1..=60) {
        slot.runs[0].set_status(State::Starting, Some((reason, "why")), NOW + SignedDuration::from_secs(second));
    }
    let history = &slot.runs[0].history;
    assert_eq!((history.len(), history[0].state), (32, State::Pending));
    let seconds = |at: usize| history[at].time.duration_since(NOW).as_secs();
    assert_eq!([seconds(1), seconds(2), seconds(31)], [1, 31, 60]);
}

#[test]
fn history_keeps_the_last_32_changes_and_sequence_counts_only_visible_ones() {
    let mut slot = Slot::default();
    launch(&mut slot, None, &ask(Verb::Submit, "k", "m"), NOW).unwrap();
    assign_sequences(&Slot::default(), &mut slot);
    for state in [State::Starting, State::Running, State::Running].into_iter().cycle().take(60) {
        let before = slot.clone();
        slot.runs[0].set_status(state, None, NOW);
        assign_sequences(&before, &mut slot);
    }
    assert_eq!((slot.runs[0].history.len(), slot.runs[0].sequence), (32, 41));
}

#[test]
fn a_cancel_is_a_replay_only_if_an_earlier_one_asked_for_as_much() {
    let mut slot = Slot::default();
    for key in ["old", "new"] {
        launch(&mut slot, None, &ask(Verb::Replace, key, "m"), NOW).unwrap();
    }
    let mut replayed =
        |key, force| cancel(&mut slot, None, &Cancel { force, ..cancel_key(key) }, NOW).unwrap().replayed;
    assert!(!replayed("old", false), "it was stopping for the Replace");
    assert_eq!([false, false, true, true].map(|force| replayed("new", force)), [false, true, false, true]);
}
