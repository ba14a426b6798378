//! Judges a fault run with several clusters. It shares no code with the server.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sparkgate::{Run, State};
use sparkgate_tests::{Findings, Sighting};

use crate::history::History;

/// Each set names the runs or objects at fault.
#[derive(Debug, Default, PartialEq)]
pub struct Faults {
    pub lost_runs: BTreeSet<String>,
    pub double_launches: BTreeSet<String>,
    pub overlaps: BTreeSet<String>,
    pub false_verdicts: BTreeSet<String>,
    pub remains: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub drivers: usize,
    /// How often a name's next attempt has gone to another cluster than its last.
    pub moves: usize,
    /// How often a name was abandoned.
    pub abandoned: usize,
    /// The overlaps with what was abandoned.
    pub excused: usize,
}

#[derive(Default)]
pub struct Judgement {
    pub faults: Faults,
    pub counts: Counts,
    /// Each as last stored.
    pub runs: BTreeMap<String, Run>,
    /// Each abandoned cluster, with a run that was last placed there and whose name was then abandoned.
    left_behind: BTreeSet<(String, String)>,
    /// By name.
    slots: BTreeMap<String, Value>,
    last_placed: BTreeMap<String, (String, String)>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// `left` is the pods and applications that exist in the targets.
pub fn judge(history: &History, found: &Findings, left: &[Value]) -> Judgement {
    let mut judgement = Judgement::default();
    history.changes.values().for_each(|change| judgement.slot(&change.object));
    judgement.pods(found);
    judgement.answers(history, found);
    judgement.remains(left);
    judgement
}

impl Judgement {
    fn slot(&mut self, slot: &Value) {
        let name = text(&slot["metadata"]["name"]);
        let before = self.slots.insert(name.clone(), slot.clone()).unwrap_or_default();
        let is_new = |entry: &&Value| !items(&before["spec"]["abandoned"]).contains(entry);
        for entry in items(&slot["spec"]["abandoned"]).iter().filter(is_new) {
            self.counts.abandoned += 1;
            // A run that ended there before it had an object leaves its predecessor's pods too.
            let of_name = self.runs.values().filter(|run| {
                run.name == name && (run.is_final || self.last_placed.get(&name).is_some_and(|it| it.1 == run.run_id))
            });
            self.left_behind.extend(of_name.map(|run| (text(&entry["site"]["target"]), run.run_id.clone())));
        }
        for record in items(&slot["spec"]["runs"]) {
            let run: Run = serde_json::from_value(record["run"].clone()).unwrap();
            if let Some(cluster) = record["placement"]["site"]["target"].as_str().filter(|_| !run.is_final) {
                let earlier = self.last_placed.insert(name.clone(), (cluster.into(), run.run_id.clone()));
                self.counts.moves += usize::from(earlier.is_some_and(|(other, _)| other != cluster));
            }
            let has_changed = self.runs.get(&run.run_id).is_some_and(|earlier| earlier.is_final && *earlier != run);
            self.faults.false_verdicts.extend(has_changed.then(|| format!("{} has changed its verdict", run.run_id)));
            self.runs.insert(run.run_id.clone(), run);
        }
    }

    fn pods(&mut self, found: &Findings) {
        let is_left_behind = |it: &Sighting| self.left_behind.contains(&(it.cluster.clone(), it.run_id.clone()));
        let (excused, others): (Vec<_>, Vec<_>) =
            found.overlaps.iter().partition(|(a, b)| is_left_behind(a) || is_left_behind(b));
        (self.counts.excused, self.counts.drivers) = (excused.len(), found.drivers.len());
        self.faults.overlaps.extend(others.iter().map(|pair| format!("{pair:?}")));
        let mut clusters = BTreeMap::new();
        for (Sighting { run_id, retry, cluster }, _) in &found.drivers {
            let is_doubled = clusters.insert((run_id, retry), cluster).is_some_and(|other| other != cluster);
            self.faults
                .double_launches
                .extend(is_doubled.then(|| format!("one attempt of {run_id} is in two clusters")));
        }
    }

    fn answers(&mut self, history: &History, found: &Findings) {
        let faults = &mut self.faults;
        for (key, known) in &history.keys {
            let runs = Vec::from_iter(self.runs.values().filter(|run| run.idempotency_key == *key));
            let drivers = found.drivers.iter().filter(|(it, _)| runs.iter().any(|run| run.run_id == it.run_id)).count();
            faults.double_launches.extend((runs.len() > 1 || drivers > known.drivers).then(|| format!("key {key}")));
            let unknown = known.answers.iter().filter(|answer| runs.iter().all(|run| run.run_id != answer.run_id));
            let unfinished = runs.iter().copied().filter(|run| !run.is_final);
            faults.lost_runs.extend(unknown.chain(unfinished).map(|run| run.run_id.clone()));
            let is_false = |run: &&&Run| match run.state {
                State::Succeeded => !found.succeeded.contains(&run.run_id),
                State::Cancelled => !known.cancelled,
                _ => false,
            };
            faults
                .false_verdicts
                .extend(runs.iter().filter(is_false).map(|run| format!("{} is {}", run.run_id, run.state)));
        }
    }

    /// Only what a name's latest run has left for inspection may remain: released, and not at work.
    fn remains(&mut self, left: &[Value]) {
        let abandoned = self.slots.iter().filter(|(_, slot)| !items(&slot["spec"]["abandoned"]).is_empty());
        self.faults.remains.extend(abandoned.map(|(name, _)| format!("the slot {name} still lists a cluster")));
        for object in left {
            let metadata = &object["metadata"];
            let is_kept = self.runs.get(&text(&metadata["labels"]["sparkgate.dev/run-id"])).is_some_and(|run| {
                let spec = &self.slots[&run.name]["spec"];
                let is_latest = items(&spec["runs"]).last().is_some_and(|latest| latest["run"]["runId"] == *run.run_id);
                is_latest && spec["site"].is_object() && matches!(run.state, State::Succeeded | State::Failed)
            });
            let is_at_work = matches!(object["status"]["phase"].as_str(), Some("Pending" | "Running"));
            if !is_kept || is_at_work || metadata["finalizers"][0].is_string() {
                self.faults.remains.insert(text(&metadata["name"]));
            }
        }
    }
}
