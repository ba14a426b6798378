//! Kubeflow's ScheduledSparkApplication. The operator starts the children; the gateway makes a template's
//! change reach them. Everything here is pure.

mod cron;
mod family;
pub mod rollout;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sparkgate_crds::{Change, ScheduleSlot, UsedKey};
use sparkgate_proto::{ErrorReason, Problem};

pub use family::{Family, Offspring};

pub use crate::adapter::kubeflow::PARENT_LABEL;
use crate::{
    adapter::{Kind, Type, kubeflow},
    intake::Schema,
    name::{Key, Name},
    text::quoted,
};

pub const RESOURCE: Type =
    Type { group: "sparkoperator.k8s.io", kind: "ScheduledSparkApplication", plural: "scheduledsparkapplications" };

/// A digest of the template. Children inherit their parent's labels, so this shows which are outdated.
const TEMPLATE_LABEL: &str = "sparkgate.dev/template";
/// A child's name is this one, a dash and 19 digits.
const MAX_NAME: usize = 43;
const MAX_KEYS: usize = 2000;

pub fn child_kind() -> Kind {
    Kind::of("sparkoperator.k8s.io/v1beta2", "SparkApplication").expect("Kubeflow's adapter is listed")
}

pub fn check_name(name: &Name) -> Result<(), Problem> {
    let detail =
        || format!("a schedule's name has at most {MAX_NAME} characters, so that its children's names are valid");
    (name.name.len() <= MAX_NAME).then_some(()).ok_or_else(|| Problem::invalid("name", detail()))
}

/// Readies a manifest that has passed intake, or says why it would never fire.
pub fn prepare(name: &Name, manifest: &mut Value, warnings: &mut Vec<String>) -> Result<(), String> {
    if let Some(template) = manifest.pointer_mut("/spec/template") {
        let mut child = json!({"spec": template});
        let dropped = child_kind().drop_reserved_labels(&mut child);
        warnings.extend(dropped.iter().map(|warning| warning.replacen("spec", "spec.template", 1)));
        warnings.extend(kubeflow::chosen_driver_name(&child).map(|pod| {
            format!(
                "spec.template: every child's driver is named {}, so a child fails while an earlier one's pod exists; remove the pod name",
                quoted(pod)
            )
        }));
        let report = child_kind().adapter().report(name, &child);
        report.map_err(|error| format!("spec.template: the gateway cannot read it: {error}"))?;
        *template = child["spec"].take();
    }
    let spec = &manifest["spec"];
    let schedule = spec["schedule"].as_str().unwrap_or_default();
    cron::check(schedule)
        .map_err(|cause| format!("spec.schedule: {} is not a valid schedule: {cause}", quoted(schedule)))?;
    cron::check_zone(spec["timeZone"].as_str().unwrap_or_default())
        .map_err(|cause| format!("spec.timeZone: {cause}"))?;
    let warning = match spec["concurrencyPolicy"].as_str().unwrap_or_default() {
        "" => "it is unset, so Kubeflow 2.x fires only until the first child exists; set Allow, Forbid or Replace",
        "Forbid" if spec["template"]["restartPolicy"]["type"] == "Always" => {
            "under restartPolicy Always a child never ends, so with Forbid the schedule fires only once"
        }
        "Allow" | "Forbid" | "Replace" => return Ok(()),
        other => return Err(format!("spec.concurrencyPolicy: {} is not one of Allow, Forbid, Replace", quoted(other))),
    };
    warnings.push(format!("spec.concurrencyPolicy: {warning}"));
    Ok(())
}

/// Puts the template's digest on the manifest. It stays the `current` one if only the CRD's defaults have changed.
pub fn stamp(manifest: &mut Value, schema: &Schema, current: Option<&str>) {
    let of = |essence: Value| digest(&essence["spec"]["template"].to_string());
    let kept = current.and_then(|current| schema.past_essences(manifest).map(of).find(|past| past == current));
    manifest["metadata"]["labels"][TEMPLATE_LABEL] = kept.unwrap_or_else(|| of(schema.essence(manifest))).into();
}

/// The digest of the template, on a schedule or on a child.
pub fn template_of(object: &Value) -> Option<&str> {
    object["metadata"]["labels"][TEMPLATE_LABEL].as_str()
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..10])
}

/// Of the forms that a request may have had, the one that this key was used for.
pub fn as_first_sent(slot: &ScheduleSlot, key: &Key, mut forms: impl Iterator<Item = String>) -> Option<String> {
    let used = slot.keys.iter().find(|used| used.key == digest(key.as_str()))?;
    forms.find(|form| digest(form) == used.request)
}

/// Whether the key has been used for this very request. `request` tells requests apart.
pub fn is_replay(slot: &ScheduleSlot, key: Option<&Key>, request: &str) -> Result<bool, Problem> {
    let Some((key, wanted)) = key.map(|key| (key, digest(key.as_str()))) else { return Ok(false) };
    match slot.keys.iter().find(|used| used.key == wanted) {
        Some(used) if used.request != digest(request) => {
            let detail = format!("the key {} was first used for another request; use a new key", quoted(key.as_str()));
            Err(ErrorReason::IdempotencyKeyReused.because(detail))
        }
        used => Ok(used.is_some()),
    }
}

/// Records a change. It takes the place of one that is unfinished, and inherits what that one still owes.
pub fn accept(
    slot: &mut ScheduleSlot,
    key: Option<&Key>,
    request: &str,
    change: Change,
    retention: SignedDuration,
    now: Timestamp,
) {
    slot.keys.retain(|used| now.duration_since(used.at) < retention);
    slot.keys.extend(key.map(|key| UsedKey { key: digest(key.as_str()), request: digest(request), at: now }));
    slot.keys.drain(..slot.keys.len().saturating_sub(MAX_KEYS));
    let earlier = slot.change.take().unwrap_or_default();
    slot.change = Some(Change {
        drained: earlier.drained && change.manifest.is_some(),
        quiet_until: earlier.quiet_until,
        ..change
    });
    (slot.accepted_at, slot.message) = (now, None);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_can_give_its_pods_no_reserved_label_and_must_be_readable() {
        let prepared = |template: Value| {
            let mut manifest = json!({"spec": {"schedule": "@every 5m", "template": template}});
            prepare(&Name::new("n", "a"), &mut manifest, &mut Vec::new()).map(|()| manifest["spec"]["template"].take())
        };
        let template = |labels: Value, conf: Value| json!({"driver": {"labels": labels, "template": {"metadata": {"labels": labels}}}, "sparkConf": conf});
        let conf = json!({"spark.kubernetes.driver.label.sparkgate.dev/run-id": "x"});
        let given = template(json!({"sparkgate.dev/run-id": "x", "team": "etl"}), conf);
        assert_eq!(prepared(given), Ok(template(json!({"team": "etl"}), json!({}))));
        assert!(prepared(json!({"restartPolicy": {"onFailureRetries": 1_i64 << 40}})).is_err());
    }
}
