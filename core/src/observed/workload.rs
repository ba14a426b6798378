//! A Kueue Workload: whether its application has quota.

use serde_json::Value;
use sparkgate_text::brief;

use crate::{
    object::owners,
    run::{Reason, Verdict},
};

/// An application opts in to Kueue with this label.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    pub name: String,
    pub version: u64,
    pub owner_uids: Vec<String>,
    /// Why it may not run, in Kueue's words. `None` once it is admitted.
    pub waits_for: Option<(Reason, String)>,
    /// Kueue itself has deactivated it, and will never admit it again.
    pub given_up: Option<Verdict>,
}

impl Workload {
    pub fn read(workload: &Value, version: u64) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let conditions = || workload["status"]["conditions"].as_array().into_iter().flatten();
        let find = |kind: &str, status: &str| conditions().find(|it| it["type"] == kind && it["status"] == status);
        let condition = |kind: &str, status: &str| find(kind, status).map(|found| text(&found["message"]));
        let is_inactive = workload["spec"]["active"] == false;
        let own_eviction = find("Evicted", "True").filter(|evicted| {
            let reason = text(&evicted["reason"]);
            // Older releases wrote the second, with the cause appended.
            reason.starts_with("DeactivatedDueTo")
                || reason.strip_prefix("InactiveWorkload").is_some_and(|cause| !cause.is_empty())
        });
        let given_up = own_eviction.or(find("DeactivationTarget", "True")).filter(|_| is_inactive).map(|cause| {
            let (reason, message) = (text(&cause["reason"]), text(&cause["message"]));
            let failure = Reason::Deactivated.job_failure(&format!("Kueue has given it up ({reason}): {message}"));
            // Its pods found no room in time, again and again. The other causes are the job's own limits and checks.
            Verdict { retryable: reason.ends_with("RequeuingLimitExceeded"), ..failure }
        });
        let pending = condition("QuotaReserved", "False").filter(|message| !message.is_empty());
        let waits_for =
            match (condition("Evicted", "True"), condition("Admitted", "True"), condition("QuotaReserved", "True")) {
                _ if is_inactive => {
                    Some((Reason::Deactivated, "its Workload is deactivated; set spec.active to go on".into()))
                }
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
        Self {
            name: text(&workload["metadata"]["name"]),
            version,
            owner_uids: owners(workload).map(|owner| text(&owner["uid"])).collect(),
            waits_for: waits_for.map(|(reason, message)| (reason, brief(&message))),
            given_up,
        }
    }

    /// Kueue drops its cause if the Workload was already evicted for another.
    pub fn inherit(&mut self, earlier: &Self) {
        if self.given_up.is_none() && matches!(self.waits_for, Some((Reason::Deactivated, _))) {
            self.given_up = earlier.given_up.clone();
        }
    }
}
