//! Every later release must read these samples whole. Add to them; never edit one.

use serde_json::{Value, json};
use sparkgate_core::{run::Run, schedule::ScheduleSlot, slot::Slot};
use sparkgate_crds::{Format, ReadError, Stored};

const SLOT: &str = include_str!("format-1/slot.json");
const RUN: &str = include_str!("format-1/run.json");
const SCHEDULE_SLOT: &str = include_str!("format-1/schedule-slot.json");
const SLOT_2: &str = include_str!("format-2/slot.json");

fn parsed(sample: &str) -> Value {
    serde_json::from_str(sample).unwrap()
}

/// The object after it has been read into the core's types, changed, and written again.
fn rewritten<T: Format>(object: Value, change: impl FnOnce(&mut T)) -> Value {
    let Stored { metadata, mut value } = Stored::<T>::read(object).unwrap();
    change(&mut value);
    json!(value.into_object(metadata))
}

fn assert_nothing_is_lost<T: Format>(sample: &str) {
    assert_eq!(rewritten::<T>(parsed(sample), |_| {}), parsed(sample));
}

#[test]
fn format_1_is_read_whole() {
    assert_nothing_is_lost::<Slot>(SLOT);
    assert_nothing_is_lost::<Run>(RUN);
    assert_nothing_is_lost::<ScheduleSlot>(SCHEDULE_SLOT);
}

#[test]
fn format_2_is_read_whole_and_used_only_for_a_run_with_options() {
    assert_nothing_is_lost::<Slot>(SLOT_2);
    let plain = rewritten(parsed(SLOT_2), |slot: &mut Slot| slot.runs[0].recovery = Default::default());
    assert_eq!((&plain["spec"]["format"], &plain["metadata"]), (&json!(1), &parsed(SLOT_2)["metadata"]));
    let retired = rewritten(parsed(RUN), |run: &mut Run| run.recovery.options.timeout_seconds = Some(60));
    assert_eq!(retired["spec"]["format"], 2);
}

#[test]
fn a_run_in_a_queue_has_format_2_and_one_with_a_profile_stays_in_format_1() {
    let named = rewritten(parsed(RUN), |run: &mut Run| run.profile = Some("large".into()));
    assert_eq!(named["spec"], parsed(RUN)["spec"]);
    assert_eq!(Stored::<Run>::read(named).unwrap().value.profile.as_deref(), Some("large"));
    let mut queued = parsed(RUN);
    queued["spec"]["record"]["queue"] = json!({
        "namespace": "etl", "name": "nightly", "priority": -1, "since": "2026-02-01T00:00:00Z",
        "hasPlace": true, "hasTurn": true, "wasHeld": true,
    });
    queued["spec"]["format"] = 2.into();
    assert_nothing_is_lost::<Run>(&queued.to_string());
}

#[test]
fn a_schedule_slot_has_format_2_only_while_its_change_has_limits() {
    let limit = |is_limited| move |slot: &mut ScheduleSlot| slot.change.as_mut().unwrap().may_not_drain = is_limited;
    let limited = rewritten(parsed(SCHEDULE_SLOT), limit(true));
    assert_eq!((&limited["spec"]["format"], &limited["spec"]["change"]["sparesChildren"]), (&json!(2), &json!(true)));
    assert_nothing_is_lost::<ScheduleSlot>(&limited.to_string());
    assert_eq!(rewritten(limited, limit(false)), parsed(SCHEDULE_SLOT));
}

#[test]
fn a_spelt_hash_leaves_the_spec_in_format_1_and_goes_with_its_run() {
    let spell = |run: &mut Run| run.request.as_mut().unwrap().spelt_hash = Some("spelt".into());
    let spelt = |run: &Run| run.request.as_ref().unwrap().spelt_hash.clone().unwrap();
    let (slot, run) =
        (rewritten(parsed(SLOT), |slot: &mut Slot| spell(&mut slot.runs[0])), rewritten(parsed(RUN), spell));
    assert_eq!((&slot["spec"], &run["spec"]), (&parsed(SLOT)["spec"], &parsed(RUN)["spec"]));
    assert_eq!(spelt(&Stored::<Run>::read(run).unwrap().value), "spelt");
    let emptied = rewritten(slot, |slot: &mut Slot| assert_eq!(spelt(&slot.runs.remove(0)), "spelt"));
    assert_eq!(emptied["metadata"]["annotations"], json!({}));
}

#[test]
fn an_object_of_a_later_format_is_not_read() {
    let mut slot = parsed(SLOT);
    slot["spec"]["format"] = (Slot::LATEST + 1).into();
    assert!(matches!(Stored::<Slot>::read(slot), Err(ReadError::LaterFormat(_))));
}
