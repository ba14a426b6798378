//! `sparkgate-server release`: without it, an application that was unfinished at the uninstall could never be deleted.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use sparkgate_crds::FINALIZER;
use tokio::time::{Instant, sleep};

use crate::{
    adapter::Kind,
    cluster::{
        Connection, Definition, Lease, View,
        api::{LIST_TIMEOUT, meta, version_of},
        connect,
    },
    flags::Flags,
};

const POLL: Duration = Duration::from_millis(250);
/// Replicas that are stopping hand the Lease on, so it can be free for a moment while one still runs.
const VACANCY: Duration = Duration::from_secs(2);
/// In Lease durations.
const PATIENCE: u32 = 4;

#[tokio::main]
pub async fn release(flags: Flags) -> Result<()> {
    let connection = connect::open(&flags).await?;
    no_leader(&connection).await?;
    let mut released = 0;
    for resource in Kind::all().map(Kind::resource) {
        let crd = connection.definitions().get(&resource.crd_name()).await.context("cannot read the CRDs")?;
        let Some(api_version) = crd.and_then(|crd| Definition::decode(crd).ok()?.api_version) else { continue };
        for scope in connection.scopes() {
            // An object that the operator writes meanwhile is read again.
            while let held = held(&connection, &api_version, resource.plural, scope).await?
                && !held.is_empty()
            {
                for (metadata, finalizers) in held {
                    let (namespace, name) = (meta(&metadata, "namespace"), meta(&metadata, "name"));
                    let collection = connection.collection(&api_version, resource.plural, namespace);
                    match collection.release(name, meta(&metadata, "uid"), version_of(&metadata), &finalizers).await {
                        Err(error) if error.is_conflict() => continue,
                        done => done.with_context(|| format!("cannot release {namespace}/{name}"))?,
                    }
                    println!("released {} {namespace}/{name}", resource.kind);
                    released += 1;
                }
            }
        }
    }
    println!("Released {released} applications. Their jobs go on, and nothing follows them any more.");
    Ok(())
}

/// The objects that have our finalizer, cut down to their metadata, and all the finalizers of each.
async fn held(
    connection: &Connection,
    api_version: &str,
    plural: &str,
    scope: &str,
) -> Result<Vec<(Value, Vec<String>)>> {
    let mut held = Vec::new();
    let keep = |mut object: Value| {
        let finalizers: Vec<String> =
            serde_json::from_value(object["metadata"]["finalizers"].take()).unwrap_or_default();
        if finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
            held.push((serde_json::json!({"metadata": object["metadata"]}), finalizers));
        }
    };
    let listed = connection.collection(api_version, plural, scope).list(&[], LIST_TIMEOUT, keep).await;
    listed.with_context(|| format!("cannot list {plural}")).map(|_| held)
}

/// Waits until no replica holds the Lease. One that still acts relies on the finalizers.
async fn no_leader(connection: &Connection) -> Result<()> {
    let (began, mut last, mut since) = (Instant::now(), None, Instant::now());
    while let Some(lease) = connection.leases().get(Lease::NAME).await.context("cannot read the Lease")? {
        let duration = Duration::from_secs(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0));
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        if last.replace(version_of(&lease)) != Some(version_of(&lease)) {
            since = Instant::now();
            if !holder.is_empty() && began.elapsed() > duration * PATIENCE {
                bail!("the gateway {holder} is still running; stop every replica first");
            }
        } else if since.elapsed() > if holder.is_empty() { VACANCY } else { duration + VACANCY } {
            break;
        }
        sleep(POLL).await;
    }
    Ok(())
}
