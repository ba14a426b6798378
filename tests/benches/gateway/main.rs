//! The gateway beside its baseline, a direct create, on one real API server. `docs/reference/performance.md` has the figures.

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
    /// What to measure [default: everything but real]
    parts: Vec<Part>,
    /// A slackhq/spark-gateway to measure too, as LABEL=URL; can be repeated.
    #[arg(long, requires = "kubeconfig_out")]
    peer: Vec<String>,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Calls,
    Life,
    Scale,
    Load,
    Crowd,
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
        calls::measure(&args).await;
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
    if args.parts.contains(&Part::Real) {
        real::measure(args.shrink).await;
    }
}
