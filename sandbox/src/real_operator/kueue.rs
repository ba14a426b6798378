//! Kueue, with its integration for Kubeflow's applications.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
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
        let (identity, folder) = (rcgen::generate_simple_self_signed([webhooks.host()])?, place.folder.join("kueue"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("tls.crt"), identity.cert.pem())?;
        fs::write(folder.join("tls.key"), identity.signing_key.serialize_pem())?;
        let config = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": webhooks::NAMESPACE,
            "leaderElection": {"leaderElect": false},
            "internalCertManagement": {"enable": false},
            "webhook": {"port": webhooks.port, "certDir": folder},
            "health": {"healthProbeBindAddress": format!("127.0.0.1:{}", free_port()?)},
            "metrics": {"bindAddress": "0"},
            "integrations": {"frameworks": ["sparkoperator.k8s.io/sparkapplication"]},
            // The visibility server would write a certificate under a fixed path of the machine's.
            "featureGates": {"SparkApplicationIntegration": true, "VisibilityOnDemand": false},
        });
        fs::write(folder.join("config.json"), config.to_string())?;
        let mut command = place.command(&self.binary);
        let mut process = Process::start(command.arg("--config").arg(folder.join("config.json")), &place.log("kueue"))?;

        let kinds = [KUBEFLOW_APPLICATION, WORKLOAD];
        let mutating = kinds.map(|kind| webhooks.on("mutate", kind, &["CREATE"]));
        let validating = kinds.map(|kind| webhooks.on("validate", kind, &["CREATE", "UPDATE"]));
        webhooks.register(mutating.into(), validating.into(), Some(&identity.cert.pem())).await?;
        let suspends = async |_: &Process| {
            let application = webhooks::try_application(place, json!({"kueue.x-k8s.io/queue-name": "any"})).await?;
            (application["spec"]["suspend"] == true).then_some(())
        };
        process.until(suspends).await?;
        Ok(process)
    }
}
