//! What keeps the states of a model's slot finite.

use sparkgate_core::{
    run::{Details, Recovery, Run, Transition},
    slot::Slot,
};

use super::{LONG_AGO, NOW, cluster::RunId};

pub fn id(run: &Run) -> RunId {
    run.id.chars().next().unwrap()
}

/// Moves its times into the past.
pub fn pass_grace(slot: &mut Slot) {
    for run in &mut slot.runs {
        run.accepted_at = LONG_AGO;
        run.finished_at = run.finished_at.map(|_| LONG_AGO);
        run.stop.iter_mut().for_each(|stop| stop.at = LONG_AGO);
        run.recovery.retry.iter_mut().for_each(|retry| retry.failed_at = LONG_AGO);
        run.recovery.attempt_began_at = run.recovery.attempt_began_at.map(|_| LONG_AGO);
    }
    slot.abandoned.iter_mut().for_each(|it| it.at = LONG_AGO);
}

/// Drops what no decision depends on.
pub fn drop_details(slot: &mut Slot) {
    slot.last_accepted_at = LONG_AGO;
    for run in &mut slot.runs {
        run.history = vec![Transition { state: run.state, reason: run.reason.clone(), time: NOW }];
        let details = &mut run.attempt.details;
        (run.sequence, run.message, details.executors, details.operator_state) = (0, None, None, None);
        if run.is_final() {
            (run.attempt.details, run.started_at, run.accepted_at) = (Details::default(), None, NOW);
            (run.attempt.last_driver, run.attempt.start_by) = (None, None);
            run.recovery = Recovery::default();
        }
    }
}
