//! A Kueue Workload: whether its application has quota.

use serde_json::Value;

use crate::{reason::Reason, text::brief};

/// An application opts in to Kueue with this label.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    pub name: String,
    pub version: u64,
    pub owner_uids: Vec<String>,
    /// Why it may not run, in Kueue's words. `None` once it is admitted.
    pub hold: Option<(Reason, String)>,
}

impl Workload {
    pub fn read(workload: &Value, version: u64) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let condition = |kind: &str, status: &str| {
            let mut conditions = workload["status"]["conditions"].as_array().into_iter().flatten();
            conditions
                .find(|condition| condition["type"] == kind && condition["status"] == status)
                .map(|found| text(&found["message"]))
        };
        let pending = condition("QuotaReserved", "False").filter(|message| !message.is_empty());
        let hold =
            match (condition("Evicted", "True"), condition("Admitted", "True"), condition("QuotaReserved", "True")) {
                (Some(why), ..) => {
                    let since = pending
                        .filter(|pending| *pending != why)
                        .map(|pending| format!("; {pending}"))
                        .unwrap_or_default();
                    Some((Reason::Preempted, format!("Kueue has taken its quota back: {why}{since}")))
                }
                (None, Some(_), _) => None,
                (None, None, Some(_)) => {
                    Some((Reason::WaitingForQuota, "quota is reserved; waiting for Kueue's admission checks".into()))
                }
                (None, None, None) => {
                    Some((Reason::WaitingForQuota, pending.unwrap_or_else(|| "waiting in Kueue's queue".into())))
                }
            };
        let owners = workload["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        Self {
            name: text(&workload["metadata"]["name"]),
            version,
            owner_uids: owners.map(|owner| text(&owner["uid"])).collect(),
            hold: hold.map(|(reason, message)| (reason, brief(&message))),
        }
    }
}
