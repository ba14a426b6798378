//! What is known of a run beyond its record. An earlier release can ignore all of it, so it goes in annotations.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use sparkgate_core::{
    cause::{Cause, Source},
    run::{KeptManifest, Run},
};

/// Each annotation is a JSON map by the run's id.
const SPELT_HASHES: &str = "sparkgate.dev/spelt-hashes";
const NOTES: &str = "sparkgate.dev/notes";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Notes {
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proxy_user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<NotedCause>,
    /// As in a SparkManifest, until there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    manifest_too_large: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct NotedCause {
    /// The pod's UID. An earlier release may have recorded another driver since.
    driver: String,
    summary: String,
    #[serde(with = "NotedSource")]
    source: Source,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Source", rename_all = "camelCase")]
enum NotedSource {
    Annotation,
    TerminationMessage,
    Log,
}

/// Moves what the annotations say into the runs.
pub fn take(metadata: &mut ObjectMeta, runs: &mut [Run]) {
    let (mut hashes, mut all_notes) = (take_map(metadata, SPELT_HASHES), take_map::<Notes>(metadata, NOTES));
    for run in runs {
        run.request.iter_mut().for_each(|request| request.spelt_hash = hashes.remove(&run.id));
        let Notes { job, rerun_of, profile, proxy_user, cause, manifest, manifest_too_large } =
            all_notes.remove(&run.id).unwrap_or_default();
        (run.job, run.rerun_of, run.profile, run.proxy_user) = (job, rerun_of, profile, proxy_user);
        let elsewhere = if manifest_too_large { KeptManifest::TooLarge } else { KeptManifest::Apart };
        run.kept_manifest = manifest.map_or(elsewhere, KeptManifest::InSlot);
        if let Some(last) = &mut run.attempt.last_driver {
            let cause = cause.filter(|cause| cause.driver == last.uid);
            last.cause = cause.map(|NotedCause { summary, source, .. }| Cause { summary, source });
        }
    }
}

pub fn put(metadata: &mut ObjectMeta, runs: &[Run]) {
    put_map(metadata, SPELT_HASHES, runs, |run| run.request.as_ref()?.spelt_hash.clone());
    put_map(metadata, NOTES, runs, |run| {
        let cause = run.attempt.last_driver.as_ref().and_then(|last| {
            let Cause { summary, source } = last.cause.clone()?;
            Some(NotedCause { driver: last.uid.clone(), summary, source })
        });
        let notes = Notes {
            job: run.job.clone(),
            rerun_of: run.rerun_of.clone(),
            profile: run.profile.clone(),
            proxy_user: run.proxy_user.clone(),
            cause,
            manifest: run.kept_manifest.in_slot().map(Into::into),
            manifest_too_large: run.kept_manifest == KeptManifest::TooLarge,
        };
        (notes != Notes::default()).then_some(notes)
    });
}

fn take_map<T: DeserializeOwned>(metadata: &mut ObjectMeta, key: &str) -> BTreeMap<String, T> {
    let text = metadata.annotations.as_mut().and_then(|all| all.remove(key));
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

fn put_map<T: Serialize>(metadata: &mut ObjectMeta, key: &str, runs: &[Run], value: impl Fn(&Run) -> Option<T>) {
    let map = BTreeMap::from_iter(runs.iter().filter_map(|run| Some((&run.id, value(run)?))));
    if !map.is_empty() {
        metadata.annotations.get_or_insert_default().insert(key.into(), json!(map).to_string());
    }
}
