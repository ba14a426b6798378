//! Gives a driver more memory than its manifest says.

use serde_json::Value;
use sparkgate_text::quoted;

use super::pointers::{check_maps, dotted};
use crate::refusal::Refusal;

const HEAP: &str = "/spec/sparkConf/spark.driver.memory";
const OVERHEAD: &str = "/spec/sparkConf/spark.driver.memoryOverhead";
/// Spark's own default, which no operator changes.
const DEFAULT_HEAP: &str = "1g";

/// Where an operator has fields of its own for a driver's memory, as JSON pointers.
#[derive(Default)]
pub struct MemoryFields {
    pub heap: Option<&'static str>,
    /// The overhead, and any limit on the sum.
    pub others: &'static [&'static str],
}

/// Multiplies every setting of the driver's memory. An overhead that is not set follows the heap by itself.
pub fn multiply(manifest: &mut Value, own: &MemoryFields, factor: f64) -> Result<(), Refusal> {
    let heaps = || own.heap.into_iter().chain([HEAP]);
    if heaps().all(|field| manifest.pointer(field).is_none_or(Value::is_null)) {
        check_maps(manifest, "/spec/sparkConf")?;
        manifest["spec"]["sparkConf"]["spark.driver.memory"] = DEFAULT_HEAP.into();
    }
    for field in heaps().chain([OVERHEAD]).chain(own.others.iter().copied()) {
        let Some(value) = manifest.pointer_mut(field).filter(|value| !value.is_null()) else { continue };
        let size = value.as_str().map_or_else(|| value.to_string(), Into::into);
        let unreadable = || {
            let detail = format!("{} is {}, which is no size such as 4g or 512m", dotted(field), quoted(&size));
            Refusal::invalid("oomMemoryFactor", detail)
        };
        *value = multiplied(&size, factor).ok_or_else(unreadable)?.into();
    }
    Ok(())
}

/// In whole MiB, spelt as the size was: Spark's `4g`, or Kubernetes' `4Gi`.
fn multiplied(size: &str, factor: f64) -> Option<String> {
    let unit = if size.trim().ends_with(['i', 'I']) { "Mi" } else { "m" };
    Some(format!("{}{unit}", (mebibytes(size)? * factor).round() as u32))
}

/// Reads a size as Spark spells it, where a bare number is MiB. It also takes Kubernetes' `4Gi`.
pub fn mebibytes(size: &str) -> Option<f64> {
    let size = size.trim().to_lowercase();
    let (number, unit) = size.split_at(size.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(size.len()));
    let power = match unit.strip_suffix(['b', 'i']).filter(|rest| !rest.is_empty()).unwrap_or(unit) {
        "b" => -2,
        "k" => -1,
        "" | "m" => 0,
        "g" => 1,
        "t" => 2,
        "p" => 3,
        _ => return None,
    };
    Some(number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * 1024f64.powi(power))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::adapter::Kind;

    fn grown(api_version: &str, spec: Value) -> Result<Value, Refusal> {
        let mut manifest = json!({"spec": spec});
        Kind::of(api_version, "SparkApplication").unwrap().multiply_driver_memory(&mut manifest, 1.5)?;
        Ok(manifest["spec"].take())
    }

    #[test]
    fn every_setting_of_the_drivers_memory_grows_and_the_executors_stays() {
        let driver = |[memory, overhead, limit]: [&str; 3]| json!({"driver": {"memory": memory, "memoryOverhead": overhead, "memoryLimit": limit}, "executor": {"memory": "2g"}});
        let after = grown("sparkoperator.k8s.io/v1beta2", driver(["2G", "512", "4Gi"]));
        assert_eq!(after, Ok(driver(["3072m", "768m", "6144Mi"])));
        let conf = |heap, overhead| json!({"sparkConf": {"spark.driver.memory": heap, "spark.driver.memoryOverhead": overhead}});
        assert_eq!(grown("spark.apache.org/v1", conf("1gb", "1048576k")), Ok(conf("1536m", "1536m")));
    }

    #[test]
    fn a_manifest_that_sets_none_starts_from_sparks_default() {
        for api_version in ["sparkoperator.k8s.io/v1beta2", "spark.apache.org/v1"] {
            assert_eq!(grown(api_version, json!({})), Ok(json!({"sparkConf": {"spark.driver.memory": "1536m"}})));
        }
    }

    #[test]
    fn a_size_that_cannot_be_read_is_refused() {
        for size in ["lots", "", "-1g", "4 gigs", "g"] {
            let refusal = grown("sparkoperator.k8s.io/v1beta2", json!({"driver": {"memory": size}})).unwrap_err();
            assert!(refusal.detail.starts_with("spec.driver.memory is"), "{size}");
        }
    }
}
