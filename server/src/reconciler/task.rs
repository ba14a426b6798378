//! The loop of one name's task: take a step, and wait for a reason to take another.

use std::{sync::Arc, time::Duration};

use sparkgate_core::observed::Unreadable;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use crate::{kubernetes::ApiError, telemetry::panics, time::backoff::Backoff};

/// The event that follows a write normally wakes the task. This is for one that no watch reports.
pub const AFTER_WRITE: Duration = Duration::from_millis(500);
/// What was read at the start of a step is not acted on after this long.
pub const MAX_STEP: Duration = Duration::from_secs(60);
pub const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// A watch that trails the live reads for longer than this has stopped, whatever its connection says.
const MAX_LAG: Duration = Duration::from_secs(3);

/// When the next step is due, if nothing changes first.
#[derive(Clone, Copy)]
pub enum Next {
    Now,
    After(Duration),
    /// When the watches have caught up with a live read.
    CaughtUp,
    OnChange,
}

pub enum Setback {
    Read(Unreadable),
    Write(ApiError),
}

/// The work on one application's name, or on one schedule's.
pub trait Steps: Send {
    fn is_leader(&self) -> bool;

    /// Whether the task must stay, even with nothing due, so as not to forget what it has seen.
    fn is_unfinished(&self) -> bool;

    /// `signal` tells of a change to the name.
    fn take(&mut self, signal: &Notify) -> impl Future<Output = Result<Next, Setback>> + Send;

    /// Called after each step, with its setback if it had one.
    fn report(&mut self, setback: Option<&Setback>);
}

/// Returns once nothing is unfinished and nothing is due.
pub async fn run(mut steps: impl Steps, signal: Arc<Notify>) {
    let (mut backoff, mut behind_since) = (Backoff::new(Duration::from_millis(200), MAX_BACKOFF), None);
    loop {
        // Without the Lease the task idles, so that nothing is forgotten if this replica regains it.
        let outcome = if steps.is_leader() {
            // Boxed, so that a task that waits holds little memory.
            panics::contain_async(Box::pin(steps.take(&signal))).await.unwrap_or_else(|bug| Err(Setback::Read(bug)))
        } else {
            Ok(Next::After(MAX_BACKOFF))
        };
        behind_since = matches!(outcome, Ok(Next::CaughtUp)).then(|| behind_since.unwrap_or_else(Instant::now));
        let outcome = match behind_since {
            Some(since) if since.elapsed() > MAX_LAG => Err(Setback::Read("a watch has fallen behind".into())),
            Some(_) => Ok(Next::After(AFTER_WRITE)),
            None => outcome,
        };
        steps.report(outcome.as_ref().err());
        match outcome.inspect(|_| backoff.reset()).unwrap_or_else(|_| Next::After(backoff.pause())) {
            Next::Now => {}
            Next::After(delay) if steps.is_unfinished() || steps.is_leader() => {
                drop(timeout(delay, signal.notified()).await)
            }
            Next::OnChange if steps.is_unfinished() => signal.notified().await,
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use parking_lot::Mutex;
    use tokio::{task::JoinHandle, time::sleep};

    use super::*;

    #[derive(Default)]
    struct Seen {
        is_follower: AtomicBool,
        is_finished: AtomicBool,
        steps: Mutex<Vec<Instant>>,
        /// Whether each step ended in a failed read.
        blind: Mutex<Vec<bool>>,
    }

    /// Answers its nth step as the function says.
    struct Script(Arc<Seen>, fn(usize) -> Result<Next, Setback>);

    impl Steps for Script {
        fn is_leader(&self) -> bool {
            !self.0.is_follower.load(SeqCst)
        }

        fn is_unfinished(&self) -> bool {
            !self.0.is_finished.load(SeqCst)
        }

        async fn take(&mut self, _: &Notify) -> Result<Next, Setback> {
            self.0.steps.lock().push(Instant::now());
            let count = self.0.steps.lock().len();
            self.1(count)
        }

        fn report(&mut self, setback: Option<&Setback>) {
            self.0.blind.lock().push(matches!(setback, Some(Setback::Read(_))));
        }
    }

    fn start(script: fn(usize) -> Result<Next, Setback>) -> (Arc<Seen>, Arc<Notify>, JoinHandle<()>) {
        let (seen, signal) = (Arc::<Seen>::default(), Arc::<Notify>::default());
        (seen.clone(), signal.clone(), tokio::spawn(run(Script(seen, script), signal)))
    }

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(start_paused = true)]
    async fn an_idle_task_takes_a_step_only_at_a_change_and_ends_with_its_last_run() {
        let (seen, signal, task) = start(|_| Ok(Next::OnChange));
        sleep(HOUR).await;
        assert_eq!((seen.steps.lock().len(), task.is_finished()), (1, false));
        seen.is_finished.store(true, SeqCst);
        signal.notify_one();
        task.await.unwrap();
        assert_eq!(seen.steps.lock().len(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_cuts_a_wait_short() {
        let (seen, signal, _task) = start(|_| Ok(Next::After(HOUR)));
        sleep(HOUR / 2).await;
        signal.notify_one();
        sleep(HOUR * 5 / 4).await;
        let steps = seen.steps.lock();
        assert_eq!([steps[1] - steps[0], steps[2] - steps[1]], [HOUR / 2, HOUR]);
    }

    #[tokio::test(start_paused = true)]
    async fn pauses_after_setbacks_grow_to_a_limit_and_a_good_step_resets_them() {
        let (seen, _signal, _task) =
            start(|count| if count == 9 { Ok(Next::Now) } else { Err(Setback::Write(ApiError::LostLease)) });
        sleep(Duration::from_secs(30)).await;
        let pauses: Vec<_> = seen.steps.lock().windows(2).map(|pair| pair[1] - pair[0]).collect();
        let short = Duration::from_millis(201);
        assert!(pauses[0] <= short && pauses[7] >= MAX_BACKOFF / 2 && pauses[9] <= short, "{pauses:?}");
        assert!(pauses.iter().all(|pause| *pause <= MAX_BACKOFF), "{pauses:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_stays_behind_makes_the_name_blind_and_a_brief_lag_does_not() {
        let (seen, _signal, _task) = start(|count| Ok(if count == 5 { Next::Now } else { Next::CaughtUp }));
        sleep(AFTER_WRITE * 4 + MAX_LAG).await;
        assert!(!seen.blind.lock().contains(&true));
        sleep(AFTER_WRITE * 2).await;
        assert_eq!(seen.blind.lock().last(), Some(&true));
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_makes_the_name_blind_and_the_task_goes_on() {
        let (seen, _signal, task) = start(|count| if count == 1 { panic!("a bug") } else { Ok(Next::OnChange) });
        sleep(HOUR).await;
        assert_eq!((&seen.blind.lock()[..], task.is_finished()), (&[true, false][..], false));
    }

    #[tokio::test(start_paused = true)]
    async fn without_the_lease_a_task_takes_no_step_and_stays_for_an_unfinished_run() {
        let (seen, _signal, task) = start(|_| Ok(Next::After(HOUR)));
        seen.is_follower.store(true, SeqCst);
        sleep(HOUR).await;
        assert_eq!((seen.steps.lock().len(), task.is_finished()), (0, false));
        seen.is_follower.store(false, SeqCst);
        sleep(MAX_BACKOFF * 2).await;
        assert_eq!(seen.steps.lock().len(), 1);
    }
}
