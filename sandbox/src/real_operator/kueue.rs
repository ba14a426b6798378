//! Kueue, with its integration for Kubeflow's applications.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::{Value, json};

use super::{
    Place, existing,
    webhooks::{self, Webhooks},
};
use crate::{
    crds,
    process::{Process, free_port},
    stand_in::{KUBEFLOW_APPLICATION, Type},
};

const WORKLOAD: Type = Type("kueue.x-k8s.io/v1beta2", "Workload");
/// Kueue starts only once it has put its certificate into the conversion webhooks of these CRDs.
const CONVERTED: [&str; 5] = ["localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"];

#[derive(Clone, Debug)]
pub struct RealKueue {
    binary: PathBuf,
    /// The cluster needs these before Kueue starts.
    pub definitions: Vec<Value>,
}

impl RealKueue {
    /// `crds` is a folder with all of Kueue's CRDs.
    pub fn new(binary: &Path, crds: &Path) -> Result<Self> {
        Ok(Self { binary: existing(binary, "Kueue")?, definitions: crds::in_folder(crds)? })
    }

    /// Only one may run in a cluster.
    pub async fn start(&self, place: Place<'_>) -> Result<Process> {
        place.must_be_isolated("Kueue")?;
        let webhooks = Webhooks::new("kueue", place).await?;
        let (client, folder) = (place.access.client().await?, place.folder.join("kueue"));
        fs::create_dir_all(&folder)?;
        for plural in CONVERTED {
            webhooks.convert(&format!("{plural}.kueue.x-k8s.io")).await?;
        }
        let secrets = Api::<Secret>::namespaced(client, webhooks::NAMESPACE);
        let secret = serde_json::from_value(json!({"metadata": {"name": webhooks.name}}))?;
        secrets.create(&Default::default(), &secret).await?;
        let config = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": webhooks::NAMESPACE,
            "leaderElection": {"leaderElect": false},
            // Without this, it would want a certificate under a fixed path of the machine's.
            "internalCertManagement": {"enable": true, "webhookServiceName": webhooks.name, "webhookSecretName": webhooks.name},
            "webhook": {"port": webhooks.port, "certDir": folder},
            "health": {"healthProbeBindAddress": format!("127.0.0.1:{}", free_port()?)},
            "metrics": {"bindAddress": "0"},
            "integrations": {"frameworks": ["sparkoperator.k8s.io/sparkapplication"]},
            // The visibility server would write one under such a path.
            "featureGates": {"SparkApplicationIntegration": true, "VisibilityOnDemand": false},
        });
        fs::write(folder.join("config.json"), config.to_string())?;
        let mut command = place.command(&self.binary);
        let mut process = Process::start(command.arg("--config").arg(folder.join("config.json")), &place.log("kueue"))?;

        // Kueue fills the Secret, and waits for a kubelet to mount it.
        let is_filled = async |_: &Process| secrets.get(&webhooks.name).await.ok()?.data.filter(|it| !it.is_empty());
        let files = process.until(is_filled).await?;
        for name in ["tls.key", "tls.crt"] {
            fs::write(folder.join(name), &files.get(name).with_context(|| format!("Kueue has made no {name}"))?.0)?;
        }
        let kinds = [KUBEFLOW_APPLICATION, WORKLOAD];
        let mutating = kinds.map(|kind| webhooks.on("mutate", kind, &["CREATE"]));
        let validating = kinds.map(|kind| webhooks.on("validate", kind, &["CREATE", "UPDATE"]));
        webhooks.register(mutating.into(), validating.into(), files.get("ca.crt")).await?;
        let suspends = async |_: &Process| {
            let application = webhooks::try_application(place, json!({"kueue.x-k8s.io/queue-name": "any"})).await?;
            (application["spec"]["suspend"] == true).then_some(())
        };
        process.until(suspends).await?;
        Ok(process)
    }
}
