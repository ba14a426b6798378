//! An operator's object, trimmed to what decides a run's status.

use std::sync::Arc;

use serde::de::Error as _;
use serde_json::Value;

use super::{Pod, QUEUE_LABEL, Role};
use crate::{
    adapter::{Kind, Report},
    name::Name,
    object::{FINALIZER, RETRY_LABEL, RUN_ID_LABEL, label, meta, retry_number, version_of},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Application {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub run_id: Option<String>,
    /// Which of that run's retries it belongs to.
    pub retry: usize,
    /// It asks for a place in one of Kueue's queues.
    pub queued: bool,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub report: Report,
}

impl Application {
    pub fn read(object: &Value) -> Result<Self, serde_json::Error> {
        let kind = Kind::named_in(object).ok_or_else(|| serde_json::Error::custom("it is of no supported kind"))?;
        let name = Name::new(meta(object, "namespace"), meta(object, "name"));
        let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
        Ok(Self {
            kind,
            uid: meta(object, "uid").into(),
            version: version_of(object),
            run_id: label(object, RUN_ID_LABEL).map(Into::into),
            retry: retry_number(label(object, RETRY_LABEL)),
            queued: label(object, QUEUE_LABEL).is_some(),
            deleting: !meta(object, "deletionTimestamp").is_empty(),
            finalizers: finalizers.filter_map(Value::as_str).map(Into::into).collect(),
            report: kind.adapter().report(&name, object)?,
            name: name.name,
        })
    }

    /// Whether it carries our finalizer.
    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// All but the details, which an operator can rewrite many times a second, and on which no action rests.
    pub fn without_details(&self) -> Self {
        let report = Report {
            state: None,
            spark_application_id: None,
            ui_url: None,
            executors_finished: 0,
            executors_failed: 0,
            ..self.report.clone()
        };
        Self { version: 0, report, ..self.clone() }
    }

    /// Whether it is at work or may yet be. The operator can call it failed while its driver runs.
    pub fn is_live(&self, pods: &[Arc<Pod>]) -> bool {
        let mut own = pods.iter().filter(|pod| pod.kind.is_none_or(|kind| kind == self.kind));
        let driver_runs = own.any(|pod| pod.role == Role::Driver && pod.may_run() && !pod.deleting);
        !self.deleting && (!self.report.phase.is_over() || driver_runs)
    }
}
