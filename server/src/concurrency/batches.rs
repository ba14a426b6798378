//! Lets those who ask the same question about different names share one answer.
//!
//! Names that ask while a request is in flight share the next. No name gets an answer that began before it asked.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Locks;

pub struct Batches<Q, T> {
    /// By question: the batch that has not begun yet.
    open: Mutex<HashMap<Q, Arc<Batch<T>>>>,
    in_flight: Locks<Q>,
}

struct Batch<T> {
    names: Mutex<BTreeSet<String>>,
    answer: OnceCell<Arc<T>>,
}

impl<Q: Clone + Eq + Hash, T> Batches<Q, T> {
    pub fn new() -> Self {
        Self { open: Mutex::default(), in_flight: Locks::default() }
    }

    pub async fn join<F: Future<Output = T>>(&self, question: Q, name: &str, ask: impl Fn(Vec<String>) -> F) -> Arc<T> {
        let batch = {
            let mut open = self.open.lock();
            let new = || Arc::new(Batch { names: Mutex::default(), answer: OnceCell::new() });
            let batch = open.entry(question.clone()).or_insert_with(new);
            batch.names.lock().insert(name.into());
            batch.clone()
        };
        let answer = batch.answer.get_or_init(async || {
            let _alone = self.in_flight.lock(question.clone()).await;
            self.open.lock().retain(|_, open| !Arc::ptr_eq(open, &batch));
            let names = batch.names.lock().iter().cloned().collect();
            Arc::new(ask(names).await)
        });
        answer.await.clone()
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
            batches.join("pods", name, async |names| {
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
