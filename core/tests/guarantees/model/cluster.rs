//! The model's cluster: one name's object and pods, Kubeflow's operator and a node, in as few states as will do.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};
use sparkgate_core::{
    adapter::Kind,
    object::{FINALIZER, RETRY_LABEL, RUN_ID_LABEL, label, retry_number},
    observed::{Application, Disturbance, Exit, Pod, Role},
    run::Run,
};

use super::{LONG_AGO, NOW};

/// A run's key, which is also its id.
pub type RunId = char;
/// A run, and which of its retries.
pub type Attempt = (RunId, u8);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub run: RunId,
    pub retry: u8,
    /// How many objects the attempt has had before.
    pub predecessors: u8,
    pub has_finalizer: bool,
    pub deleting: bool,
    pub retries: bool,
    /// The operator deletes it once it has finished.
    pub has_ttl: bool,
    pub state: &'static str,
    pub error: &'static str,
    pub executions: u8,
    /// The serial of the driver that the status is about.
    pub submission: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Driver {
    pub run: RunId,
    pub retry: u8,
    /// Counts the run's drivers, from 1. A stray has 0.
    pub serial: u8,
    started: bool,
    pub exit: Option<i32>,
    pub deleting: bool,
    /// It was deleted before its end.
    killed: bool,
}

/// A spark-submit in flight. It takes any number of steps, but less than the grace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Submission {
    attempt: Attempt,
    made_pod: Option<bool>,
    /// The object was written or deleted meanwhile.
    overtaken: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cluster {
    pub object: Option<Object>,
    pub driver: Option<Driver>,
    /// The attempts that have an executor, each with whether that is being deleted.
    pub executors: BTreeSet<(Attempt, bool)>,
    pub submission: Option<Submission>,
    /// 1.x has yet to delete, by name, the driver of an object that is gone.
    late_delete: bool,
    /// How many drivers each run has had, and the runs of which one ran to its own end and exited 0.
    pub started: BTreeMap<RunId, u8>,
    pub succeeded: BTreeSet<RunId>,
    pub started_attempts: BTreeSet<Attempt>,
}

pub fn kubeflow() -> Kind {
    Kind::of("sparkoperator.k8s.io/v1beta2", "SparkApplication").unwrap()
}

impl Object {
    /// As the real adapter makes it.
    pub fn of(run: &Run) -> Self {
        let manifest: Value = serde_json::from_str(run.manifest.as_ref().unwrap()).unwrap();
        let stamped = kubeflow().object_for(run, manifest).unwrap();
        Self {
            run: run.id.chars().next().unwrap(),
            retry: retry_number(label(&stamped, RETRY_LABEL)) as u8,
            predecessors: run.attempt.healed.len() as u8,
            has_finalizer: stamped["metadata"]["finalizers"][0] == FINALIZER,
            deleting: false,
            retries: false,
            has_ttl: stamped["spec"]["timeToLiveSeconds"].is_number(),
            state: "",
            error: "",
            executions: 0,
            submission: 0,
        }
    }

    pub fn uid(&self) -> String {
        format!("{}{}{}", self.run, self.retry, self.predecessors)
    }

    /// As the real adapter reads it.
    pub fn observed(&self) -> Arc<Application> {
        let mut object = json!({
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "metadata": {
                "name": "job",
                "uid": self.uid(),
                "labels": {RUN_ID_LABEL: self.run, RETRY_LABEL: self.retry.to_string()},
                "finalizers": Vec::from_iter(self.has_finalizer.then_some(FINALIZER)),
                "deletionTimestamp": self.deleting.then_some("now"),
            },
            "status": {
                "applicationState": {"state": self.state, "errorMessage": self.error},
                "executionAttempts": self.executions,
            },
        });
        if self.retries {
            object["spec"] = json!({"restartPolicy": {"type": "OnFailure", "onFailureRetries": 1}});
        }
        if self.executions > 0 {
            object["status"]["submissionID"] = self.submission.to_string().into();
        }
        Arc::new(Application::read(&object).unwrap())
    }
}

impl Driver {
    pub fn is_stray(&self) -> bool {
        self.serial == 0
    }

    pub fn observed(&self) -> Arc<Pod> {
        Arc::new(Pod {
            name: "job-driver".into(),
            uid: format!("{}-driver-{}", self.run, self.serial),
            // Any two states of a driver have different versions.
            version: u64::from_be_bytes([
                0,
                0,
                self.run as u8,
                self.serial,
                self.started.into(),
                self.exit.map_or(0, |code| code as u8 + 1),
                self.deleting.into(),
                self.killed.into(),
            ]),
            run_id: Some(self.run.into()),
            retry: self.retry.into(),
            submission: Some(self.serial.to_string()),
            role: Role::Driver,
            started: self.started.then_some(NOW),
            exit: self.exit.map(|code| Box::new(Exit { code, at: Some(LONG_AGO), ..Exit::default() })),
            completed: self.exit.map(|code| code == 0),
            deleting: self.deleting,
            disturbance: self.killed.then_some(Disturbance::Deleted),
            ..Pod::default()
        })
    }
}

fn executor_uid((run, retry): Attempt) -> String {
    format!("{run}{retry}-executor")
}

impl Cluster {
    /// A spark-submit of the run's first attempt, far slower than the grace, makes its driver at last.
    pub fn add_stray(&mut self, run: RunId) {
        let stray = Driver { run, retry: 0, serial: 0, started: true, exit: None, deleting: false, killed: false };
        self.driver.get_or_insert(stray);
    }

    pub fn pods(&self) -> Vec<Arc<Pod>> {
        let executor = |&((run, retry), deleting): &(Attempt, bool)| {
            let (uid, run_id) = (executor_uid((run, retry)), Some(run.into()));
            Arc::new(Pod {
                name: uid.clone(),
                uid,
                run_id,
                retry: retry.into(),
                deleting,
                role: Role::Executor,
                ..Pod::default()
            })
        };
        self.driver.iter().map(Driver::observed).chain(self.executors.iter().map(executor)).collect()
    }

    /// The runs that have an object, a driver or a submission.
    pub fn runs(&self) -> Vec<RunId> {
        let (object, driver) = (self.object.as_ref().map(|it| it.run), self.driver.as_ref().map(|it| it.run));
        [object, driver, self.submission.as_ref().map(|it| it.attempt.0)].into_iter().flatten().collect()
    }

    pub fn edit(&mut self, is_old: bool, change: impl FnOnce(&mut Object)) {
        let Some(object) = &mut self.object else { return };
        change(object);
        self.submission.iter_mut().for_each(|submission| submission.overtaken = true);
        if self.object.take_if(|object| object.deleting && !object.has_finalizer).is_some() {
            self.late_delete = is_old;
        }
    }

    pub fn delete_pod(&mut self, uid: &str) {
        if self.driver.as_ref().is_some_and(|driver| driver.observed().uid == uid) {
            self.delete_driver();
        }
        let delete = |&(attempt, deleting): &(Attempt, bool)| (attempt, deleting || uid == executor_uid(attempt));
        self.executors = self.executors.iter().map(delete).collect();
    }

    pub fn delete_driver(&mut self) {
        if let Some(driver) = self.driver.as_mut().filter(|driver| !driver.deleting) {
            (driver.deleting, driver.killed) = (true, driver.exit.is_none());
        }
    }

    /// Moves the driver on in its life. If that ends a running job, it does so with this code.
    pub fn move_driver(&mut self, code: i32) {
        let Some(driver) = &mut self.driver else { return };
        match (driver.deleting, driver.exit, driver.started) {
            (true, Some(_), _) | (true, _, false) => self.driver = None,
            (true, None, true) => driver.exit = Some(143),
            (false, None, false) => {
                driver.started = true;
                self.executors.retain(|(attempt, _)| *attempt != (driver.run, driver.retry));
                self.executors.insert(((driver.run, driver.retry), false));
            }
            (false, None, true) => {
                driver.exit = Some(code);
                self.succeeded.extend((code == 0 && !driver.is_stray()).then_some(driver.run));
            }
            (false, Some(_), _) => {}
        }
    }

    /// An executor outlasts its driver until someone deletes it.
    pub fn end_executors(&mut self) {
        self.executors.retain(|(_, deleting)| !deleting);
    }

    /// The operator's cache lags, so it does not find a driver that exists.
    pub fn miss_driver(&mut self, is_old: bool) {
        if self.submission.is_none() && self.object.as_ref().is_some_and(|it| it.state == "SUBMITTED" && !it.deleting) {
            self.fail(is_old, "driver pod not found");
        }
    }

    fn fail(&mut self, is_old: bool, error: &'static str) {
        let again = self.object.as_ref().is_some_and(|object| object.retries && object.executions == 1);
        if again {
            self.delete_driver();
        }
        self.edit(is_old, |it| (it.state, it.error) = if again { ("PENDING_RERUN", "") } else { ("FAILED", error) });
    }

    pub fn operate(&mut self, is_old: bool) {
        // The callback runs on the thread that would tell the operator of a successor.
        if std::mem::take(&mut self.late_delete) {
            return self.delete_driver();
        }
        if let Some(submission) = self.submission.take() {
            return self.go_on_submitting(submission, is_old);
        }
        let Some(object) = self.object.clone().filter(|object| !object.deleting) else {
            return if self.object.is_some() || !is_old {
                self.delete_driver()
            };
        };
        match (object.state, self.driver.as_ref().map(|driver| driver.exit)) {
            ("", _) | ("PENDING_RERUN", None) => self.begin_submission(),
            ("SUBMITTED", None) => self.fail(is_old, "driver pod not found"),
            ("SUBMITTED", Some(Some(0))) => self.edit(is_old, |object| object.state = "COMPLETED"),
            ("SUBMITTED", Some(Some(_))) => self.fail(is_old, "driver container failed"),
            ("COMPLETED" | "FAILED", _) if object.has_ttl => self.edit(is_old, |object| object.deleting = true),
            _ => {}
        }
    }

    fn begin_submission(&mut self) {
        let begin = |it: &Object| Submission { attempt: (it.run, it.retry), made_pod: None, overtaken: false };
        self.submission = self.object.as_ref().map(begin);
    }

    fn go_on_submitting(&mut self, submission: Submission, is_old: bool) {
        let Submission { attempt: (run, retry), made_pod, overtaken } = submission;
        match made_pod {
            None => {
                self.submission = Some(Submission { made_pod: Some(self.driver.is_none()), ..submission });
                if self.driver.is_none() {
                    let serial = *self.started.entry(run).and_modify(|count| *count += 1).or_insert(1);
                    self.started_attempts.insert((run, retry));
                    self.driver =
                        Some(Driver { run, retry, serial, started: false, exit: None, deleting: false, killed: false });
                }
            }
            _ if self.object.as_ref().is_none_or(|object| (object.run, object.retry) != (run, retry)) => {}
            // 2.x submits again when its status write conflicts.
            _ if overtaken && !is_old => self.begin_submission(),
            Some(true) => {
                let serial = self.started[&run];
                self.edit(is_old, |it| {
                    (it.state, it.error, it.executions, it.submission) = ("SUBMITTED", "", it.executions + 1, serial)
                });
            }
            // 1.x swallows a collision.
            Some(false) if is_old => {}
            Some(false) => self.edit(is_old, |it| (it.state, it.error) = ("FAILED", "driver pod already exist")),
        }
    }
}
