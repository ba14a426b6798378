//! Runs a Kubeflow operator binary that the user brings, with a real spark-submit, in place of the stand-in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{control_plane::Access, crds, process::Process, stand_in::Kubeflow};

#[derive(Clone, Debug)]
pub struct RealOperator {
    binary: PathBuf,
    spark_home: PathBuf,
    pub version: Kubeflow,
}

impl RealOperator {
    /// `spark_home` is a Spark distribution, or the `pyspark` folder of an installed Python package.
    pub fn new(binary: &Path, spark_home: &Path) -> Result<Self> {
        let binary = binary.canonicalize().with_context(|| format!("found no operator at {}", binary.display()))?;
        ensure!(spark_home.join("bin/spark-submit").is_file(), "{} has no bin/spark-submit", spark_home.display());
        let help = std::process::Command::new(&binary).env_clear().arg("--help").output();
        let help = help.with_context(|| format!("cannot run {}", binary.display()))?;
        let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
        let version = if help.contains("-kubeConfig") { Kubeflow::V1 } else { Kubeflow::V2 };
        ensure!(help.contains("controller"), "{} is not Kubeflow's Spark operator", binary.display());
        Ok(Self { binary, spark_home: spark_home.canonicalize()?, version })
    }

    /// Starts it for one namespace, or all. It listens on no port.
    pub async fn start(&self, access: &Access, namespace: Option<&str>, folder: &Path) -> Result<Process> {
        let (url, namespace) = (access.config().await?.cluster_url, namespace.unwrap_or_default());
        let mut command = Process::command(&self.binary);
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
        command
            .current_dir(folder)
            .env("HOME", folder)
            .env("KUBECONFIG", &access.kubeconfig)
            .env("KUBERNETES_SERVICE_HOST", url.host().unwrap_or_default())
            .env("KUBERNETES_SERVICE_PORT", url.port_u16().unwrap_or(443).to_string())
            .env("SPARK_HOME", &self.spark_home)
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            // A JVM that lives for seconds starts sooner without the optimising compiler.
            .env("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        let log = folder.join(format!("operator-{}.log", uuid::Uuid::new_v4().simple()));
        let mut process = Process::start(&mut command, &log)?;
        process.until(async |process| process.output().contains(ready).then_some(())).await?;
        Ok(process)
    }
}
