//! The simulation of a rollout. Unlike the model, it has a running clock, and the cluster moves on between the reads of
//! one step, and between those and its write. Writes can be lost.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sparkgate_core::{
    action::Action,
    object::version_of,
    observed::Application,
    schedule::{
        ScheduleSlot,
        rollout::{Step, decide},
    },
};

use super::{
    cluster::{Cluster, GRACE_SECONDS},
    seeds,
};
use crate::rollout;

const GRACE: SignedDuration = SignedDuration::from_secs(GRACE_SECONDS);
const MAX_STEPS: usize = 100_000;

struct Simulation {
    random: Rng,
    now: Timestamp,
    cluster: Cluster,
    parent: Option<Value>,
    slot: ScheduleSlot,
    has_drained: bool,
}

impl Simulation {
    /// Returns whether the child was drained. One that has finished is not.
    fn run(seed: u64) -> bool {
        let (mut random, mut cluster) = (Rng::with_seed(seed), Cluster::default());
        cluster.is_old = random.bool();
        let policy = json!({"type": "OnFailure", "onFailureRetries": random.u8(..3)});
        cluster.create(json!({
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "metadata": {"name": "job"},
            "spec": {"restartPolicy": policy},
        }));
        let (slot, parent) =
            (rollout::slot(rollout::accepted("change", random.bool())), Some(rollout::schedule("old")));
        let mut this = Self { random, now: Timestamp::UNIX_EPOCH, cluster, parent, slot, has_drained: false };
        (0..this.random.usize(..60)).for_each(|_| this.move_on());
        let mut ended = None;
        for _ in 0..MAX_STEPS {
            this.reconcile();
            this.move_on();
            let may_fire = this.parent.as_ref().is_some_and(|parent| parent["spec"]["suspend"] != true);
            if this.has_drained && (may_fire || this.slot.change.is_none()) {
                assert!(
                    this.cluster.object.is_none() && this.cluster.pods.is_empty(),
                    "seed {seed}: the child is not gone"
                );
            }
            // It goes on for a while, to catch a driver that starts later.
            if this.slot.change.is_none() && this.now > *ended.get_or_insert(this.now) + GRACE {
                return this.has_drained;
            }
        }
        panic!("seed {seed}: the change has not ended: {:#?}", this.slot);
    }

    fn move_on(&mut self) {
        match self.random.u8(..5) {
            0 if !self.cluster.is_overdue(self.now) => self.now += SignedDuration::from_secs(1),
            1 | 2 => self.cluster.operator_step(&mut self.random, self.now),
            _ => self.cluster.node_step(&mut self.random, self.now),
        }
        self.cluster.events.clear();
    }

    fn reconcile(&mut self) {
        let Some(change) = self.slot.change.clone() else { return };
        let child = self.cluster.object.as_ref().map(|object| Application::read(object).unwrap());
        self.move_on();
        let family = rollout::family(self.parent.clone(), child, self.cluster.pods.iter().cloned());
        let step = decide(&self.slot, &change, &family, GRACE, self.now);
        self.move_on();
        match step {
            _ if self.random.u8(..8) == 0 => {}
            Step::Store(slot) => self.slot = slot,
            Step::Write { object, .. } => self.parent = Some(object),
            Step::PatchStatus(patch) => self.parent.as_mut().unwrap()["status"] = patch["status"].clone(),
            Step::DeleteParent => self.parent = None,
            Step::Act(Action::Delete(child)) if self.cluster.object.as_ref().map(version_of) == Some(child.version) => {
                self.has_drained = true;
                self.cluster.delete_object();
            }
            Step::Act(Action::DeletePods(due)) => {
                due.iter().for_each(|(target, _)| self.cluster.delete_pod(|pod| pod.uid == target.uid))
            }
            _ => {}
        }
    }
}

#[test]
fn no_simulated_rollout_leaves_anything_of_a_drained_child() {
    let drained = seeds().filter(|seed| Simulation::run(*seed)).count();
    assert!(seeds().count() < 2000 || drained > seeds().count() / 2, "only {drained} children were drained");
}
