//! Points the API server at an operator's admission webhooks, which listen in the node's network.

use anyhow::Result;
use k8s_openapi::ByteString;
use kube::{
    Api, Client,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::Place;
use crate::{
    process::free_port,
    stand_in::{SERVICE, Type},
};

/// Where the webhooks' services and secrets are.
pub const NAMESPACE: &str = "kube-system";

pub struct Webhooks {
    /// That of the service, and of both configurations.
    pub name: String,
    pub port: u16,
    namespace: Option<String>,
    client: Client,
}

impl Webhooks {
    pub async fn new(operator: &str, place: Place<'_>) -> Result<Self> {
        let name = format!("{operator}-{}", place.namespace.unwrap_or("all"));
        let (port, namespace) = (free_port()?, place.namespace.map(Into::into));
        Ok(Self { name, port, namespace, client: place.access.client().await? })
    }

    fn at(&self, path: &str) -> Value {
        json!({"service": {"namespace": NAMESPACE, "name": self.name, "port": self.port, "path": path}})
    }

    /// Has the operator convert between this CRD's versions. It is to fill in its own certificate.
    pub async fn convert(&self, crd: &str) -> Result<()> {
        let crds = Type("apiextensions.k8s.io/v1", "CustomResourceDefinition").resource();
        let webhook = json!({"clientConfig": self.at("/convert"), "conversionReviewVersions": ["v1"]});
        let patch = Patch::Merge(json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}));
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &crds);
        Ok(api.patch(crd, &PatchParams::default(), &patch).await.map(drop)?)
    }

    /// A webhook for a kind, at the path that controller-runtime gives it. `step` is `mutate` or `validate`.
    pub fn on(&self, step: &str, kind: Type, operations: &[&str]) -> Value {
        let it = kind.resource();
        let path = format!("/{step}-{}-{}-{}", it.group.replace('.', "-"), it.version, it.kind.to_lowercase());
        let served = self.namespace.as_ref().map(|name| json!({"matchLabels": {"kubernetes.io/metadata.name": name}}));
        json!({
            "name": format!("{}.{step}.sandbox", it.plural),
            "clientConfig": self.at(&path),
            "rules": [{"apiGroups": [it.group], "apiVersions": [it.version], "resources": [it.plural], "operations": operations}],
            "namespaceSelector": served,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        })
    }

    /// Without a certificate, the operator is to fill in its own.
    pub async fn register(
        &self,
        mutating: Vec<Value>,
        validating: Vec<Value>,
        certificate: Option<&ByteString>,
    ) -> Result<()> {
        let service = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
        self.apply(SERVICE.within(&self.client, NAMESPACE), SERVICE, service).await?;
        for (kind, mut webhooks) in
            [("MutatingWebhookConfiguration", mutating), ("ValidatingWebhookConfiguration", validating)]
        {
            for webhook in &mut webhooks {
                webhook["clientConfig"]["caBundle"] = json!(certificate);
            }
            let kind = Type("admissionregistration.k8s.io/v1", kind);
            let api = Api::all_with(self.client.clone(), &kind.resource());
            self.apply(api, kind, json!({"webhooks": webhooks})).await?;
        }
        Ok(())
    }

    async fn apply(&self, api: Api<DynamicObject>, kind: Type, mut object: Value) -> Result<()> {
        (object["apiVersion"], object["kind"]) = (kind.0.into(), kind.1.into());
        object["metadata"] = json!({"name": self.name});
        Ok(api.patch(&self.name, &PatchParams::apply("sandbox").force(), &Patch::Apply(object)).await.map(drop)?)
    }
}

/// What the API server would make of a Kubeflow application with these labels, if it would take one now.
pub async fn try_application(place: Place<'_>, labels: Value) -> Option<Value> {
    let applications = crate::stand_in::KUBEFLOW_APPLICATION;
    let api = applications.within(&place.access.client().await.ok()?, place.namespace.unwrap_or("default"));
    let spec = json!({
        "type": "Scala", "mode": "cluster", "sparkVersion": "4.0.1", "image": "spark", "mainApplicationFile": "local:///none",
        "driver": {}, "executor": {"instances": 1},
    });
    let metadata = json!({"generateName": "probe-", "labels": labels});
    let application = json!({"apiVersion": applications.0, "kind": applications.1, "metadata": metadata, "spec": spec});
    let dry_run = kube::api::PostParams { dry_run: true, ..Default::default() };
    Some(api.create(&dry_run, &serde_json::from_value(application).ok()?).await.ok()?.data)
}
