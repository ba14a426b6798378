//! How a run changes state. Nothing else writes `state` or `history`, and nothing here changes a final run.

use jiff::Timestamp;
use sparkgate_text::brief;

use super::{Reason, Run, State, Stop, Transition, Verdict};

const HISTORY: usize = 32;

impl Run {
    /// Says where an unfinished run is, and what it waits for.
    pub fn set_status(&mut self, state: State, why: Option<(Reason, &str)>, now: Timestamp) {
        if self.stop.is_none() {
            enter(self, state, why.map(|why| why.0.to_string()), why.map(|why| brief(why.1)), now);
        }
    }

    /// Says what a run without an object waits for. One that has had an attempt does not go back to PENDING.
    pub fn wait_to_create(&mut self, reason: Reason, message: &str, now: Timestamp) {
        let is_between_attempts = self.retry_number() > 0 && self.state != State::Pending;
        let (state, reason) =
            if is_between_attempts { (State::Starting, Reason::Restarting) } else { (State::Pending, reason) };
        self.set_status(state, Some((reason, message)), now);
    }

    /// Begins to end the run. The first cause names the verdict.
    pub fn stop(&mut self, verdict: Verdict, now: Timestamp) {
        if self.goes_on() {
            enter(self, State::Stopping, verdict.reason.clone(), verdict.message.clone(), now);
            self.stop = Some(Stop { at: now, verdict });
            self.manifest = None;
            self.delayed_cancel = None;
        }
    }

    pub fn finish(&mut self, verdict: Verdict, now: Timestamp) {
        if !self.is_final() {
            enter(self, verdict.state, verdict.reason, verdict.message, now);
            self.retryable = verdict.retryable;
            self.finished_at = Some(now.max(self.accepted_at));
            self.manifest = None;
            self.delayed_cancel = None;
        }
    }

    /// Adds to a stopping run's message what it waits for.
    pub fn stopping_waits_for(&mut self, what: &str) {
        if let Some(stop) = self.stop.as_ref().filter(|_| !self.is_final()) {
            let cause = stop.verdict.message.as_deref().unwrap_or("the driver has finished");
            self.message = Some(brief(&format!("waiting for {what} ({cause})")));
        }
    }
}

fn enter(run: &mut Run, state: State, reason: Option<String>, message: Option<String>, now: Timestamp) {
    if run.is_final() {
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
