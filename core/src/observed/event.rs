//! An Event about a pod, trimmed to what it adds to the pod's status.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sparkgate_text::brief;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodEvent {
    pub pod_uid: String,
    pub version: u64,
    pub what: Happening,
    /// The container that it is about, unless that is an init container.
    pub container: Option<String>,
    /// When it first and last happened, by the node's clock.
    pub first: Timestamp,
    pub last: Timestamp,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Happening {
    /// The kubelet stops a running container. It says this whatever its reason is.
    Killing,
    Evicted,
    /// A liveness or start-up probe, or a start hook, has failed.
    FailedCheck,
    FailedMount,
    /// The volumes are mounted, and the pod has its network.
    Pulling,
    /// Any other warning, unless it is the scheduler's, which the pod's status repeats.
    Warning,
    Other,
}

impl PodEvent {
    /// Leaves out what every healthy pod has, and we have no use for.
    pub const SELECTOR: &str =
        "involvedObject.kind=Pod,reason!=Scheduled,reason!=Pulled,reason!=Created,reason!=Started";

    pub fn read(event: &Value, version: u64) -> Self {
        let (about, message) = (&event["involvedObject"], event["message"].as_str().unwrap_or_default());
        let what = match event["reason"].as_str().unwrap_or_default() {
            "Killing" => Happening::Killing,
            "Evicted" => Happening::Evicted,
            "Unhealthy" if message.starts_with("Readiness") => Happening::Other,
            "Unhealthy" | "FailedPostStartHook" => Happening::FailedCheck,
            "FailedMount" | "FailedAttachVolume" | "FailedMapVolume" => Happening::FailedMount,
            "Pulling" => Happening::Pulling,
            reason if event["type"] == "Warning" && reason != "FailedScheduling" => Happening::Warning,
            _ => Happening::Other,
        };
        let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
        let first = time(&event["firstTimestamp"]).or(time(&event["eventTime"])).unwrap_or_default();
        let container = about["fieldPath"].as_str().and_then(|path| path.strip_prefix("spec.containers{"));
        Self {
            pod_uid: about["uid"].as_str().unwrap_or_default().into(),
            container: container.map(|rest| rest.trim_end_matches('}').into()),
            last: time(&event["lastTimestamp"]).unwrap_or(first),
            message: if matches!(what, Happening::Pulling | Happening::Other) { String::new() } else { brief(message) },
            version,
            what,
            first,
        }
    }

    /// For how long it has kept happening.
    pub fn span(&self) -> SignedDuration {
        self.last.duration_since(self.first)
    }
}
