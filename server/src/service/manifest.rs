//! Takes a request's body through intake, with the schema that the cluster has, and through a dry run.

use std::sync::Arc;

use sparkgate_proto::{ErrorReason, Problem};

use super::{Service, from_cluster, unavailable};
use crate::{
    access::{Caller, Need},
    adapter::Kind,
    cluster::{Optional, View, api::Collection},
    intake::{self, Document, Manifest, Schema},
    name::{Name, is_dns_subdomain},
    text::{brief, quoted},
};

/// A manifest is stored as a JSON string, in an object that etcd limits to 1.5 MiB.
const MAX_STORED_BYTES: usize = 900 * 1024;

/// A manifest that is ready to run.
pub(super) struct Prepared {
    pub kind: Kind,
    pub api_version: String,
    pub manifest: Manifest,
    pub text: String,
    pub hash: String,
    pub driver_name: String,
    pub ttl_seconds: Option<i64>,
}

impl Service {
    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        name: &Name,
        body: &[u8],
        strict: bool,
    ) -> Result<Prepared, Problem> {
        let document = Document::read(body)?;
        if crate::schedule::RESOURCE.is(&document.api_version, &document.kind) {
            return Err(intake::invalid(
                "a ScheduledSparkApplication goes to ApplySchedule: PUT /v1/namespaces/{namespace}/schedules/{name}",
            ));
        }
        let kind = Kind::of(&document.api_version, &document.kind).ok_or_else(|| {
            let known = Kind::all().map(Kind::resource).map(|known| format!("{} of {}", known.kind, known.group));
            let (kind, api_version) = (quoted(&document.kind), quoted(&document.api_version));
            intake::invalid(format!(
                "the kind is {kind} of {api_version}; expected {}",
                known.collect::<Vec<_>>().join(", or ")
            ))
        })?;
        caller.require(&[Need::new("create", kind.resource(), name)]).await?;
        let schema = schema(self.cluster.applications(kind), &document).await?;
        let mut manifest = document.conform(&schema, name, strict)?;
        let ttl_seconds = kind.prepare(name, &mut manifest.object).map_err(intake::invalid)?;
        let driver_name = kind.adapter().driver_name(name, &manifest.object);
        if !is_dns_subdomain(&driver_name) {
            return Err(intake::invalid(format!("the driver's pod name {} is not a valid name", quoted(&driver_name))));
        }
        let (text, hash) = (stored_form(&manifest)?, intake::hash(&manifest.object, &schema, ttl_seconds));
        Ok(Prepared { kind, api_version: document.api_version, manifest, text, hash, driver_name, ttl_seconds })
    }

    /// Asks the cluster whether it would accept the manifest.
    pub(super) async fn dry_run(&self, name: &Name, prepared: &Prepared) -> Result<(), Problem> {
        let Prepared { kind, api_version, manifest, .. } = prepared;
        let collection = self.cluster.connection.collection(api_version, kind.resource().plural, &name.namespace);
        try_out(&collection, name, &kind.stamp(manifest.object.clone(), "dry-run")).await
    }
}

pub(super) async fn try_out(collection: &Collection, name: &Name, object: &serde_json::Value) -> Result<(), Problem> {
    match collection.dry_run(object).await {
        // Quota is checked last, and a predecessor frees what its successor needs.
        Err(error) if error.is_full_quota() => match collection.get(&name.name).await.map_err(unavailable)? {
            Some(_) => Ok(()),
            None => Err(ErrorReason::Rejected.because(brief(&error.to_string()))),
        },
        outcome => outcome.map_err(|error| from_cluster(name, error)),
    }
}

pub(super) async fn schema<T: View>(resource: &Optional<T>, document: &Document) -> Result<Arc<Schema>, Problem> {
    let crd = resource.resource.crd_name();
    let definition = resource.definition(&document.api_version).await.map_err(unavailable)?;
    let definition = definition.filter(|definition| definition.api_version.is_some()).ok_or_else(|| {
        ErrorReason::OperatorNotInstalled.because(format!("the cluster has no CRD {crd}; install its operator first"))
    })?;
    definition.schemas.get(&document.api_version).cloned().ok_or_else(|| {
        let served = definition.schemas.keys().map(String::as_str).collect::<Vec<_>>().join(" and ");
        intake::invalid(format!("apiVersion: the cluster serves {served}, not {}", quoted(&document.api_version)))
    })
}

pub(super) fn stored_form(manifest: &Manifest) -> Result<String, Problem> {
    let text = manifest.object.to_string();
    if text.len() + text.matches(['"', '\\']).count() > MAX_STORED_BYTES {
        return Err(ErrorReason::TooLarge.because("as escaped JSON, the manifest exceeds the limit of 900 KiB"));
    }
    Ok(text)
}
