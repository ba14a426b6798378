//! Kubeflow's operator, with a real spark-submit. Beside a real node, 2.x has its webhook too.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{
    Place, existing,
    webhooks::{self, Webhooks},
};
use crate::{
    crds,
    process::{Process, Scratch},
    stand_in::{KUBEFLOW_APPLICATION, KUBEFLOW_SCHEDULE, Kubeflow, POD, QUICK_JVM},
};

#[derive(Clone, Debug)]
pub struct RealKubeflow {
    binary: PathBuf,
    spark_home: PathBuf,
    pub version: Kubeflow,
}

impl RealKubeflow {
    /// `spark_home` is a Spark distribution, or the `pyspark` folder of an installed Python package.
    pub fn new(binary: &Path, spark_home: &Path) -> Result<Self> {
        let binary = existing(binary, "operator")?;
        ensure!(spark_home.join("bin/spark-submit").is_file(), "{} has no bin/spark-submit", spark_home.display());
        let help = std::process::Command::new(&binary).env_clear().arg("--help").output();
        let help = help.with_context(|| format!("cannot run {}", binary.display()))?;
        let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
        let version = if help.contains("-kubeConfig") { Kubeflow::V1 } else { Kubeflow::V2 };
        ensure!(help.contains("controller"), "{} is not Kubeflow's Spark operator", binary.display());
        Ok(Self { binary, spark_home: spark_home.canonicalize()?, version })
    }

    /// Starts its controller, which listens on no port.
    pub async fn start(&self, place: Place<'_>) -> Result<Process> {
        let (access, namespace) = (place.access, place.namespace.unwrap_or_default());
        let (url, mut command) = (access.config().await?.cluster_url, place.command(&self.binary));
        let ready = match self.version {
            Kubeflow::V1 => {
                command.arg("-kubeConfig").arg(&access.kubeconfig).arg(format!("-namespace={namespace}"));
                command.args([
                    "-logtostderr",
                    "-enable-webhook=false",
                    "-enable-metrics=false",
                    "-leader-election=false",
                ]);
                "Starting the workers of the SparkApplication controller"
            }
            Kubeflow::V2 => {
                // From 2.3 it does not start without this kind.
                let connect = crds::untyped("sparkoperator.k8s.io/v1alpha1", "SparkConnect");
                crds::install(&access.client().await?, &[connect]).await?;
                command
                    .args(["controller", "start", "--leader-election=false"])
                    .arg(format!("--namespaces={namespace}"));
                command.args(["--health-probe-bind-address=0", "--metrics-bind-address=0", "--pprof-bind-address=0"]);
                "Starting workers"
            }
        };
        prepare_templates()?;
        command
            .env("KUBERNETES_SERVICE_HOST", url.host().unwrap_or_default())
            .env("KUBERNETES_SERVICE_PORT", url.port_u16().unwrap_or(443).to_string())
            .env("SPARK_HOME", &self.spark_home)
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            .env("SPARK_SUBMIT_OPTS", format!("{QUICK_JVM} -Djava.io.tmpdir={}", place.folder.display()));
        let mut process = Process::start(&mut command, &place.log("operator"))?;
        process.until_it_says(ready).await?;
        Ok(process)
    }

    /// Starts the webhook of 2.x, with its check of resource quotas, after the controller.
    pub async fn start_webhook(&self, place: Place<'_>) -> Result<Process> {
        place.must_be_isolated("Kubeflow's webhook")?;
        let webhooks = Webhooks::new("kubeflow", place).await?;
        let on =
            |step| [KUBEFLOW_APPLICATION, KUBEFLOW_SCHEDULE].map(|kind| webhooks.on(step, kind, &["CREATE", "UPDATE"]));
        let mut on_pods = webhooks.on("mutate", POD, &["CREATE"]);
        on_pods["objectSelector"] = json!({"matchLabels": {"sparkoperator.k8s.io/launched-by-spark-operator": "true"}});
        webhooks.register([&on("mutate")[..], &[on_pods]].concat(), on("validate").into(), None).await?;

        let mut command = place.command(&self.binary);
        command.args(["webhook", "start", "--enable-resource-quota-enforcement", "--health-probe-bind-address=0"]);
        let names = ["mutating-webhook-name", "validating-webhook-name", "webhook-svc-name", "webhook-secret-name"];
        command.args(names.map(|flag| format!("--{flag}={}", webhooks.name)));
        command.args(["svc", "secret"].map(|what| format!("--webhook-{what}-namespace={}", webhooks::NAMESPACE)));
        command.arg(format!("--webhook-port={}", webhooks.port));
        command.arg(format!("--namespaces={}", place.namespace.unwrap_or_default()));
        command.arg("--webhook-cert-dir").arg(place.folder.join("kubeflow"));
        let mut process = Process::start(&mut command, &place.log("webhook"))?;
        let has_defaults = async |_: &Process| {
            let application = webhooks::try_application(place, json!({})).await?;
            application["spec"]["restartPolicy"]["type"].as_str().map(drop)
        };
        process.until(has_defaults).await?;
        Ok(process)
    }
}

/// The operator leaves pod templates in this fixed folder. If it is ours, it goes when this process ends.
fn prepare_templates() -> Result<()> {
    const FOLDER: &str = "/tmp/spark";
    static OURS: OnceLock<Option<Scratch>> = OnceLock::new();
    OURS.get_or_init(|| std::fs::create_dir(FOLDER).ok().and_then(|()| Scratch::adopt(FOLDER.into()).ok()));
    let tried = tempfile::tempdir_in(FOLDER).map(drop);
    tried.with_context(|| format!("Kubeflow's operator must write to {FOLDER}, which is someone else's"))
}
