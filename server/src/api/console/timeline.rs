//! Where a run's time went.

use jiff::{SignedDuration, Timestamp};
use sparkgate_proto::{Run, State};

/// So that the shortest step can be seen.
const LEAST_WIDTH: f64 = 0.4;

/// The time that a run has spent with one state and reason.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub state: State,
    pub reason: Option<String>,
    pub began_at: Timestamp,
    pub lasted: SignedDuration,
    /// Its place in the run's whole life, in percent.
    pub x: f64,
    pub width: f64,
}

pub fn steps(run: &Run, now: Timestamp) -> Vec<Step> {
    let end = run.finished_at.unwrap_or(now);
    let whole = end.duration_since(run.accepted_at).as_secs_f64().max(f64::EPSILON);
    let percent = |duration: SignedDuration| (duration.as_secs_f64() / whole * 100.0).clamp(0.0, 100.0);
    let ends = run.history.iter().skip(1).map(|next| next.time).chain([end]);
    let lasting = run.history.iter().zip(ends).filter(|(change, _)| !change.state.is_final());
    let steps = lasting.map(|(change, end)| {
        let lasted = end.duration_since(change.time).max(SignedDuration::ZERO);
        let width = percent(lasted).max(LEAST_WIDTH);
        let x = percent(change.time.duration_since(run.accepted_at)).min(100.0 - width);
        Step { state: change.state, reason: change.reason.clone(), began_at: change.time, lasted, x, width }
    });
    steps.collect()
}

#[cfg(test)]
mod tests {
    use sparkgate_proto::Transition;

    use super::*;

    #[test]
    fn each_step_lasts_until_the_next_and_the_last_until_the_verdict_or_now() {
        let at = |second| Timestamp::constant(second, 0);
        let change = |state, second| Transition { state, reason: None, time: at(second) };
        let mut run = Run { history: vec![change(State::Pending, 0), change(State::Running, 10)], ..Run::default() };
        let shape =
            |run: &Run| Vec::from_iter(steps(run, at(100)).iter().map(|it| (it.lasted.as_secs(), it.x, it.width)));
        assert_eq!(shape(&run), [(10, 0.0, 10.0), (90, 10.0, 90.0)]);
        run.history.push(change(State::Failed, 40));
        run.finished_at = Some(at(40));
        assert_eq!(shape(&run), [(10, 0.0, 25.0), (30, 25.0, 75.0)]);
    }
}
