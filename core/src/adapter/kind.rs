//! The supported kinds, and what is done to the manifests of all of them.

use serde_json::Value;
use sparkgate_text::quoted;

use super::{
    Adapter, ResourceType, apache_application, apache_cluster, kubeflow, memory,
    pointers::{check_maps, dotted},
    spark::spark_conf,
};
use crate::{
    name::Name,
    object::{FINALIZER, RETRY_LABEL, RUN_ID_LABEL},
    refusal::Refusal,
    run::Run,
};

/// A finished object also blocks a late create, so it stays at least this long.
pub const MIN_TTL_SECONDS: i64 = 60;

static ADAPTERS: &[&dyn Adapter] =
    &[&kubeflow::Kubeflow, &apache_application::ApacheApplication, &apache_cluster::ApacheCluster];

/// One of the supported kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind(usize);

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ADAPTERS.len()).map(Self)
    }

    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Self::all().find(|known| known.resource().is(api_version, kind))
    }

    /// The kind that an object, or a reference to its owner, names.
    pub fn named_in(object: &Value) -> Option<Self> {
        Self::of(object["apiVersion"].as_str()?, object["kind"].as_str()?)
    }

    pub fn adapter(self) -> &'static dyn Adapter {
        ADAPTERS[self.0]
    }

    pub fn resource(self) -> ResourceType {
        self.adapter().resource()
    }

    /// As [`Adapter::prepare`], with the checks that every kind needs.
    pub fn prepare(
        self,
        name: &Name,
        manifest: &mut Value,
        warnings: &mut Vec<String>,
    ) -> Result<Option<i64>, Refusal> {
        if spark_conf(manifest, "spark.kubernetes.namespace").is_some_and(|other| other != name.namespace) {
            return Err(Refusal::invalid_manifest(
                "spec.sparkConf: spark.kubernetes.namespace would put the pods out of the gateway's sight; remove it",
            ));
        }
        // A CRD can allow what the adapter cannot read, and such an object could be neither followed nor stopped.
        self.adapter()
            .report(name, manifest)
            .map_err(|error| Refusal::invalid_manifest(format!("spec: the gateway cannot read it: {error}")))?;
        for (map, _) in self.adapter().label_fields(RUN_ID_LABEL) {
            check_maps(manifest, map)?;
        }
        warnings.extend(self.drop_reserved_labels(manifest));
        let ttl_seconds = self.adapter().prepare(manifest)?;
        if let Some(seconds) = ttl_seconds.filter(|seconds| *seconds < MIN_TTL_SECONDS) {
            warnings.push(format!(
                "spec: the time to live is {MIN_TTL_SECONDS} s in place of {seconds} s, which is the least"
            ));
        }
        Ok(ttl_seconds)
    }

    /// Removes reserved labels from wherever they would reach a pod. Returns a warning for each map that had some.
    pub fn drop_reserved_labels(self, manifest: &mut Value) -> Vec<String> {
        let sets_one: fn(&str) -> bool = |key| {
            let prefixes = ["spark.kubernetes.driver.label.", "spark.kubernetes.executor.label."];
            prefixes.iter().any(|prefix| key.strip_prefix(prefix).is_some_and(is_reserved_label))
        };
        let maps = self.adapter().pod_labels().iter().map(|map| (*map, is_reserved_label as fn(&str) -> bool));
        let drop_from = |(map, is_reserved): (&str, _)| {
            Some(format!("{}: {}", dotted(map), drop_reserved(manifest.pointer_mut(map)?, is_reserved)?))
        };
        maps.chain([("/spec/sparkConf", sets_one)]).filter_map(drop_from).collect()
    }

    /// The object to create for a run's first attempt.
    pub fn stamp(self, mut manifest: Value, run_id: &str) -> Result<Value, Refusal> {
        self.label(&mut manifest, RUN_ID_LABEL, run_id)?;
        manifest["metadata"]["finalizers"] = [FINALIZER].into();
        Ok(manifest)
    }

    /// The object to create for the run's present attempt.
    pub fn object_for(self, run: &Run, mut manifest: Value) -> Result<Value, Refusal> {
        if run.retry_number() > 0 {
            self.label(&mut manifest, RETRY_LABEL, &run.retry_number().to_string())?;
        }
        if let Some(factor) = run.memory_factor() {
            self.multiply_driver_memory(&mut manifest, factor)?;
        }
        self.stamp(manifest, &run.id)
    }

    pub fn multiply_driver_memory(self, manifest: &mut Value, factor: f64) -> Result<(), Refusal> {
        memory::multiply(manifest, &self.adapter().driver_memory_fields(), factor)
    }

    /// Puts a label on the object, and on every pod of it.
    fn label(self, manifest: &mut Value, label: &str, value: &str) -> Result<(), Refusal> {
        for (map, key) in self.adapter().label_fields(label).into_iter().chain([("/metadata/labels", label.into())]) {
            check_maps(manifest, map)?;
            map.split('/').skip(1).fold(&mut *manifest, |object, step| &mut object[step])[key] = value.into();
        }
        Ok(())
    }
}

/// The kind of a run's object, unless it has none or one of a later release.
pub fn kind_of(run: &Run) -> Option<Kind> {
    Kind::of(run.api_version.as_deref()?, run.kind.as_deref()?)
}

/// Whether the gateway relies on this label, so that a manifest may not set it.
pub fn is_reserved_label(key: &str) -> bool {
    key.starts_with("sparkgate.dev/")
        || [kubeflow::SUBMISSION_LABEL, kubeflow::PARENT_LABEL].contains(&key)
        || ADAPTERS.iter().any(|adapter| adapter.name_label() == key)
}

/// Removes a map's reserved keys. If it had any, the answer is a warning, to be put after the map's path.
pub fn drop_reserved(map: &mut Value, is_reserved: impl Fn(&str) -> bool) -> Option<String> {
    let map = map.as_object_mut()?;
    let (first, before) = (quoted(map.keys().find(|key| is_reserved(key))?), map.len());
    map.retain(|key, _| !is_reserved(key));
    let others = before - map.len() - 1;
    let others = if others > 0 { format!(" and {others} more") } else { String::new() };
    Some(format!("dropped {first}{others}, which only the gateway or the operator may set"))
}
