//! Lists of pods by their application's name. The API server goes through the whole namespace for each list,
//! so names that ask while one is in flight share the next. No name gets a list that began before it asked.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    Cluster, View,
    api::{ApiError, READ_TIMEOUT},
    budget::Work,
};
use crate::{
    adapter::Kind,
    lock::Locks,
    name::{Name, is_label_value},
    observed::Pod,
};

/// What a list may take for each pod that it goes through.
const TIME_PER_POD: Duration = Duration::from_micros(400);
/// Within two of the default Lease's durations, by which a silent connection must show as `stale`.
const MAX_TIME: Duration = Duration::from_secs(25);

/// Lets those who ask the same question about different names share one answer.
pub struct Batches<T> {
    /// By question: the batch that has not begun yet.
    open: Mutex<HashMap<Name, Arc<Batch<T>>>>,
    in_flight: Locks,
}

struct Batch<T> {
    names: Mutex<BTreeSet<String>>,
    answer: OnceCell<Arc<T>>,
}

impl<T> Batches<T> {
    pub fn new() -> Self {
        Self { open: Mutex::default(), in_flight: Locks::default() }
    }

    async fn join<F: Future<Output = T>>(&self, question: Name, name: &str, ask: impl Fn(Vec<String>) -> F) -> Arc<T> {
        let batch = {
            let mut open = self.open.lock();
            let new = || Arc::new(Batch { names: Mutex::default(), answer: OnceCell::new() });
            let batch = open.entry(question.clone()).or_insert_with(new);
            batch.names.lock().insert(name.into());
            batch.clone()
        };
        let answer = batch.answer.get_or_init(async || {
            let _turn = self.in_flight.lock(question.clone()).await;
            self.open.lock().retain(|_, open| !Arc::ptr_eq(open, &batch));
            let names = batch.names.lock().iter().cloned().collect();
            Arc::new(ask(names).await)
        });
        answer.await.clone()
    }
}

/// Each pod comes with its application's name. One that cannot be decoded affects only that name.
pub type Census = Batches<Result<Vec<(String, Result<Pod, ApiError>)>, ApiError>>;

impl Cluster {
    /// A live list of pods, under a deadline that grows with their number.
    ///
    /// The API server's cache would be far faster, but it lags, and the gateway's own is fed by it: both miss the same pod.
    pub(super) async fn select_pods<T>(
        &self,
        scope: &str,
        labels: &str,
        keep: impl Fn(Value) -> T,
    ) -> Result<Vec<T>, ApiError> {
        let limit = MAX_TIME.min(READ_TIMEOUT + TIME_PER_POD * self.pods.len() as u32);
        self.pods_in(scope).select_within(labels, limit, keep).await
    }

    /// The pods that are labelled as this name's by an operator of this kind.
    pub async fn list_pods(&self, name: &Name, kind: Kind) -> Result<Vec<Pod>, ApiError> {
        // An object's name can be too long for a label, and would spoil the selector for all.
        if !is_label_value(&name.name) {
            return Ok(Vec::new());
        }
        let label = kind.adapter().name_label();
        let class = Work::current().class;
        let list = async |names: Vec<String>| {
            let selector = format!("{label} in ({})", names.join(","));
            let keep = |pod: Value| {
                let is_its = pod["metadata"]["labels"][label] == *Pod::group(&pod);
                (if is_its { Pod::group(&pod).into() } else { String::new() }, Pod::read_live(pod))
            };
            // The others still want it if the one who sends it does not.
            Work::new(class).wanted_while(|| true).run(self.select_pods(&name.namespace, &selector, keep)).await
        };
        // A stop does not wait behind a list for starts.
        let listed =
            self.census.join(Name::new(&name.namespace, &format!("{label} {class:?}")), &name.name, list).await;
        let pods = listed.as_ref().as_ref().map_err(Clone::clone)?.iter();
        pods.filter(|(owner, _)| *owner == name.name).map(|(_, pod)| pod.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;
    use tokio::sync::Semaphore;

    use super::*;

    #[tokio::test]
    async fn names_that_ask_during_a_list_share_the_next_one_even_if_its_sender_gives_up() {
        let (batches, replies) = (Batches::new(), Semaphore::new(0));
        let ask = |name| {
            batches.join(Name::new("n", "pods"), name, async |names| {
                replies.acquire().await.unwrap().forget();
                names.join(" ")
            })
        };
        let (mut first, mut quitter, mut third) = (pin!(ask("a")), Box::pin(ask("b")), pin!(ask("c")));
        assert!(poll!(&mut first).is_pending() && poll!(&mut quitter).is_pending() && poll!(&mut third).is_pending());
        replies.add_permits(1);
        assert_eq!(*first.await, "a");
        assert!(poll!(&mut quitter).is_pending() && poll!(&mut third).is_pending());
        drop(quitter);
        replies.add_permits(2);
        assert_eq!((third.await.as_str(), ask("b").await.as_str()), ("b c", "b"));
        assert!(batches.open.lock().is_empty());
    }
}
