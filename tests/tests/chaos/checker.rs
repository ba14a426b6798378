//! Judges a history by the guarantees. It shares no code with the server.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::Value;
use sparkgate::{Run, State};

use crate::history::{Change, History};

/// How soon after a thaw an application must appear to count as a late create.
const LATE_CREATE: Duration = Duration::from_secs(15);

/// Each set names the runs or objects at fault.
#[derive(Debug, Default, PartialEq)]
pub struct Faults {
    pub lost_runs: BTreeSet<String>,
    pub double_launches: BTreeSet<String>,
    pub overlaps: BTreeSet<String>,
    pub changed_verdicts: BTreeSet<String>,
    pub false_verdicts: BTreeSet<String>,
    pub leaked_objects: BTreeSet<String>,
}

#[derive(Default)]
pub struct Checker {
    pub faults: Faults,
    /// The runs whose application was created late, within the stated limit. Their later pods are strays too.
    pub strays: BTreeSet<String>,
    /// Each run as last stored.
    pub runs: BTreeMap<String, Run>,
    pub drivers: BTreeMap<String, usize>,
    /// How many attempts of each run have followed its first.
    pub retries: BTreeMap<String, usize>,
    heals: BTreeMap<Attempt, usize>,
    applications: BTreeMap<Attempt, usize>,
    succeeded: BTreeSet<String>,
    /// The latest run of each name.
    latest: BTreeMap<String, String>,
    /// The pods and applications that exist, by UID, each with whether it is a stray.
    present: BTreeMap<String, (Value, bool)>,
}

/// A run, and which of its retries.
type Attempt = (String, usize);

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn run_of(object: &Value) -> String {
    text(&object["metadata"]["labels"]["sparkgate.dev/run-id"])
}

fn attempt_of(object: &Value) -> Attempt {
    (run_of(object), text(&object["metadata"]["labels"]["sparkgate.dev/retry"]).parse().unwrap_or(0))
}

fn name_of(pod: &Value) -> &Value {
    &pod["metadata"]["labels"]["sparkoperator.k8s.io/app-name"]
}

fn is_driver(object: &Value) -> bool {
    object["metadata"]["labels"]["spark-role"] == "driver"
}

fn exit_code(pod: &Value) -> Option<i64> {
    pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64()
}

fn verdict(run: &Run) -> impl PartialEq {
    (run.state, &run.reason, &run.message, run.sequence, run.finished_at)
}

impl Checker {
    pub fn of(history: &History) -> Self {
        let mut checker = Self::default();
        for change in history.changes.values() {
            match change.object["kind"].as_str().unwrap() {
                "SparkSlot" => checker.slot(&change.object),
                _ => checker.object(change, history),
            }
        }
        checker.answers(history);
        checker.leftovers();
        checker
    }

    fn slot(&mut self, slot: &Value) {
        for record in slot["spec"]["runs"].as_array().unwrap() {
            let run: Run = serde_json::from_value(record["run"].clone()).unwrap();
            let id = run.run_id.clone();
            let retry = record["recovery"]["earlier"].as_array().map_or(0, Vec::len);
            if self.retries.insert(id.clone(), retry).unwrap_or(0) < retry {
                let was_stopped = self.runs.get(&id).is_some_and(|it| it.state == State::Stopping || it.is_final);
                let is_wrong = was_stopped || self.succeeded.contains(&id);
                self.faults
                    .double_launches
                    .extend(is_wrong.then(|| format!("{id} is retried after a stop or a success")));
            }
            self.heals.insert((id.clone(), retry), record["healed"].as_array().map_or(0, Vec::len));
            if record["request"].is_object() {
                self.latest.insert(run.name.clone(), id.clone());
            }
            if let Some(earlier) = self.runs.get(&id).filter(|earlier| earlier.is_final) {
                self.faults.changed_verdicts.extend((verdict(earlier) != verdict(&run)).then_some(id));
                continue;
            }
            let mut pods =
                self.present.values().filter(|(it, stray)| it["kind"] == "Pod" && run_of(it) == id && !stray);
            let is_false = match run.state {
                State::Succeeded => !self.succeeded.contains(&id),
                State::Failed => pods.any(|(pod, _)| is_driver(pod) && exit_code(pod).is_none()),
                State::Cancelled | State::Replaced => pods.next().is_some(),
                _ => false,
            };
            self.faults.false_verdicts.extend(is_false.then(|| format!("{id} is {}", run.state)));
            self.runs.insert(id, run);
        }
    }

    fn object(&mut self, change: &Change, history: &History) {
        let (object, run) = (&change.object, run_of(&change.object));
        let uid = text(&object["metadata"]["uid"]);
        if change.is_deletion {
            self.present.remove(&uid);
            return;
        }
        if is_driver(object) && exit_code(object) == Some(0) && object["metadata"]["deletionTimestamp"].is_null() {
            self.succeeded.insert(run.clone());
        }
        if let Some(known) = self.present.get_mut(&uid) {
            known.0 = object.clone();
            return;
        }
        let attempt = attempt_of(object);
        let is_present_attempt = attempt.1 == self.retries.get(&run).copied().unwrap_or(0);
        let has_ended = self.runs.get(&run).is_some_and(|run| run.is_final) || !is_present_attempt;
        if object["kind"] != "Pod" {
            let count = self.applications.entry(attempt.clone()).or_default();
            *count += 1;
            if has_ended || *count > 1 + self.heals.get(&attempt).unwrap_or(&0) {
                let mut gaps = history.thaws.iter().map(|thaw| change.seen.max(*thaw) - change.seen.min(*thaw));
                let is_excused = gaps.any(|gap| gap < LATE_CREATE);
                if is_excused { &mut self.strays } else { &mut self.faults.double_launches }.insert(run.clone());
            }
        } else if !self.strays.contains(&run) {
            let mut others = self.present.values().filter(|(it, stray)| !stray && name_of(it) == name_of(object));
            self.faults.overlaps.extend(others.any(|(other, _)| attempt_of(other) != attempt).then(|| run.clone()));
            if is_driver(object) {
                *self.drivers.entry(run.clone()).or_default() += 1;
                self.faults.false_verdicts.extend(has_ended.then(|| format!("{run} has a driver after its verdict")));
            }
        }
        self.present.insert(uid, (object.clone(), self.strays.contains(&run)));
    }

    fn answers(&mut self, history: &History) {
        let mut stored: BTreeMap<&str, Vec<&Run>> = BTreeMap::new();
        self.runs.values().for_each(|run| stored.entry(&run.idempotency_key).or_default().push(run));
        for (key, known) in &history.keys {
            let (faults, runs) = (&mut self.faults, stored.remove(&**key).unwrap_or_default());
            let drivers: usize = runs.iter().filter_map(|run| self.drivers.get(&run.run_id)).sum();
            faults.double_launches.extend((runs.len() > 1 || drivers > known.drivers).then(|| format!("key {key}")));
            for run in &runs {
                faults
                    .double_launches
                    .extend((self.retries[&run.run_id] > known.retries).then(|| format!("key {key}")));
                faults.lost_runs.extend((!run.is_final).then(|| run.run_id.clone()));
                let unasked = run.state == State::Cancelled && !known.cancelled;
                faults.false_verdicts.extend(unasked.then(|| format!("{} is cancelled unasked", run.run_id)));
            }
            for answer in &known.answers {
                match runs.iter().find(|run| run.run_id == answer.run_id) {
                    None => faults.lost_runs.insert(answer.run_id.clone()),
                    Some(run) if answer.is_final && verdict(answer) != verdict(run) => {
                        faults.changed_verdicts.insert(answer.run_id.clone())
                    }
                    Some(_) => false,
                };
            }
        }
    }

    /// Only what a name's latest run has left for inspection may remain: released, and not at work.
    fn leftovers(&mut self) {
        for (object, stray) in self.present.values() {
            let (run, metadata) = (run_of(object), &object["metadata"]);
            let is_kept = self.runs.get(&run).is_some_and(|known| {
                self.latest.get(&known.name) == Some(&run) && matches!(known.state, State::Succeeded | State::Failed)
            });
            let is_at_work = object["kind"] == "Pod" && exit_code(object).is_none();
            if *stray || !is_kept || is_at_work || metadata["finalizers"][0].is_string() {
                self.faults.leaked_objects.insert(format!("{} {}", text(&object["kind"]), text(&metadata["name"])));
            }
        }
    }
}

mod tests {
    use std::time::Instant;

    use serde_json::json;

    use super::*;
    use crate::history::Key;

    fn run(id: &str, state: State) -> Run {
        let (run_id, idempotency_key) = (id.into(), id.into());
        Run { run_id, idempotency_key, name: "job".into(), state, is_final: state.is_final(), ..Run::default() }
    }

    fn slot(id: &str, state: State) -> Value {
        json!({"kind": "SparkSlot", "spec": {"runs": [{"run": run(id, state), "request": {}}]}})
    }

    fn driver(id: &str, uid: &str) -> Value {
        let labels =
            json!({"sparkgate.dev/run-id": id, "spark-role": "driver", "sparkoperator.k8s.io/app-name": "job"});
        json!({"kind": "Pod", "metadata": {"name": uid, "uid": uid, "labels": labels}})
    }

    fn faults(objects: &[Value], answer: Run) -> Faults {
        let change = |object: &Value| Change { seen: Instant::now(), is_deletion: false, object: object.clone() };
        let keys = [("a".into(), Key { drivers: 1, answers: vec![answer], ..Key::default() })].into();
        Checker::of(&History { keys, changes: (0..).zip(objects.iter().map(change)).collect(), thaws: vec![] }).faults
    }

    #[test]
    fn the_checker_sees_each_kind_of_fault() {
        let (pending, failed) = (|| run("a", State::Pending), slot("a", State::Failed));
        assert_eq!(faults(std::slice::from_ref(&failed), pending()), Faults::default());
        assert_eq!(faults(&[], pending()).lost_runs.len(), 1);
        assert_eq!(faults(&[slot("a", State::Running)], pending()).lost_runs.len(), 1);
        assert_eq!(faults(&[driver("a", "1"), driver("a", "2"), failed.clone()], pending()).double_launches.len(), 1);
        assert_eq!(faults(&[driver("a", "1"), driver("b", "2")], pending()).overlaps.len(), 1);
        assert_eq!(faults(&[failed.clone(), slot("a", State::Replaced)], pending()).changed_verdicts.len(), 1);
        assert_eq!(faults(std::slice::from_ref(&failed), run("a", State::Succeeded)).changed_verdicts.len(), 1);
        assert_eq!(faults(&[slot("a", State::Succeeded)], pending()).false_verdicts.len(), 1);
        assert_eq!(faults(&[slot("a", State::Cancelled)], pending()).false_verdicts.len(), 1);
        let mut retried = slot("a", State::Starting);
        retried["spec"]["runs"][0]["recovery"] = json!({"earlier": [{}]});
        assert_eq!(faults(&[retried.clone()], pending()).double_launches.len(), 1);
        assert_eq!(faults(&[slot("a", State::Stopping), retried.clone()], pending()).double_launches.len(), 2);
        let mut second = driver("a", "2");
        second["metadata"]["labels"]["sparkgate.dev/retry"] = "1".into();
        assert_eq!(faults(&[driver("a", "1"), retried, second], pending()).overlaps.len(), 1);
        assert_eq!(faults(&[failed, driver("a", "1")], pending()).leaked_objects.len(), 1);
    }
}
