//! The checks on a schedule's manifest, and the digest of its template.

use serde_json::{Value, json};
use sparkgate_text::quoted;

use super::{cron, digest::digest};
use crate::{
    adapter::{Kind, ResourceType, kubeflow},
    intake::Schema,
    name::Name,
    object::label,
    refusal::Refusal,
};

pub const RESOURCE: ResourceType = ResourceType {
    group: "sparkoperator.k8s.io",
    kind: "ScheduledSparkApplication",
    plural: "scheduledsparkapplications",
};

/// A digest of the template. Children inherit their parent's labels, so this shows which are outdated.
pub const TEMPLATE_LABEL: &str = "sparkgate.dev/template";
/// A child's name is this one, a dash and 19 digits.
const MAX_NAME: usize = 43;

pub fn child_kind() -> Kind {
    Kind::of("sparkoperator.k8s.io/v1beta2", "SparkApplication").expect("Kubeflow's adapter is listed")
}

pub fn check_name(name: &Name) -> Result<(), Refusal> {
    let detail =
        || format!("a schedule's name has at most {MAX_NAME} characters, so that its children's names are valid");
    (name.name.len() <= MAX_NAME).then_some(()).ok_or_else(|| Refusal::invalid("name", detail()))
}

/// Readies a manifest that has passed intake, or says why it would never fire.
///
/// `is_zone` says whether a name is that of a time zone.
pub fn prepare(
    name: &Name,
    manifest: &mut Value,
    warnings: &mut Vec<String>,
    is_zone: fn(&str) -> bool,
) -> Result<(), Refusal> {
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
        report.map_err(|error| {
            Refusal::invalid_manifest(format!("spec.template: the gateway cannot read it: {error}"))
        })?;
        *template = child["spec"].take();
    }
    let spec = &manifest["spec"];
    let schedule = spec["schedule"].as_str().unwrap_or_default();
    cron::check(schedule, is_zone).map_err(|cause| {
        Refusal::invalid_manifest(format!("spec.schedule: {} is not a valid schedule: {cause}", quoted(schedule)))
    })?;
    cron::check_zone(spec["timeZone"].as_str().unwrap_or_default(), is_zone)
        .map_err(|cause| Refusal::invalid_manifest(format!("spec.timeZone: {cause}")))?;
    let warning = match spec["concurrencyPolicy"].as_str().unwrap_or_default() {
        "" => "it is unset, so Kubeflow 2.x fires only until the first child exists; set Allow, Forbid or Replace",
        "Forbid" if spec["template"]["restartPolicy"]["type"] == "Always" => {
            "under restartPolicy Always a child never ends, so with Forbid the schedule fires only once"
        }
        "Allow" | "Forbid" | "Replace" => return Ok(()),
        other => {
            return Err(Refusal::invalid_manifest(format!(
                "spec.concurrencyPolicy: {} is not one of Allow, Forbid, Replace",
                quoted(other)
            )));
        }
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
    label(object, TEMPLATE_LABEL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_can_give_its_pods_no_reserved_label_and_must_be_readable() {
        let prepared = |template: Value| {
            let mut manifest = json!({"spec": {"schedule": "@every 5m", "template": template}});
            prepare(&Name::new("n", "a"), &mut manifest, &mut Vec::new(), |_| true)
                .map(|()| manifest["spec"]["template"].take())
        };
        let template = |labels: Value, conf: Value| json!({"driver": {"labels": labels, "template": {"metadata": {"labels": labels}}}, "sparkConf": conf});
        let conf = json!({"spark.kubernetes.driver.label.sparkgate.dev/run-id": "x"});
        let given = template(json!({"sparkgate.dev/run-id": "x", "team": "etl"}), conf);
        assert_eq!(prepared(given), Ok(template(json!({"team": "etl"}), json!({}))));
        assert!(prepared(json!({"restartPolicy": {"onFailureRetries": 1_i64 << 40}})).is_err());
    }
}
