//! What in a pod's spec makes the stand-in node refuse it, hold it back or stop it.

use std::time::Duration;

use kube::Client;
use serde_json::{Value, json};

use super::{
    CONFIG_MAP, Type,
    job::{Job, Mishap},
    pod_status::{Pod, items, path},
};

const CORES: u64 = 1000;

/// An Event about a pod, or about the container at `path`.
#[derive(Clone)]
pub struct Note {
    pub kind: &'static str,
    pub reason: &'static str,
    pub path: Option<String>,
    pub message: String,
}

/// The kubelet stops the pod when it has run for this long, and gives this Event as the cause.
pub struct Stop {
    pub after: Duration,
    pub cause: Note,
}

fn warning(reason: &'static str, path: Option<String>, message: String) -> Note {
    Note { kind: "Warning", reason, path, message }
}

pub fn is_too_large(pod: Pod) -> bool {
    let cores = |container: &Value| {
        let text = container["resources"]["requests"]["cpu"].as_str()?;
        text.replace('k', "000").parse::<u64>().ok()
    };
    pod.containers().filter_map(cores).sum::<u64>() > CORES
}

/// The kubelet's words for an image whose name has a capital letter or a space before its tag.
pub fn invalid_image(pod: Pod) -> Option<String> {
    let is_invalid = |image: &&str| image.chars().take_while(|it| *it != ':').any(|it| it.is_uppercase() || it == ' ');
    let image = pod.containers().filter_map(|container| container["image"].as_str()).find(is_invalid)?;
    Some(format!("Failed to apply default image tag {image:?}: invalid reference format"))
}

pub async fn missing_volume(client: &Client, namespace: &str, pod: Pod<'_>) -> kube::Result<Option<Note>> {
    for volume in items(&pod.0["spec"]["volumes"]) {
        for (kind, field, key) in [(CONFIG_MAP, "configMap", "name"), (Type("v1", "Secret"), "secret", "secretName")] {
            if let Some(name) = volume[field][key].as_str().filter(|_| volume[field]["optional"] != true)
                && kind.within(client, namespace).get_opt(name).await?.is_none()
            {
                let what = format!("{} {name:?} not found", field.to_lowercase());
                let message = format!("MountVolume.SetUp failed for volume {} : {what}", volume["name"]);
                return Ok(Some(warning("FailedMount", None, message)));
            }
        }
    }
    Ok(None)
}

fn announcement(mishap: Mishap) -> Note {
    let (reason, message) = match mishap {
        Mishap::DeadSandbox => ("SandboxChanged", "The pod's sandbox has died."),
        Mishap::Pressure => ("Evicted", "The node was low on resource: ephemeral-storage."),
        Mishap::CriticalPod => ("Preempting", "Preempted in order to admit critical pod"),
        Mishap::Refusal => ("NodeAffinity", "Predicate NodeAffinity failed"),
    };
    warning(reason, None, message.into())
}

/// The kubelet's words for a container that would run as root against the pod's own rule.
pub fn runs_as_root(pod: Pod) -> Option<&'static str> {
    let context = &pod.0["spec"]["securityContext"];
    (context["runAsNonRoot"] == true && context["runAsUser"] == 0)
        .then_some("container's runAsUser breaks non-root policy")
}

/// A probe or a hook fails if it runs `false`, and a job that `fills` overfills a folder of 1Mi.
pub fn first_stop(pod: Pod, job: &Job) -> Option<Stop> {
    let mut stops = Vec::new();
    let mut stop = |seconds: u64, cause: Note| stops.push(Stop { after: Duration::from_secs(seconds), cause });
    let fails = |check: &Value| check["exec"]["command"] == json!(["false"]);
    for container in pod.containers() {
        let path = || Some(path("containers", container));
        for (field, name) in [("livenessProbe", "Liveness"), ("startupProbe", "Startup")] {
            if fails(&container[field]) {
                let seconds = container[field]["initialDelaySeconds"].as_u64().unwrap_or(0);
                stop(seconds, warning("Unhealthy", path(), format!("{name} probe failed: ")));
            }
        }
        if fails(&container["lifecycle"]["postStart"]) {
            stop(0, warning("FailedPostStartHook", path(), "PostStartHook failed".into()));
        }
    }
    let is_small = |volume: &&Value| volume["emptyDir"]["sizeLimit"] == "1Mi" && job.fills.is_some();
    if let Some(volume) = items(&pod.0["spec"]["volumes"]).find(is_small) {
        let message = format!("Usage of EmptyDir volume {} exceeds the limit \"1Mi\". ", volume["name"]);
        stop(1, warning("Evicted", None, message));
    }
    if let Some(seconds) = pod.0["spec"]["activeDeadlineSeconds"].as_u64() {
        let message = "Pod was active on the node longer than the specified deadline".into();
        stop(seconds, Note { kind: "Normal", reason: "DeadlineExceeded", path: None, message });
    }
    if let Some(mishap) = job.befalls {
        stop(0, announcement(mishap));
    }
    if let Some(container) = pod.containers().find(|container| pod.has_new_image(container)) {
        let message = format!("Container {} definition changed, will be restarted", container["name"].as_str()?);
        stop(0, Note { kind: "Normal", reason: "Killing", path: Some(path("containers", container)), message });
    }
    stops.into_iter().min_by_key(|stop| stop.after)
}
