//! Takes the gateway's finalizer off every application. It reads live, so it needs no watch.

use anyhow::{Context, Result};
use serde_json::Value;
use sparkgate_core::{
    adapter::Kind,
    name::Name,
    object::{FINALIZER, meta, version_of},
};

use super::{Target, custom_resource::definitions, views::Definition};
use crate::kubernetes::{Connection, LIST_TIMEOUT, View};

impl Target {
    /// Passes the kind and name of each to `done`, and returns their number.
    pub async fn release_all(&self, done: impl Fn(&str, &Name)) -> Result<usize> {
        let connection = &self.connection;
        let mut released = 0;
        for resource in Kind::all().map(Kind::resource) {
            let crd = definitions(connection).get(&resource.crd_name()).await.context("cannot read the CRDs")?;
            let Some(api_version) = crd.and_then(|crd| Definition::decode(crd).ok()?.api_version) else { continue };
            for scope in connection.scopes() {
                // An object that the operator writes meanwhile is read again.
                while let found = with_finalizer(connection, &api_version, resource.plural, scope).await?
                    && !found.is_empty()
                {
                    for (metadata, finalizers) in found {
                        let (namespace, name) = (meta(&metadata, "namespace"), meta(&metadata, "name"));
                        let collection = connection.collection(&api_version, resource.plural, namespace);
                        match collection
                            .remove_finalizer(
                                name,
                                meta(&metadata, "uid"),
                                version_of(&metadata),
                                FINALIZER,
                                &finalizers,
                            )
                            .await
                        {
                            Err(error) if error.is_conflict() => continue,
                            done => done.with_context(|| format!("cannot release {namespace}/{name}"))?,
                        }
                        done(resource.kind, &Name::new(namespace, name));
                        released += 1;
                    }
                }
            }
        }
        Ok(released)
    }
}

/// The objects that have our finalizer, cut down to their metadata, and all the finalizers of each.
async fn with_finalizer(
    connection: &Connection,
    api_version: &str,
    plural: &str,
    scope: &str,
) -> Result<Vec<(Value, Vec<String>)>> {
    let mut found = Vec::new();
    let keep = |mut object: Value| {
        let finalizers: Vec<String> =
            serde_json::from_value(object["metadata"]["finalizers"].take()).unwrap_or_default();
        if finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
            found.push((serde_json::json!({"metadata": object["metadata"]}), finalizers));
        }
    };
    let listed = connection.collection(api_version, plural, scope).list(&[], LIST_TIMEOUT, keep).await;
    listed.with_context(|| format!("cannot list {plural}")).map(|_| found)
}
