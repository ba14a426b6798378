//! How a stored run changes state. Nothing else writes `state`, `history` or `sequence`.

use jiff::Timestamp;

use sparkgate_crds::{Record, Slot, Stop, Verdict};
use sparkgate_proto::{State, Transition};

use crate::{reason::Reason, text::brief};

const HISTORY: usize = 32;

/// The changes of state. Each leaves a final run as it is.
pub trait Status {
    /// Says where an unfinished run is, and what it waits for.
    fn show(&mut self, state: State, why: Option<(Reason, &str)>, now: Timestamp);
    /// Begins to end the run. The first cause names the verdict.
    fn stop(&mut self, verdict: Verdict, now: Timestamp);
    fn finish(&mut self, verdict: Verdict, now: Timestamp);
    /// Adds to a stopping run's message what holds it up.
    fn stopping_waits_for(&mut self, what: &str);
}

impl Status for Record {
    fn show(&mut self, state: State, why: Option<(Reason, &str)>, now: Timestamp) {
        if self.stop.is_none() {
            enter(self, state, why.map(|why| why.0.to_string()), why.map(|why| brief(why.1)), now);
        }
    }

    fn stop(&mut self, verdict: Verdict, now: Timestamp) {
        if self.stop.is_none() && !self.run.is_final {
            enter(self, State::Stopping, verdict.reason.clone(), verdict.message.clone(), now);
            self.stop = Some(Stop { at: now, verdict });
            self.manifest = None;
            self.delayed_cancel = None;
        }
    }

    fn finish(&mut self, verdict: Verdict, now: Timestamp) {
        if !self.run.is_final {
            enter(self, verdict.state, verdict.reason, verdict.message, now);
            self.run.is_final = true;
            self.run.retryable = verdict.retryable;
            self.run.finished_at = Some(now.max(self.run.accepted_at));
            self.manifest = None;
            self.delayed_cancel = None;
        }
    }

    fn stopping_waits_for(&mut self, what: &str) {
        if let Some(stop) = self.stop.as_ref().filter(|_| !self.run.is_final) {
            let cause = stop.verdict.message.as_deref().unwrap_or("the driver has finished");
            self.run.message = Some(brief(&format!("waiting for {what} ({cause})")));
        }
    }
}

fn enter(record: &mut Record, state: State, reason: Option<String>, message: Option<String>, now: Timestamp) {
    let run = &mut record.run;
    if run.is_final {
        return;
    }
    let history = &mut run.history;
    match history.last_mut() {
        Some(last) if last.state == state && (last.reason == reason || last.time == now) => {
            last.reason = reason.clone()
        }
        last => {
            let time = last.map_or(now, |last| now.max(last.time));
            history.push(Transition { state, reason: reason.clone(), time });
        }
    }
    if history.len() > HISTORY {
        // Reasons that come and go must not push the changes of state out.
        let mere_reason = (1..HISTORY).find(|at| history[*at].state == history[at - 1].state);
        history.remove(mere_reason.unwrap_or(0));
    }
    (run.state, run.reason, run.message) = (state, reason, message);
}

/// Gives each run that callers will see changed its next sequence number. Call it once for each write.
pub fn number(before: &Slot, after: &mut Slot) {
    for record in &mut after.runs {
        match before.by_id(&record.run.run_id) {
            Some(old) if old.run == record.run => {}
            Some(old) => record.run.sequence = old.run.sequence + 1,
            None => record.run.sequence = 1,
        }
    }
}
