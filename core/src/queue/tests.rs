use std::sync::Arc;

use jiff::Timestamp;

use super::*;
use crate::{
    calls::ask,
    name::Name,
    observed::Observation,
    run::Verb,
    slot::{self, Launch, Slot},
};

/// A slot with one run that waits.
fn waiting(name: &str, second: i64) -> Slot {
    let call =
        Launch { name: Name::new("etl", name), queue: Some((Name::new("etl", "q"), 0)), ..ask(Verb::Submit, "k", "") };
    let mut slot = Slot::default();
    slot::launch(&mut slot, None, &call, Timestamp::constant(second, 250)).unwrap();
    slot
}

#[test]
fn a_run_whose_slot_cannot_be_read_gets_no_turn_and_holds_up_no_other() {
    let slots = [waiting("hidden", 1), waiting("next", 2)];
    let line = Line::from_iter(slots.iter().flat_map(Member::all_of).map(|(_, member)| member));
    let slot_of = |name: &Name| match name.name.as_str() {
        "hidden" => Observation::Unreadable("forbidden".into()),
        _ => Observation::Present(Arc::new(Box::new(slots[1].clone()))),
    };
    let ledger =
        admit(&Caps { max_starting: Some(1), ..Caps::default() }, &Ledger::default(), &line, slot_of, |_| true);
    assert_eq!(Vec::from_iter(ledger.turns), [Claim::turn_of(&slots[1].runs[0])]);
}

#[test]
fn a_claim_is_stored_as_one_line() {
    let (claim, line) = (Claim::turn_of(&waiting("job", 1).runs[0]), "etl/job 1970-01-01T00:00:01.00000025Z 0");
    assert_eq!((claim.to_string().as_str(), line.parse()), (line, Ok(claim)));
    assert_eq!("../job 1970-01-01T00:00:01Z 0".parse::<Claim>(), Err(()));
}

#[test]
fn runs_that_can_start_at_once_do_not_count_as_queued() {
    let caps = Caps { max_running: Some(3), max_starting: Some(2), max_queued: Some(1), paused: false };
    let room = |caps: Caps, starting, running| {
        (0..).find(|queued| caps.is_full(Counts { queued: *queued, starting, running }))
    };
    assert_eq!([room(caps, 0, 0), room(caps, 0, 2), room(caps, 2, 2), room(caps, 0, 9)], [3, 2, 1, 1].map(Some));
    assert_eq!(room(Caps { paused: true, ..caps }, 0, 0), Some(1));
}
