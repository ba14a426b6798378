//! The simulated cluster: one name's object and pods, Kubeflow's operator, a node, and the garbage collector.

use std::collections::BTreeSet;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};
use sparkgate_core::{
    object::{RETRY_LABEL, RUN_ID_LABEL, label, retry_number},
    observed::{Disturbance, Exit, Pod, Role},
};

/// A spark-submit takes less than half the grace, since a conflict makes the operator run two in a row.
pub const GRACE_SECONDS: i64 = 10;
const MAX_SUBMIT_SECONDS: i64 = 4;

/// A change as a watch reports it. `true` marks a deletion.
pub enum Event {
    Object(Value, bool),
    Pod(Box<Pod>, bool),
}

struct Submission {
    object: Value,
    due: Timestamp,
    made_pod: Option<bool>,
    id: String,
}

#[derive(Default)]
pub struct Cluster {
    /// Kubeflow 1.x without its webhook, and not 2.x.
    pub is_old: bool,
    /// A driver that is told to stop exits 0.
    pub traps_sigterm: bool,
    pub object: Option<Value>,
    pub pods: Vec<Pod>,
    pub events: Vec<Event>,
    /// The runs and retries that have had a driver, and the runs of which one ran to its own end and exited 0.
    pub started: BTreeSet<(String, usize)>,
    pub succeeded: BTreeSet<String>,
    submission: Option<Submission>,
    /// 1.x has yet to delete the driver of an object that is gone, by name.
    late_delete: bool,
    version: u64,
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

impl Cluster {
    fn next_version(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    pub fn create(&mut self, mut object: Value) {
        object["metadata"]["uid"] = self.next_version().to_string().into();
        self.object = Some(object);
        self.edit(|_| {});
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let Some(mut object) = self.object.take() else { return };
        change(&mut object);
        object["metadata"]["resourceVersion"] = self.next_version().to_string().into();
        let gone = is_deleting(&object) && object["metadata"]["finalizers"][0].is_null();
        self.events.push(Event::Object(object.clone(), gone));
        self.late_delete |= gone && self.is_old;
        self.object = (!gone).then_some(object);
    }

    pub fn delete_object(&mut self) {
        if !self.object.as_ref().is_some_and(is_deleting) {
            self.edit(|object| object["metadata"]["deletionTimestamp"] = "now".into());
        }
    }

    fn edit_pod(&mut self, at: usize, change: impl FnOnce(&mut Pod)) {
        change(&mut self.pods[at]);
        self.pods[at].version = self.next_version();
        self.events.push(Event::Pod(Box::new(self.pods[at].clone()), false));
    }

    fn add_pod(&mut self, pod: Pod) {
        let uid = self.next_version().to_string();
        self.pods.push(Pod { uid, application: Some("job".into()), ..pod });
        self.edit_pod(self.pods.len() - 1, |_| {});
    }

    /// A snapshot of a deleted pod that has ended does not show which came first.
    pub fn delete_pod(&mut self, is_target: impl Fn(&Pod) -> bool) {
        if let Some(at) = self.pods.iter().position(|pod| is_target(pod) && !pod.deleting) {
            let how = if self.pods[at].may_run() { Disturbance::Deleted } else { Disturbance::DeletedNearItsEnd };
            self.edit_pod(at, |pod| (pod.deleting, pod.disturbance) = (true, Some(how)));
        }
    }

    pub fn delete_driver(&mut self) {
        self.delete_pod(|pod| pod.role == Role::Driver);
    }

    fn driver(&self) -> Option<&Pod> {
        self.pods.iter().find(|pod| pod.role == Role::Driver)
    }

    /// Moves one pod on in its life.
    pub fn node_step(&mut self, random: &mut Rng, now: Timestamp) {
        let Some(at) = random.choice(0..self.pods.len()) else { return };
        let pod = self.pods[at].clone();
        let end = |code: i32| {
            move |pod: &mut Pod| {
                (pod.exit, pod.completed) =
                    (Some(Box::new(Exit { code, at: Some(now), ..Exit::default() })), Some(code == 0))
            }
        };
        match (pod.deleting, pod.may_run(), pod.role) {
            (true, true, _) => self.edit_pod(at, end(if self.traps_sigterm { 0 } else { 143 })),
            (true, false, _) => {
                let version = self.next_version();
                self.events.push(Event::Pod(Box::new(Pod { version, ..self.pods.remove(at) }), true));
            }
            (false, true, Role::Driver) if pod.started.is_none() => {
                self.edit_pod(at, |pod| pod.started = Some(now));
                self.add_pod(Pod {
                    name: format!("exec-{}", pod.uid),
                    role: Role::Executor,
                    run_id: pod.run_id,
                    retry: pod.retry,
                    ..Pod::default()
                });
            }
            (false, true, Role::Driver) if random.u8(..4) == 0 => {
                let code = i32::from(random.bool());
                self.succeeded.extend(pod.run_id.filter(|_| code == 0));
                self.edit_pod(at, end(code));
            }
            (false, _, Role::Executor) if self.driver().is_none() => self.delete_pod(|other| other.uid == pod.uid),
            _ => {}
        }
    }

    /// Whether time must stand still for a submission to keep within its limit.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.submission.as_ref().is_some_and(|submission| now >= submission.due)
    }

    fn begin_submission(&mut self, object: Value, random: &mut Rng, now: Timestamp) {
        let due = now + jiff::SignedDuration::from_secs(random.i64(0..=MAX_SUBMIT_SECONDS));
        self.submission = Some(Submission { object, due, made_pod: None, id: self.next_version().to_string() });
    }

    fn enter(&mut self, state: &str, error: &str) {
        self.edit(|object| object["status"]["applicationState"] = json!({"state": state, "errorMessage": error}));
    }

    pub fn operator_step(&mut self, random: &mut Rng, now: Timestamp) {
        // The callback runs on the thread that would tell the operator of a successor.
        if std::mem::take(&mut self.late_delete) {
            return self.delete_driver();
        }
        if let Some(submission) = self.submission.take() {
            return self.go_on_submitting(submission, random, now);
        }
        let Some(object) = self.object.clone().filter(|object| !is_deleting(object)) else {
            return if self.object.is_some() || !self.is_old {
                self.delete_driver()
            };
        };
        let (status, policy) = (&object["status"], &object["spec"]["restartPolicy"]);
        let error = status["applicationState"]["errorMessage"].as_str().unwrap_or_default();
        let driver = self.driver().map(|pod| pod.exit.as_ref().map(|exit| exit.code));
        match (status["applicationState"]["state"].as_str().unwrap_or_default(), driver) {
            ("", _) | ("PENDING_RERUN", None) => self.begin_submission(object.clone(), random, now),
            // Its cache can lag, and then it does not find a driver that exists.
            ("SUBMITTED", _) if random.u8(..8) == 0 => self.enter("FAILING", "driver pod not found"),
            ("SUBMITTED" | "RUNNING", None) => self.enter("FAILING", "driver pod not found"),
            ("SUBMITTED" | "RUNNING", Some(Some(0))) => self.enter("SUCCEEDING", ""),
            ("SUBMITTED" | "RUNNING", Some(Some(_))) => self.enter("FAILING", "driver container failed"),
            ("SUBMITTED", Some(None)) => self.enter("RUNNING", ""),
            ("SUCCEEDING", _) => self.enter("COMPLETED", ""),
            ("FAILING", _) if policy["onFailureRetries"].as_i64() >= status["executionAttempts"].as_i64() => {
                self.delete_driver();
                self.enter("PENDING_RERUN", "");
            }
            ("FAILING" | "SUBMISSION_FAILED", _) => self.enter("FAILED", error),
            _ => {}
        }
    }

    fn go_on_submitting(&mut self, mut submission: Submission, random: &mut Rng, now: Timestamp) {
        let Some(made_pod) = submission.made_pod else {
            if now >= submission.due {
                submission.made_pod = Some(self.driver().is_none());
            }
            if submission.made_pod == Some(true) {
                let run_id = submission.object["metadata"]["labels"][RUN_ID_LABEL].as_str().map(String::from);
                let retry = retry_number(label(&submission.object, RETRY_LABEL));
                self.started.extend(run_id.clone().map(|id| (id, retry)));
                let id = Some(submission.id.clone());
                self.add_pod(Pod {
                    name: "job-driver".into(),
                    role: Role::Driver,
                    created: now,
                    submission: id,
                    run_id,
                    retry,
                    ..Pod::default()
                });
            }
            self.submission = Some(submission);
            return;
        };
        let same = |object: &Value, field: &str| object["metadata"][field] == submission.object["metadata"][field];
        match self.object.clone().filter(|object| same(object, "uid")) {
            // 2.x submits again when its status write conflicts.
            Some(object) if !self.is_old && !same(&object, "resourceVersion") => {
                self.begin_submission(object, random, now)
            }
            Some(_) if made_pod || !self.is_old => self.edit(|object| {
                let (state, error) =
                    if made_pod { ("SUBMITTED", "") } else { ("SUBMISSION_FAILED", "driver pod already exist") };
                let executions = object["status"]["executionAttempts"].as_i64().unwrap_or(0) + i64::from(made_pod);
                let state = json!({"state": state, "errorMessage": error});
                object["status"] =
                    json!({"applicationState": state, "submissionID": submission.id, "executionAttempts": executions});
            }),
            _ => {}
        }
    }
}
