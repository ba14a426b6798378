//! The operators' CRDs: the published ones if the user has them, else compact ones of the sandbox's own.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    runtime::wait::{await_condition, conditions},
};
use serde_json::{Value, json};

/// Which of Kubeflow's releases to install and imitate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kubeflow {
    /// 1.x without its webhook: a collision leaves the state blank, and drivers have no owner.
    #[value(name = "1")]
    V1,
    /// 2.4 and later.
    #[value(name = "2")]
    V2,
}

/// The folder that holds the operators' published CRDs and examples, if `SPARKGATE_UPSTREAM` names one.
pub fn upstream() -> Option<PathBuf> {
    std::env::var_os("SPARKGATE_UPSTREAM").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub fn gateway() -> Result<Vec<Value>> {
    sparkgate_crds::definitions().iter().map(|crd| Ok(serde_json::to_value(crd)?)).collect()
}

pub fn kubeflow(version: Kubeflow) -> Result<Vec<Value>> {
    let release = match version {
        Kubeflow::V1 => "kubeflow-1.3.8",
        Kubeflow::V2 => "kubeflow-2.5.2",
    };
    load(release, serde_saphyr::from_str(include_str!("../crds/kubeflow.yaml"))?)
}

pub fn apache() -> Result<Vec<Value>> {
    load("apache-1.0.0", serde_saphyr::from_str(include_str!("../crds/apache.yaml"))?)
}

pub fn kueue() -> Result<Vec<Value>> {
    load("kueue", vec![untyped("kueue.x-k8s.io/v1beta2", "Workload")])
}

fn load(release: &str, compact: Vec<Value>) -> Result<Vec<Value>> {
    match upstream() {
        Some(folder) => in_folder(&folder.join(release).join("crds")).context("SPARKGATE_UPSTREAM is set"),
        None => Ok(compact),
    }
}

/// The CRDs in a folder that has one in each file.
pub fn in_folder(folder: &Path) -> Result<Vec<Value>> {
    let mut definitions = Vec::new();
    for file in folder.read_dir().with_context(|| format!("{} is unreadable", folder.display()))? {
        let path = file?.path();
        let definition = serde_saphyr::from_str(&std::fs::read_to_string(&path)?);
        definitions.push(definition.with_context(|| format!("{} is not a CRD", path.display()))?);
    }
    Ok(definitions)
}

/// A CRD that takes any object.
pub fn untyped(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema}],
        },
    })
}

/// Returns once the API server serves them all.
pub async fn install(client: &Client, definitions: &[Value]) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let install = async |definition: &Value| {
        let name = definition["metadata"]["name"].as_str().context("a CRD has no name")?;
        api.patch(name, &PatchParams::apply("sandbox").force(), &Patch::Apply(definition)).await?;
        let established = await_condition(api.clone(), name, conditions::is_crd_established());
        tokio::time::timeout(Duration::from_secs(60), established)
            .await
            .with_context(|| format!("{name} is not established"))??;
        // A new resource's watch cache starts at its first use, and refuses watches until it has.
        let (spec, text) = (&definition["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
        for version in served {
            let path =
                format!("/apis/{}/{}/{}", text(&spec["group"]), text(&version["name"]), text(&spec["names"]["plural"]));
            client.request_text(http::Request::get(format!("{path}?resourceVersion=0")).body(Vec::new())?).await?;
        }
        anyhow::Ok(())
    };
    futures::future::try_join_all(definitions.iter().map(install)).await.map(drop)
}
