//! The runs in a slot, and their order.

use jiff::Timestamp;

use crate::{name::Key, run::Run, site::Site};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slot {
    /// The latest run comes last. At most two are unfinished: one that is stopping, and its successor.
    pub runs: Vec<Run>,
    /// Ids of runs whose pods are to be deleted without grace.
    pub forced: Vec<String>,
    /// When a run was last accepted. It only rises, so it orders runs whatever the replicas' clocks say.
    pub last_accepted_at: Timestamp,
    /// When the last of the retired runs had finished. The slot outlives them all.
    pub last_retired_finish: Option<Timestamp>,
    /// The id of the run whose SparkRun was created last. A watch that has seen that one has seen them all.
    pub last_retired: Option<String>,
    /// The one cluster in which the name's runs can have pods, apart from those that are abandoned.
    pub site: Site,
    pub abandoned: Vec<Abandoned>,
}

/// A cluster that the name has left unseen. What its runs have there is still to be removed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Abandoned {
    pub site: Site,
    pub at: Timestamp,
}

impl Slot {
    /// The run most recently accepted.
    pub fn latest(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.request.is_some())
    }

    /// The position of the run that holds the name: the only one that may have objects created for it.
    pub fn holder(&self) -> Option<usize> {
        self.runs.iter().position(|run| !run.is_final())
    }

    /// The run at that position.
    pub fn holding_run(&self) -> Option<&Run> {
        Some(&self.runs[self.holder()?])
    }

    /// The size of the manifests that it still holds.
    pub fn manifest_bytes(&self) -> usize {
        self.runs.iter().flat_map(|run| &run.manifest).map(String::len).sum::<usize>() + self.kept_manifest_bytes()
    }

    /// The part of that which the leader has yet to move out.
    pub fn kept_manifest_bytes(&self) -> usize {
        self.runs.iter().filter_map(|run| run.kept_manifest.in_slot()).map(str::len).sum()
    }

    /// The unfinished run that has the name in a cluster, if that is not this one.
    pub fn placed_before(&self, run: &Run) -> Option<&Run> {
        self.runs.iter().find(|other| other.id != run.id && !other.is_final() && other.site().is_some())
    }

    pub fn abandoned_in(&self, site: &Site) -> Option<&Abandoned> {
        self.abandoned.iter().find(|it| it.site.is(site))
    }

    pub fn by_id(&self, run_id: &str) -> Option<&Run> {
        self.runs.iter().find(|run| run.id == run_id)
    }

    pub fn by_key(&self, key: &Key) -> Option<&Run> {
        self.runs.iter().find(|run| run.has_key(key))
    }

    /// Finished runs that are to move out into SparkRuns. The latest stays, so that one read finds it.
    pub fn due_to_retire(&self) -> impl Iterator<Item = &Run> {
        let latest = self.latest().map(|run| &run.id);
        self.runs.iter().filter(move |run| run.is_final() && Some(&run.id) != latest)
    }

    /// Removes runs that SparkRuns now hold.
    pub fn retire(&mut self, retired: &[&Run]) {
        self.runs.retain(|run| retired.iter().all(|gone| gone.id != run.id));
        self.last_retired = retired.last().map(|run| run.id.clone());
        self.last_retired_finish = retired.iter().map(|gone| gone.finished_at).fold(self.last_retired_finish, Ord::max);
    }

    /// When the name's last run ended, unless one is unfinished.
    pub fn idle_since(&self) -> Option<Timestamp> {
        let finishes = self.runs.iter().filter_map(|run| run.finished_at).chain(self.last_retired_finish);
        self.holder().is_none().then(|| finishes.max().unwrap_or(self.last_accepted_at))
    }
}

/// Gives each run that callers will see changed its next sequence number. Call it once for each write.
pub fn assign_sequences(before: &Slot, after: &mut Slot) {
    for run in &mut after.runs {
        match before.by_id(&run.id) {
            Some(old) if run.looks_like(old) => {}
            Some(old) => run.sequence = old.sequence + 1,
            None => run.sequence = 1,
        }
    }
}
