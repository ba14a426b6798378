//! Lets the right layer win where two spell one setting in different ways. The operator would go by the spelling alone.

use serde_json::Value;

use super::shape::Change;
use crate::adapter::{Layout, dotted};

/// Kubeflow's operator ignores this block unless the block's own `enabled` is true.
pub const DYNAMIC: &str = "/spec/dynamicAllocation";
const IMAGE: &str = "spark.kubernetes.container.image";
/// Each takes the place of that one for its role.
const ROLE_IMAGES: [&str; 2] = ["spark.kubernetes.driver.container.image", "spark.kubernetes.executor.container.image"];

fn under(map: &str, key: &str) -> String {
    format!("{map}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub fn in_conf(key: &str) -> String {
    under("/spec/sparkConf", key)
}

fn field_of(key: &str, layout: &Layout) -> Option<String> {
    layout.settings.iter().find(|(_, same)| *same == key).map(|(field, _)| field.to_string())
}

fn keys<'a>(manifest: &'a Value, map: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    manifest.pointer(map).and_then(Value::as_object).into_iter().flat_map(|map| map.keys())
}

/// The places that say the same as one that `winner` may have, or that would take its place. Each follows that one.
fn rivals(winner: &Value, layout: &Layout) -> Vec<(String, String)> {
    let mut same = Vec::from_iter(layout.settings.iter().map(|(field, key)| (field.to_string(), in_conf(key))));
    for (map, prefix) in layout.maps {
        let of_conf = keys(winner, "/spec/sparkConf").filter_map(|key| key.strip_prefix(prefix));
        let all = keys(winner, map).map(String::as_str).chain(of_conf);
        same.extend(all.map(|key| (under(map, key), in_conf(&format!("{prefix}{key}")))));
    }
    let mut rivals =
        Vec::from_iter(same.into_iter().flat_map(|(field, conf)| [(field.clone(), conf.clone()), (conf, field)]));
    let spellings = |key: &str| field_of(key, layout).into_iter().chain([in_conf(key)]);
    for role in ROLE_IMAGES.into_iter().filter(|role| spellings(role).all(|own| winner.pointer(&own).is_none())) {
        rivals.extend(
            spellings(IMAGE).flat_map(|general| spellings(role).map(move |special| (general.clone(), special))),
        );
    }
    rivals
}

/// Takes out of `loser` what would beat a setting of `winner`. Returns the fields of `winner` for which it has done that, with
/// their values.
pub fn give_way(loser: &mut Value, winner: &Value, layout: &Layout) -> Vec<(String, Value)> {
    let beaten = rivals(winner, layout).into_iter().filter_map(|(wins, loses)| {
        let (value, (parent, key)) = (winner.pointer(&wins)?, loses.rsplit_once('/')?);
        let key = key.replace("~1", "/").replace("~0", "~");
        winner.pointer(&loses).is_none().then_some(())?;
        loser
            .pointer_mut(parent)?
            .as_object_mut()?
            .remove(&key)
            .map(|_| (dotted(&wins).replace("~1", "/"), value.clone()))
    });
    beaten.collect()
}

/// Mends the two cases in which Kubeflow's operator would ignore one layer's setting for the sake of another's.
pub fn make_effective(merged: &mut Value, layout: &Layout, changes: &[Change]) {
    let has_changed = |pointer: &str| changes.iter().any(|change| change.field.starts_with(&dotted(pointer)));
    let switch = merged.pointer(&in_conf("spark.dynamicAllocation.enabled")).and_then(Value::as_str);
    let is_on = switch.is_some_and(|text| text.trim().eq_ignore_ascii_case("true"));
    if let Some(Value::Object(block)) = merged.pointer_mut(DYNAMIC).filter(|_| is_on)
        && (has_changed(DYNAMIC) || has_changed(&in_conf("spark.dynamicAllocation.")))
    {
        block.insert("enabled".into(), true.into());
    }
    // It writes `spec.image` over a role's image in `sparkConf`, but not over the role's own field.
    let Some(general) = field_of(IMAGE, layout).filter(|general| merged.pointer(general).is_some()) else { return };
    for (key, role) in ROLE_IMAGES.into_iter().zip(["driver", "executor"]) {
        let image =
            merged.pointer(&in_conf(key)).filter(|_| has_changed(&general) || has_changed(&in_conf(key))).cloned();
        if let (Some(image), Some(Value::Object(fields))) = (image, merged["spec"].get_mut(role)) {
            fields.entry("image").or_insert(image);
        }
    }
}
