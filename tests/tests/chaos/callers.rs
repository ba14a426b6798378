//! Mixed calls, each to any replica, and each repeated as a scheduler would until it has an answer.

use std::time::Duration;

use fastrand::Rng;
use sparkgate::{CancelParams, Client, Error, GetParams, Run, RunOptions};
use sparkgate_tests::{Job, PATIENCE};

use crate::history::{Key, Shared};

/// How long a caller waits for a frozen replica before it asks another.
const IMPATIENCE: Duration = Duration::from_secs(3);

pub struct Callers {
    pub replicas: Vec<Client>,
    pub namespace: String,
    pub names: usize,
    pub history: Shared,
}

/// The key decides the verb and the job, so that repeating it is a true replay. Also says how many drivers it may have,
/// and how many of those are the gateway's retries.
fn job(key: usize) -> (bool, Job, usize, usize) {
    let mut random = Rng::with_seed(key as u64);
    let millis = |random: &mut Rng, most: u64| format!("{}ms", random.u64(..most));
    let job = Job::quick()
        .simulate("submit-takes", &millis(&mut random, 800))
        .simulate("runs-for", &millis(&mut random, 3000));
    let job = job.simulate("stop-takes", &millis(&mut random, 1500));
    let (job, drivers, retries) = match random.u8(..10) {
        0 => (job.failing(), 1, 0),
        1 => (job.simulate("exit-codes", "1,0").retries(1), 2, 0),
        2 => (job.simulate("driver-late", "300ms"), 1, 0),
        3..7 => (job.set("/metadata/labels/evict", "true"), 3, 2),
        _ => (job, 1, 0),
    };
    (random.bool(), job, drivers, retries)
}

impl Callers {
    /// Makes the call with this number. A new key has its call's number.
    pub async fn call(&self, number: usize, random: &mut Rng) {
        let (kind, by_id) = (random.u8(..100), random.bool());
        // A recent key, which may also be one that is yet to be used.
        let key = if kind < 35 { number } else { (number + 5).saturating_sub(random.usize(..100)) };
        let ((replaces, job, drivers, retries), mut options) = (job(key), RunOptions::default());
        (options.retries, options.retry_delay_seconds) = (Some(retries as i64), Some(0));
        let (name, key) = (format!("job-{}", Rng::with_seed(!key as u64).usize(..self.names)), key.to_string());
        let run_id = {
            let mut history = self.history.lock();
            let known = history.keys.entry(key.clone()).or_insert(Key {
                name: name.clone(),
                drivers,
                retries,
                ..Key::default()
            });
            known.cancelled |= matches!(kind, 45..55);
            known.answers.first().filter(|_| by_id).map(|run| run.run_id.clone())
        };
        let idempotency_key = run_id.is_none().then(|| key.clone());
        let attempt = async |replica: &Client| -> Result<Vec<Run>, Error> {
            let app = replica.application(&self.namespace, &name);
            let (run_id, idempotency_key) = (run_id.clone(), idempotency_key.clone());
            Ok(match kind {
                ..45 if replaces => {
                    Vec::from_iter(app.replace_with(&key, job.text(), &Default::default(), &options).await?.run)
                }
                ..45 => Vec::from_iter(app.submit_with(&key, job.text(), &Default::default(), &options).await?.run),
                45..55 => Vec::from_iter(
                    app.cancel(&CancelParams { run_id, idempotency_key, ..Default::default() }).await?.run,
                ),
                55..80 => vec![app.get(run_id.as_deref(), &GetParams { idempotency_key, ..Default::default() }).await?],
                80..95 => vec![app.get(None, &Default::default()).await?],
                _ => app.runs(&Default::default()).await?.runs,
            })
        };
        let answered = async {
            loop {
                match tokio::time::timeout(IMPATIENCE, attempt(&self.replicas[random.usize(..self.replicas.len())]))
                    .await
                {
                    Ok(Ok(runs)) => return runs,
                    Ok(Err(Error::Refused(problem))) => {
                        let is_lost = problem.status == 404 && run_id.is_some() && matches!(kind, 45..80);
                        assert!(matches!(problem.status, 404 | 409) && !is_lost, "call {number}: {problem}");
                        return Vec::new();
                    }
                    _ => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        };
        for run in tokio::time::timeout(PATIENCE, answered).await.expect("no replica answers") {
            self.history.lock().keys.get_mut(&run.idempotency_key).expect("a key that nobody sent").answers.push(run);
        }
    }

    /// Asks for every run that was ever named, as a caller who comes back much later would.
    pub async fn read_back(&self) {
        let keys = self.history.lock().keys.clone();
        for (key, known) in keys.into_iter().filter(|(_, known)| !known.answers.is_empty()) {
            let params = GetParams { idempotency_key: Some(key.clone()), ..Default::default() };
            let replica = self.replicas[0].clone().with_patience(PATIENCE);
            let run =
                replica.application(&self.namespace, &known.name).get(None, &params).await.expect("a run is lost");
            self.history.lock().keys.get_mut(&key).unwrap().answers.push(run);
        }
    }
}
