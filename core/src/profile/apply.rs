//! Applies a run's profiles to its manifest, in their order.

use serde_json::{Value, json};
use sparkgate_text::quoted;

use super::{
    limits,
    merge::{Layer, merge},
    settings::Settings,
    shape::{Change, Entry, Profile},
    spellings::{give_way, make_effective},
};
use crate::{
    adapter::{Kind, is_reserved_label},
    intake::{self, Manifest, Schema},
    name::is_dns_subdomain,
    refusal::Refusal,
};

#[derive(Debug, Default)]
pub struct Applied {
    pub changes: Vec<Change>,
    /// The factor by which the driver's memory may still grow, if a profile limits it.
    pub memory_growth: Option<f64>,
}

impl Profile {
    /// What is wrong with it, as far as that shows without an operator's CRD.
    pub fn fault(&self) -> Option<String> {
        let unknown = self.manifests.iter().enumerate().find(|(_, entry)| entry.kind().is_none());
        let unknown = unknown.map(|(at, Entry { api_version, kind, .. })| {
            let hint = "the entry for Kubeflow's SparkApplication covers schedules too";
            format!(
                "spec.manifests[{at}]: {} of {} is no kind of application; {hint}",
                quoted(kind),
                quoted(api_version)
            )
        });
        let queue = self.run.queue.as_ref().filter(|queue| !is_dns_subdomain(queue));
        let queue = queue.map(|queue| format!("spec.run.queue: {} is not the name of a queue", quoted(queue)));
        unknown.or(queue).or_else(|| self.limits.fault())
    }
}

/// The defaults and the overrides of the profile's entry at this position, typed by the schema of their kind.
pub fn check_entry(at: usize, entry: &Entry, schema: &Schema) -> Result<[Value; 2], String> {
    let check = |name: &str, piece: &Value| {
        typed(entry, piece, schema).map_err(|fault| format!("spec.manifests[{at}].{name}: {fault}"))
    };
    Ok([check("defaults", &entry.defaults)?, check("overrides", &entry.overrides)?])
}

fn typed(entry: &Entry, piece: &Value, schema: &Schema) -> Result<Value, String> {
    let keys = |map: &Value| Vec::from_iter(map.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
    let other = |map: &Value, known: [&str; 2]| keys(map).into_iter().find(|key| !known.contains(&key.as_str()));
    let metadata = &piece["metadata"];
    if let Some(key) = other(piece, ["spec", "metadata"]).or_else(|| other(metadata, ["labels", "annotations"])) {
        return Err(format!("it may have spec, metadata.labels and metadata.annotations, but not {}", quoted(&key)));
    }
    let is_ours = |key: &String| is_reserved_label(key);
    if let Some(key) = [keys(&metadata["labels"]), keys(&metadata["annotations"])].concat().into_iter().find(is_ours) {
        return Err(format!("metadata: only the gateway or the operator may set {}", quoted(&key)));
    }
    let whole =
        json!({"apiVersion": entry.api_version, "kind": entry.kind, "metadata": metadata, "spec": piece["spec"]});
    let typed = intake::conform_stored(&whole, schema)?;
    intake::labels(&typed["metadata"]["labels"]).map_err(|refusal| refusal.detail)?;
    Ok(json!({"metadata": typed["metadata"], "spec": typed["spec"]}))
}

/// Among defaults the later wins, and the manifest over all. Among overrides the earlier wins, and all over the manifest.
pub fn apply(profiles: &[Profile], kind: Kind, schema: &Schema, manifest: &mut Manifest) -> Result<Applied, Refusal> {
    let (layout, object) = (kind.adapter().layout(), &mut manifest.object);
    let mut pieces = Vec::new();
    for profile in profiles {
        profile.fault().map_or(Ok(()), |fault| Err(profile.invalid(&fault)))?;
        for (at, entry) in profile.manifests.iter().enumerate().filter(|(_, entry)| entry.kind() == Some(kind)) {
            pieces.push((profile, check_entry(at, entry, schema).map_err(|fault| profile.invalid(&fault))?));
        }
    }
    // From the strongest piece to the weakest, so that none undoes another, and each change is one that the result has.
    let (mut changes, mut enforced) = (Vec::new(), json!({}));
    for (profile, [_, overrides]) in &mut pieces {
        give_way(overrides, &enforced, layout);
        merge(&mut enforced, overrides, Layer::Default);
        let respelt = give_way(object, &enforced, layout);
        let mut merged = merge(object, &enforced, Layer::Override);
        for (field, value) in respelt {
            merged.retain(|(other, ..)| *other != field);
            merged.push((field, value, true));
        }
        changes.extend(merged.iter().map(|(field, value, had_another)| profile.change(field, value, *had_another)));
    }
    for (profile, [defaults, _]) in pieces.iter_mut().rev() {
        give_way(defaults, object, layout);
        let merged = merge(object, defaults, Layer::Default);
        changes.extend(merged.iter().map(|(field, value, _)| profile.change(field, value, false)));
    }
    make_effective(object, layout, &changes);
    manifest.labels = intake::labels(&object["metadata"]["labels"])?;
    let mut applied = Applied { changes, memory_growth: None };
    for profile in profiles {
        let growth = limits::check(profile, &Settings { manifest: object, layout })?;
        applied.memory_growth = applied.memory_growth.into_iter().chain(growth).reduce(f64::min);
    }
    let overridden = applied.changes.iter().filter(|change| change.overrides);
    manifest
        .warnings
        .extend(overridden.map(|it| format!("{}: the profile {} sets it to {}", it.field, it.profile, it.value)));
    Ok(applied)
}
