//! The command line's grammar.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{
    Args, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use sparkgate_proto::{IfUnchanged, Rollout, State};

use super::{
    cluster_args::{ChoiceArgs, ClusterCommand},
    history_args::HistoryArgs,
    names::Target,
};

pub const DEFAULT_SERVER: &str = "http://127.0.0.1:8080";

const EXIT_CODES: &str = "\
Exit codes: 0 done or succeeded, 1 failed, 2 bad usage or refused, 3 failed and retryable,
4 cancelled or replaced, 5 outcome unknown.";

/// Submit, replace, cancel and watch Spark jobs through a sparkgate server.
#[derive(Parser)]
#[command(name = "sparkgate", version, after_help = EXIT_CODES)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The gateway's URL.
    #[arg(long, global = true, env = "SPARKGATE_SERVER", default_value = DEFAULT_SERVER, value_name = "URL")]
    pub server: String,
    /// The bearer token.
    #[arg(long, global = true, env = "SPARKGATE_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Read the token from this file for each request, in place of --token.
    #[arg(long, global = true, env = "SPARKGATE_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<OsString>,
    /// Trust these certificates, in PEM, in place of the system's.
    #[arg(long, global = true, env = "SPARKGATE_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<OsString>,
    /// The namespace [default: the manifest's, else "default"; for a list, all]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    #[arg(short, long, global = true, default_value = "table")]
    pub output: Format,
    /// How long to keep trying when the gateway gives no answer.
    #[arg(long, global = true, default_value = "30s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub retry_for: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Yaml,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a run, or attach to the key's; show its status and log, and exit with its verdict.
    #[command(after_help = EXIT_CODES)]
    Run(RunArgs),
    /// Start a run, unless the name has a live one.
    Submit(Launch),
    /// Start a run in place of whatever holds the name.
    Replace {
        /// Refuse unless this is the latest run.
        #[arg(long, value_name = "ID")]
        expected_run_id: Option<String>,
        /// With `keep`, a live run that has the same manifest goes on.
        #[arg(long, default_value = "rerun", value_parser = PossibleValuesParser::new(["rerun", "keep"]).try_map(word::<IfUnchanged>))]
        if_unchanged: IfUnchanged,
        #[command(flatten)]
        launch: Launch,
    },
    /// Stop one run, named by --run-id or --key; or with -l, all live runs whose labels match.
    Cancel(CancelArgs),
    /// Start a new run with the manifest and options of an earlier one; the latest by default.
    Rerun(RerunArgs),
    /// Send one heartbeat for a run.
    Heartbeat(Which),
    /// Show one run; the latest by default.
    Get {
        #[command(flatten)]
        which: Which,
        /// Print its manifest as it was sent; with -o json or yaml, also as it was created.
        #[arg(long)]
        manifest: bool,
    },
    /// List the latest run of each name, or all runs of one name.
    List {
        /// List the runs of this name, newest first.
        #[arg(conflicts_with_all = ["state", "selector"])]
        name: Option<Target>,
        /// Only runs in this state.
        #[arg(long)]
        state: Option<State>,
        /// Only runs whose labels match, as for kubectl.
        #[arg(short = 'l', long)]
        selector: Option<String>,
        /// All namespaces, as without -n.
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        /// Then go on, with a line for each change.
        #[arg(short, long)]
        watch: bool,
    },
    /// List runs, newest first, also those that a later one has followed.
    History(HistoryArgs),
    /// List jobs, each with its verdicts, and the median and 95th percentile of its wait and duration.
    Jobs(HistoryArgs),
    /// Print the address of a run's Spark UI, or once it has ended of its history server page.
    Ui(Which),
    /// Follow one run, and exit with its verdict.
    Watch(Which),
    /// Print the log of a run's driver.
    Logs {
        #[command(flatten)]
        which: Which,
        /// Wait for the driver, and go on until the run ends.
        #[arg(short, long)]
        follow: bool,
        /// Begin this many lines before the end.
        #[arg(long, value_name = "LINES")]
        tail: Option<u32>,
        /// The log of this executor instead, such as 1.
        #[arg(long, value_name = "ID")]
        executor: Option<String>,
        /// Only this attempt's log, from 1.
        #[arg(long, value_name = "NUMBER")]
        attempt: Option<i32>,
    },
    /// Apply, show, list or delete schedules.
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// List, pause or resume queues.
    #[command(subcommand)]
    Queue(QueueCommand),
    /// List, cordon or drain clusters.
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Print a shell's completions, as in: source <(sparkgate completion bash)
    Completion { shell: clap_complete::Shell },
}

/// A value of one of the contract's enums.
pub fn word<T: serde::de::DeserializeOwned>(text: String) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.into())
}

#[derive(Subcommand)]
pub enum QueueCommand {
    /// List queues, each with its runs and its caps.
    List,
    /// Make a queue admit no new run. Those that it has admitted go on.
    Pause { name: Target },
    /// Let a queue admit runs again.
    Resume { name: Target },
}

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Create or change a schedule, and roll its template out.
    Apply {
        #[command(flatten)]
        source: Source,
        /// Which outdated live children to drain: the failing, retrying or Always ones; all; or none.
        #[arg(long, default_value = "auto", value_parser = PossibleValuesParser::new(["auto", "now", "next"]).try_map(word::<Rollout>))]
        rollout: Rollout,
        /// Check the manifest against the cluster, and change nothing.
        #[arg(long)]
        dry_run: bool,
        /// A SparkProfile to apply to the template, beside the default ones.
        #[arg(long, value_name = "NAME")]
        profile: Option<String>,
        #[command(flatten)]
        choice: ChoiceArgs,
    },
    /// Show a schedule, its children, and what blocks it.
    Get { name: Target },
    /// List schedules.
    List {
        /// Only schedules whose labels match, as for kubectl.
        #[arg(short = 'l', long)]
        selector: Option<String>,
    },
    /// Drain a schedule's children, and delete it.
    Delete {
        name: Target,
        /// The idempotency key [default: a random one]
        #[arg(long)]
        key: Option<String>,
    },
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub source: Source,
    /// How long the run may take to start.
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    pub start_timeout: Option<i64>,
    /// Replace whatever holds the name, where Submit would be refused.
    #[arg(long)]
    pub replace: bool,
    /// If the key's run has failed, start another. Any other run is attached to.
    #[arg(long, requires = "key")]
    pub rerun_failed: bool,
    /// At SIGTERM or Ctrl-C, leave the run going. It is cancelled by default.
    #[arg(long)]
    pub detach: bool,
    /// Write the finished run to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    pub result_file: Option<PathBuf>,
    /// Do not print the driver's log.
    #[arg(long)]
    pub no_logs: bool,
    #[command(flatten)]
    pub options: OptionArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Recovery")]
pub struct OptionArgs {
    /// Try again this many times after a failure that the infrastructure caused, up to 20.
    #[arg(long, value_name = "TIMES")]
    pub retries: Option<i64>,
    /// The pause before the first retry, which then doubles [default: 10s]
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    pub retry_delay: Option<i64>,
    /// Retry an OOM-killed driver too, with its memory multiplied by this, from 1.1 to 4.
    #[arg(long, value_name = "FACTOR", requires = "retries")]
    pub oom_memory_factor: Option<f64>,
    /// Fail the run this long after its first driver has started.
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    pub timeout: Option<i64>,
    /// Cancel the run once no heartbeat has come for this long. `run` and --watch send them.
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    pub heartbeat: Option<i64>,
    /// What this is a run of, across changing names [default: the name]
    #[arg(long)]
    pub job: Option<String>,
    /// A SparkProfile to apply, beside the default ones.
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// The SparkQueue to wait in.
    #[arg(long, value_name = "NAME")]
    pub queue: Option<String>,
    /// In the queue, the higher goes first [default: 0]
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub priority: Option<i64>,
    #[command(flatten, next_help_heading = "Cluster")]
    pub choice: ChoiceArgs,
}

#[derive(Args)]
pub struct RerunArgs {
    #[command(flatten)]
    pub which: Which,
    /// The new run's idempotency key [default: a random one]
    #[arg(long, value_name = "KEY")]
    pub new_key: Option<String>,
    /// Replace whatever holds the name.
    #[arg(long)]
    pub replace: bool,
    /// Cancel the new run once no heartbeat has come for this long. The earlier run's is not taken over.
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    pub heartbeat: Option<i64>,
    /// Follow the run, and exit with its verdict.
    #[arg(short, long)]
    pub watch: bool,
}

fn seconds(text: &str) -> Result<i64, humantime::DurationError> {
    humantime::parse_duration(text).map(|duration| duration.as_secs_f64().ceil() as i64)
}

#[derive(Args)]
pub struct Source {
    /// The name, or NAMESPACE/NAME [default: the manifest's]
    pub name: Option<Target>,
    /// The manifest, as YAML or JSON; - for standard input.
    #[arg(short, long)]
    pub file: PathBuf,
    /// The idempotency key: the same key never starts a second run [default: a random one]
    #[arg(long)]
    pub key: Option<String>,
    /// Refuse unknown fields and duplicate keys in the manifest.
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub struct Launch {
    #[command(flatten)]
    pub source: Source,
    /// How long the run may take to start.
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    pub start_timeout: Option<i64>,
    /// Check the manifest against the cluster, and start nothing.
    #[arg(long)]
    pub dry_run: bool,
    /// Follow the run, and exit with its verdict.
    #[arg(short, long, conflicts_with = "dry_run")]
    pub watch: bool,
    #[command(flatten)]
    pub options: OptionArgs,
}

#[derive(Args)]
pub struct CancelArgs {
    #[command(flatten)]
    pub which: Option<Which>,
    /// All live runs whose labels match, as for kubectl. It lists them, and asks first.
    #[arg(short = 'l', long, conflicts_with_all = ["name", "run_id", "key", "must_stop"])]
    pub selector: Option<String>,
    /// With -l, do not ask.
    #[arg(short, long, conflicts_with = "name")]
    pub yes: bool,
    /// Becomes the run's message.
    #[arg(long)]
    pub message: Option<String>,
    /// Delete the run's pods without grace, for a lost node.
    #[arg(long)]
    pub force: bool,
    /// End the run unseen and free its name, for a cluster that cannot be reached. Its job may go on there meanwhile.
    #[arg(long, conflicts_with = "selector")]
    pub abandon: bool,
    /// Exit with 2 if no run has the key, or if the run has ended in another way.
    #[arg(long)]
    pub must_stop: bool,
}

#[derive(Args)]
pub struct Which {
    /// The application's name, or NAMESPACE/NAME.
    pub name: Target,
    /// The run with this id.
    #[arg(long, value_name = "ID", conflicts_with = "key")]
    pub run_id: Option<String>,
    /// The run with this idempotency key, or the newest that `run --rerun-failed` has made of it.
    #[arg(long)]
    pub key: Option<String>,
}
