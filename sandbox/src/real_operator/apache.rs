//! Apache's operator, from a jar that `java -jar` can start.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Place, existing};
use crate::process::{Process, free_port};

#[derive(Clone, Debug)]
pub struct RealApache {
    jar: PathBuf,
    java: PathBuf,
}

impl RealApache {
    pub fn new(jar: &Path, java: &Path) -> Result<Self> {
        let java = if java.components().count() > 1 { existing(java, "Java")? } else { java.into() };
        Ok(Self { jar: existing(jar, "jar of Apache's operator")?, java })
    }

    pub async fn start(&self, place: Place<'_>) -> Result<Process> {
        place.must_be_isolated("Apache's real operator")?;
        let settings = [
            format!("watchedNamespaces={}", place.namespace.unwrap_or("*")),
            // Only a reconciliation notices its time-outs, and by default there is one every two minutes.
            "reconciler.intervalSeconds=10".into(),
            format!("health.probePort={}", free_port()?),
            format!("metrics.port={}", free_port()?),
        ];
        let mut command = place.command(&self.java);
        command.args(settings.map(|setting| format!("-Dspark.kubernetes.operator.{setting}")));
        command.arg(format!("-Djava.io.tmpdir={}", place.folder.display()));
        command.args(["-Dlog4j2.level=INFO", "-XX:TieredStopAtLevel=1", "-jar"]).arg(&self.jar);
        let mut process = Process::start(command.env("SPARK_USER", "spark"), &place.log("apache"))?;
        let started = process.until_it_says("Probe service started").await;
        started.map(|()| process).context("cannot start Apache's operator, which needs Java 21 or later")
    }
}
