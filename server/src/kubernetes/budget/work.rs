//! What the requests of a task are for. It is set where the work begins, and every request below finds it.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// How soon a change of mind is noticed.
const POLL: Duration = Duration::from_millis(100);

/// The most urgent comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// The Lease, and the renewal of watches. These are few, and never wait.
    Lease,
    Stop,
    Verdict,
    /// What a caller waits for, and the successor of a Replace.
    #[default]
    Call,
    Start,
    Event,
}

type Condition = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Work {
    pub class: Class,
    wanted: Option<Condition>,
    allowed: Option<Condition>,
}

tokio::task_local! {
    static CURRENT: Work;
}

impl Work {
    pub fn new(class: Class) -> Self {
        Self { class, ..Self::default() }
    }

    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Its requests wait and are repeated after a 429 for as long as this holds. None is sent once it does not.
    pub fn wanted_while(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let before = self.clone();
        Self { wanted: Some(Arc::new(move || before.is_wanted() && condition())), ..self }
    }

    /// Once this does not hold, requests in flight are cut off too.
    pub fn allowed_while(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { allowed: Some(Arc::new(condition)), ..self }
    }

    pub fn run<F: Future>(self, requests: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, requests)
    }

    /// Runs a write in a task of its own. If its caller leaves, it is not sent; if it has been sent, it goes on.
    pub async fn finish_once_sent<T: Send + 'static>(write: impl Future<Output = T> + Send + 'static) -> T {
        let has_left = CancellationToken::new();
        let _present = has_left.clone().drop_guard();
        let task = tokio::spawn(Self::current().wanted_while(move || !has_left.is_cancelled()).run(write));
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }

    pub(super) fn knows_when_to_give_up(&self) -> bool {
        self.wanted.is_some()
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted.as_ref().is_none_or(|holds| holds())
    }

    /// `None` if the work stops being wanted first.
    pub async fn if_wanted<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        during(&self.wanted, wait).await.filter(|_| self.is_wanted())
    }

    pub(super) async fn if_allowed<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        during(&self.allowed, request).await
    }
}

async fn during<T>(condition: &Option<Condition>, future: impl Future<Output = T>) -> Option<T> {
    let Some(holds) = condition else { return Some(future.await) };
    let lapse = async {
        while holds() {
            sleep(POLL).await;
        }
    };
    tokio::select! {
        biased;
        done = future => Some(done),
        () = lapse => None,
    }
}
