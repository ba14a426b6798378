//! Fills the console with a night of jobs. The past runs are written straight into the cluster, as a gateway would have
//! left them. The live ones go through the gateway.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, core::ObjectMeta};
use sparkgate::{Client, RunOptions};
use sparkgate_crds::{Format, KeptManifest, NAME_LABEL, SparkManifest, SparkRun, Unpacked};
use sparkgate_sandbox::stand_in::PREFIX;

use super::{
    past::{PastRun, runs_of},
    plan::Plan,
};

const WRITES_AT_ONCE: usize = 8;

/// `archive` is the gateway's `--log-archive`.
pub async fn write_past(cluster: &kube::Client, archive: &Path) -> Result<usize> {
    let (plan, mut random) = (Plan::read()?, fastrand::Rng::with_seed(7));
    for name in BTreeSet::from_iter(plan.jobs.iter().map(|job| &job.namespace)) {
        let namespace =
            Namespace { metadata: ObjectMeta { name: Some(name.clone()), ..Default::default() }, ..Default::default() };
        Api::all(cluster.clone()).create(&Default::default(), &namespace).await?;
    }
    let mut runs = Vec::new();
    for job in &plan.jobs {
        runs.extend(runs_of(&plan, job, &mut random)?);
    }
    let count = runs.len();
    stream::iter(runs)
        .map(|run| write(cluster, archive, run))
        .buffer_unordered(WRITES_AT_ONCE)
        .try_collect::<()>()
        .await?;
    Ok(count)
}

async fn write(cluster: &kube::Client, archive: &Path, PastRun { run, manifest, logs }: PastRun) -> Result<()> {
    let (name, id) = (run.name.clone(), run.id.clone());
    let folder = archive.join(&name.namespace).join(&name.name).join(&id);
    std::fs::create_dir_all(&folder)?;
    (1..).zip(logs).try_for_each(|(attempt, log)| std::fs::write(folder.join(format!("{attempt}.log")), log))?;

    let labels = Some([(NAME_LABEL.into(), name.name.clone())].into());
    let metadata = |object: String| ObjectMeta { name: Some(object), labels: labels.clone(), ..Default::default() };
    let forms = Unpacked {
        changes: Vec::new(),
        sent: serde_saphyr::to_string(&manifest)?,
        prepared: serde_json::value::to_raw_value(&manifest)?,
    };
    let spec = KeptManifest { format: 1, packed: forms.pack()?.in_slot().context("the manifest is too large")?.into() };
    let kept = SparkManifest { metadata: metadata(format!("{}.{id}", name.name)), spec };
    Api::namespaced(cluster.clone(), &name.namespace).create(&Default::default(), &kept).await?;
    let object = metadata(name.spark_run_of_key(&run.key));
    let spark_runs = Api::<SparkRun>::namespaced(cluster.clone(), &name.namespace);
    Ok(spark_runs.create(&Default::default(), &run.into_object(object)).await.map(drop)?)
}

/// These jobs have no real image, so only stand-ins can run them.
pub async fn submit_live(gateway: &Client) -> Result<()> {
    let plan = Plan::read()?;
    for job in &plan.jobs {
        let Some(simulated) = &job.now else { continue };
        let (mut manifest, mut options) = (job.manifest(), RunOptions::default());
        for (name, value) in simulated {
            manifest["spec"]["driver"]["annotations"][format!("{PREFIX}{name}")] = value.as_str().into();
        }
        if job.is_suspended {
            manifest["spec"]["suspend"] = true.into();
        }
        options.job = Some(job.job.clone());
        let params = sparkgate::SubmitParams { start_timeout_seconds: Some(86_400), ..Default::default() };
        let application = gateway.application(&job.namespace, &job.name);
        application.submit_with("demo", serde_saphyr::to_string(&manifest)?, &params, &options).await?;
    }
    for schedule in &plan.schedules {
        let handle = gateway.schedule(&schedule.namespace, &schedule.name);
        handle.apply("demo", schedule.manifest().to_string(), &Default::default()).await?;
    }
    Ok(())
}
