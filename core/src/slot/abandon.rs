//! Gives up on a cluster that holds a name. It is the only way in which a name moves unseen.

use jiff::Timestamp;

use super::{Abandoned, Slot};
use crate::{
    run::{Reason, Run, State},
    site::Site,
};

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
        own.finish(Reason::Abandoned.ends(State::Cancelled, &message), now);
    }
    slot.abandoned.retain(|earlier| !earlier.site.is(site));
    slot.abandoned.push(Abandoned { site: std::mem::take(&mut slot.site), at: now });
    true
}
