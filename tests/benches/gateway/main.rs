//! The gateway beside its baseline, a direct create, on one real API server. `docs/reference/performance.md` has the figures.

mod beside;
mod calls;
mod crowd;
mod life;
mod load;
mod real;
mod rig;
mod scale;
#[path = "../../tests/node/jobs.rs"]
#[allow(dead_code, reason = "the real node's tests use the rest")]
mod spark_jobs;
mod target;
mod times;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Parser)]
pub struct Args {
    /// What to measure [default: everything but beside and real]
    parts: Vec<Part>,
    /// For the part beside: another build of sparkgate-server; can be repeated.
    #[arg(long, value_name = "LABEL=PROGRAM", value_parser = labelled)]
    server: Vec<(String, String)>,
    /// For the part beside: a slackhq/spark-gateway; can be repeated.
    #[arg(long, value_name = "LABEL=URL", value_parser = labelled, requires = "kubeconfig_out")]
    peer: Vec<(String, String)>,
    /// Write the cluster's kubeconfig here, and wait for the peers to come up on it.
    #[arg(long, value_name = "FILE")]
    kubeconfig_out: Option<PathBuf>,
    /// Divide every count by this, for a quick look.
    #[arg(long, default_value_t = 1)]
    shrink: usize,
    /// cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn labelled(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(label, value)| (label.into(), value.into())).ok_or("it has no =")
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Calls,
    Life,
    Scale,
    Load,
    Crowd,
    /// This build, taking turns with those of --server and --peer. Each gets the namespace that its label names.
    Beside,
    /// It needs the real node, Spark, and Kubeflow's operator in SPARKGATE_TEST_OPERATOR.
    Real,
}

#[tokio::main]
async fn main() {
    let args = Args::parse();
    assert!(
        sparkgate_sandbox::crds::upstream().is_some(),
        "set SPARKGATE_UPSTREAM: the baseline needs Kubeflow's real CRD"
    );
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    if wants(Part::Calls) {
        calls::measure(args.shrink).await;
    }
    if wants(Part::Life) {
        life::measure().await;
    }
    if wants(Part::Scale) {
        scale::measure(args.shrink).await;
    }
    if wants(Part::Load) {
        load::measure(args.shrink).await;
    }
    if wants(Part::Crowd) {
        crowd::measure(args.shrink).await;
    }
    if args.parts.contains(&Part::Beside) {
        beside::measure(&args).await;
    }
    if args.parts.contains(&Part::Real) {
        real::measure(args.shrink).await;
    }
}
