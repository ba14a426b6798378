//! What differs between operators: naming, labelling and reading status. To support another kind, write
//! an [`Adapter`] and list it in [`ADAPTERS`].

mod apache_application;
mod apache_cluster;
pub mod kubeflow;
mod submission;

use std::collections::BTreeMap;

use serde_json::Value;
use sparkgate_crds::{FINALIZER, RUN_ID_LABEL, Record};

use crate::{
    intake::drop_reserved,
    name::Name,
    observed::{DRIVER_CONTAINER, Report},
};

/// A finished object also blocks a late create, so it stays at least this long.
pub const MIN_TTL_SECONDS: i64 = 60;

static ADAPTERS: &[&dyn Adapter] =
    &[&kubeflow::Kubeflow, &apache_application::ApacheApplication, &apache_cluster::ApacheCluster];

/// A kind of custom resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Type {
    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && api_version.split_once('/').is_some_and(|(group, _)| group == self.group)
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }
}

/// An object that the operator makes beside the pods: its API version, plural and name.
pub type Companion = (&'static str, &'static str, String);

pub trait Adapter: Sync {
    fn resource(&self) -> Type;

    /// The pod label whose value is the application's name.
    fn name_label(&self) -> &'static str;

    /// The maps of labels that reach pods, as JSON pointers.
    fn pod_labels(&self) -> &'static [&'static str];

    /// Readies a manifest that has passed intake, or says why it cannot run. Removes and returns its time
    /// to live in seconds, since the operator would enforce that on a driver which we still follow.
    fn prepare(&self, manifest: &mut Value) -> Result<Option<i64>, String>;

    /// The maps, as JSON pointers, and the keys in them that make every pod of the manifest carry the run's id.
    fn run_id_fields(&self) -> Vec<(&'static str, String)>;

    /// The name of the object's current driver pod, or of the first if it has no status.
    fn driver_name(&self, name: &Name, object: &Value) -> String;

    /// The objects of a predecessor that could break this manifest's submission.
    fn companions(&self, name: &Name, manifest: &Value) -> Vec<Companion>;

    /// The objects that would bring this kind's pods back, so that no drain is over while they exist.
    fn pod_controllers(&self, _: &Name) -> Vec<Companion> {
        Vec::new()
    }

    /// A merge patch that the object needs just before it is deleted.
    fn before_delete(&self) -> Option<Value> {
        None
    }

    /// Whether the operator's own finalizer holds a deleted object until any submission is over.
    fn guards_submissions(&self) -> bool {
        false
    }

    /// Whether a driver can be gone the moment it exits, and its log with it.
    fn deletes_finished_drivers(&self) -> bool {
        false
    }

    /// The value that a pod shares with the [`Report`] of the submission that made it.
    fn submission_of(&self, pod_name: &str, labels: &BTreeMap<String, String>) -> Option<String>;

    fn report(&self, name: &Name, object: &Value) -> Result<Report, serde_json::Error>;
}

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

    pub fn adapter(self) -> &'static dyn Adapter {
        ADAPTERS[self.0]
    }

    pub fn resource(self) -> Type {
        self.adapter().resource()
    }

    /// As [`Adapter::prepare`], with the checks that every kind needs.
    pub fn prepare(self, name: &Name, manifest: &mut Value, warnings: &mut Vec<String>) -> Result<Option<i64>, String> {
        if spark_conf(manifest, "spark.kubernetes.namespace").is_some_and(|other| other != name.namespace) {
            return Err(
                "spec.sparkConf: spark.kubernetes.namespace would put the pods out of the gateway's sight; remove it"
                    .into(),
            );
        }
        // A CRD can allow what the adapter cannot read, and such an object could be neither followed nor stopped.
        self.adapter().report(name, manifest).map_err(|error| format!("spec: the gateway cannot read it: {error}"))?;
        for (map, _) in self.adapter().run_id_fields() {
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

    /// The object to create for a run.
    pub fn stamp(self, mut manifest: Value, run_id: &str) -> Result<Value, String> {
        for (map, key) in self.adapter().run_id_fields().into_iter().chain([("/metadata/labels", RUN_ID_LABEL.into())])
        {
            check_maps(&manifest, map)?;
            map.split('/').skip(1).fold(&mut manifest, |object, step| &mut object[step])[key] = run_id.into();
        }
        manifest["metadata"]["finalizers"] = [FINALIZER].into();
        Ok(manifest)
    }
}

/// Checks that all there is along this JSON pointer is a map. A lax CRD allows anything.
fn check_maps(manifest: &Value, pointer: &str) -> Result<(), String> {
    let ends = pointer.match_indices('/').map(|(at, _)| at).chain([pointer.len()]);
    let is_odd = |path: &&str| manifest.pointer(path).is_some_and(|value| !value.is_object() && !value.is_null());
    match ends.map(|end| &pointer[..end]).find(is_odd) {
        Some(path) => Err(format!("{}: expected a map", dotted(path))),
        None => Ok(()),
    }
}

/// A JSON pointer as a path for people.
fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

/// The kind of a run's object, unless it has none or one of a later release.
pub fn kind_of(record: &Record) -> Option<Kind> {
    Kind::of(record.run.api_version.as_deref()?, record.run.kind.as_deref()?)
}

/// Whether the gateway relies on this label, so that a manifest may not set it.
pub fn is_reserved_label(key: &str) -> bool {
    key.starts_with("sparkgate.dev/")
        || [kubeflow::SUBMISSION_LABEL, kubeflow::PARENT_LABEL].contains(&key)
        || ADAPTERS.iter().any(|adapter| adapter.name_label() == key)
}

fn spark_conf<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["spec"]["sparkConf"][key].as_str().filter(|value| !value.is_empty())
}

/// The container that Spark makes its driver: the chosen one if the pod template has it, and else the template's first.
fn driver_container<'a>(object: &'a Value, template: &'a Value) -> &'a str {
    let chosen = spark_conf(object, "spark.kubernetes.driver.podTemplateContainerName").unwrap_or(DRIVER_CONTAINER);
    let names = || template["spec"]["containers"].as_array().into_iter().flatten().filter_map(|it| it["name"].as_str());
    names().find(|name| *name == chosen).or(names().next()).unwrap_or(chosen)
}
