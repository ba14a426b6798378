//! What a heartbeat does to a slot. `decide` says when one is asked for.

use super::{RunRef, Slot};

/// It changes nothing unless the leader has asked for a beat.
pub fn heartbeat(slot: &mut Slot, which: &RunRef) {
    for run in slot.runs.iter_mut().filter(|run| which.is(run) && !run.is_final()) {
        run.recovery.awaits_heartbeat = false;
    }
}
