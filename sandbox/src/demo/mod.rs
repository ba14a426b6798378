//! The main job, shown: submit, replace while it runs, and follow both runs to their verdicts.

pub mod night;
mod past;
mod plan;

use std::pin::pin;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use sparkgate::{Application, Client, RunResult, State, cli::status_line};

pub const MANIFEST: &str = include_str!("../../../examples/spark-pi.yaml");

pub async fn run(url: &str) -> Result<()> {
    let job = Client::new(url)?.application("default", "spark-pi");
    let id = |result: RunResult| result.run.map(|run| run.run_id).context("the gateway made no run");
    println!("\nSubmitting examples/spark-pi.yaml.");
    let first = id(job.submit("demo-1", MANIFEST, &Default::default()).await?)?;
    show(&job, "first ", &first, Some(State::Running)).await?;
    println!("\nReplacing it while it runs. The second run waits until the first one's pods are gone.");
    let second = id(job.replace("demo-2", MANIFEST, &Default::default()).await?)?;
    let verdicts = tokio::try_join!(show(&job, "first ", &first, None), show(&job, "second", &second, None))?;
    ensure!(verdicts == (State::Replaced, State::Succeeded), "the runs ended {} and {}", verdicts.0, verdicts.1);
    Ok(())
}

/// Prints a run's changes up to its verdict, or up to the given state.
async fn show(job: &Application, label: &str, run_id: &str, until: Option<State>) -> Result<State> {
    let (mut changes, mut last) = (pin!(job.watch(Some(run_id))), (State::Pending, None));
    while let Some(run) = changes.try_next().await? {
        if std::mem::replace(&mut last, (run.state, run.message.clone())) != last {
            println!("  {label}  {}", status_line(&run));
        }
        if Some(run.state) == until {
            break;
        }
    }
    Ok(last.0)
}
