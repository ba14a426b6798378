//! Gives up on a cluster that holds a name. It is the only way in which a name moves unseen.

use jiff::Timestamp;

use super::{Abandoned, Slot};
use crate::{
    refusal::{Refusal, RefusalReason},
    run::{Reason, Run, State},
    site::Site,
};

/// Refuses to abandon a run that only waits for its predecessor. That would end it, and leave the name held.
pub fn check_not_behind(slot: &Slot, run: &Run, site: &Site) -> Result<(), Refusal> {
    let Some(holder) = slot.placed_before(run).filter(|_| !run.is_final() && !site.is_home()) else { return Ok(()) };
    let detail = format!("this run only waits for the run {}, which has the name; abandon that one", holder.id);
    Err(RefusalReason::RunMismatch.because(detail).about_run(&holder.id))
}

/// Ends the run and frees its name from this cluster. Returns false, and changes nothing, if the name is not there for
/// this run's sake: a call that is late or repeated must spare a successor.
pub fn abandon(slot: &mut Slot, run: &Run, site: &Site, message: Option<&str>, now: Timestamp) -> bool {
    let has_a_say = |other: &Run| other.id != run.id && (!other.is_final() || other.accepted_at > run.accepted_at);
    let is_anothers = slot.runs.iter().any(|other| has_a_say(other) && other.site().is_some());
    let is_elsewhere = run.request.is_none() || run.site().is_some_and(|own| !own.is(site));
    if site.is_home() || !slot.site.is(site) || is_anothers || is_elsewhere {
        return false;
    }
    let fact = format!("abandoned in the cluster {}, where it may still be running", site.name());
    let fact = if run.is_unplaced() { format!("its name is abandoned in the cluster {}", site.name()) } else { fact };
    let message = message.map_or(fact.clone(), |message| format!("{fact}: {message}"));
    for own in slot.runs.iter_mut().filter(|own| own.id == run.id) {
        // A success that was seen stands, or the caller would run the job again.
        let success = own.stop.clone().map(|stop| stop.verdict).filter(|verdict| verdict.state == State::Succeeded);
        own.finish(success.unwrap_or_else(|| Reason::Abandoned.ends(State::Cancelled, &message)), now);
    }
    slot.abandoned.retain(|earlier| !earlier.site.is(site));
    slot.abandoned.push(Abandoned { site: std::mem::take(&mut slot.site), at: now });
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        calls::{ask, cancel_key},
        run::{Placement, Verb, success},
        slot::{Cancel, Launch, Outcome, cancel, end, launch},
    };

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn east() -> Site {
        Site { target: "east".into(), context: "east".into(), uid: "1".into() }
    }

    fn replace(slot: &mut Slot, key: &str) -> String {
        let placement = Some(Placement { site: Some(east()), ..Placement::default() });
        launch(slot, None, &Launch { placement, ..ask(Verb::Replace, key, "") }, NOW).unwrap().run_id
    }

    fn abandon(slot: &mut Slot, key: &str) -> Result<Outcome, Refusal> {
        cancel(slot, None, &Cancel { abandon: Some(east()), ..cancel_key(key) }, NOW)
    }

    #[test]
    fn a_success_that_waits_for_its_drain_stays_a_success() {
        let mut slot = Slot::default();
        let id = replace(&mut slot, "first");
        end(&mut slot, 0, success(None), NOW);
        assert_eq!(slot.by_id(&id).unwrap().state, State::Stopping);
        abandon(&mut slot, "first").unwrap();
        assert_eq!(slot.by_id(&id).unwrap().state, State::Succeeded);
        assert!(slot.site.is_home() && slot.abandoned_in(&east()).is_some());
    }

    #[test]
    fn abandoning_a_successor_changes_nothing_and_names_the_run_that_has_the_name() {
        let mut slot = Slot::default();
        let (first, second) = (replace(&mut slot, "first"), replace(&mut slot, "second"));
        let before = slot.clone();
        let refusal = abandon(&mut slot, "second").unwrap_err();
        assert_eq!((refusal.reason, refusal.run_id, &slot), (RefusalReason::RunMismatch, Some(first.clone()), &before));
        abandon(&mut slot, "first").unwrap();
        assert!(slot.by_id(&first).unwrap().has_reason(Reason::Abandoned) && slot.by_id(&second).unwrap().goes_on());
    }
}
