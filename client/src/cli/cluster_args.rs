//! The grammar of `sparkgate cluster`, and of the options that choose one.

use std::time::Duration;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// List the clusters, each with its state and its runs.
    List,
    /// Make a cluster take no new run. Those that it has go on.
    Cordon {
        name: String,
        /// The runs that wait for the cluster show this.
        #[arg(long)]
        reason: Option<String>,
    },
    /// Let a cluster take runs again.
    Uncordon { name: String },
    /// Cordon a cluster, and wait until it is empty. Its finished applications are removed.
    Drain(DrainArgs),
}

#[derive(Args)]
pub struct DrainArgs {
    pub name: String,
    /// The runs that wait for the cluster show this.
    #[arg(long)]
    pub reason: Option<String>,
    /// Replace the jobs that never end, onto other clusters.
    #[arg(long = "move")]
    pub moves: bool,
    /// With --move, also replace the runs whose labels match, as for kubectl.
    #[arg(short = 'l', long, requires = "moves")]
    pub selector: Option<String>,
    /// Give up after this long, and exit with 1. The cordon stays.
    #[arg(long, value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct ChoiceArgs {
    /// The cluster to run in: a SparkTarget's name, or home.
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The labels that the cluster must have, as for kubectl -l.
    #[arg(long, value_name = "SELECTOR", conflicts_with = "cluster")]
    pub cluster_selector: Option<String>,
}
