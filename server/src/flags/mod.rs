//! The server's command line. Each flag is also `SPARKGATE_<FLAG>` in the environment.

mod database_url;
mod public_url;
mod url_template;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::anyhow;
use axum::http::HeaderName;
use clap::{Args, Parser, Subcommand, ValueEnum};
use ipnet::IpNet;
use sparkgate_core::name::check_namespace;

pub use self::{database_url::DatabaseUrl, public_url::PublicUrl, url_template::UrlTemplate};

/// A REST and gRPC gateway that submits Spark jobs to Kubernetes without races.
#[derive(Parser)]
#[command(name = "sparkgate-server", version)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the CRDs that the cluster needs, as YAML.
    Crds,
    /// Print the OpenAPI document.
    Openapi,
    /// Take the gateway's finalizers off all applications, for an uninstall. It waits for the last replica to stop.
    Release,
}

#[derive(Args, Clone, Debug)]
pub struct Flags {
    /// The cluster to serve [default: the pod's own, else $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, env = "SPARKGATE_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// A kubeconfig with a context for each SparkTarget. It is read again whenever it changes.
    #[arg(long, global = true, env = "SPARKGATE_TARGETS_KUBECONFIG", value_name = "FILE")]
    pub targets_kubeconfig: Option<PathBuf>,

    /// The address for both REST and gRPC. Without --auth, it must be on loopback.
    #[arg(long, env = "SPARKGATE_LISTEN", default_value = "127.0.0.1:8080", value_name = "IP:PORT")]
    pub listen: SocketAddr,

    /// Serve only this namespace; can be repeated [default: all]
    #[arg(long = "namespace", global = true, env = "SPARKGATE_NAMESPACE", value_delimiter = ',', value_parser = namespace, value_name = "NS")]
    pub namespaces: Vec<String>,

    /// Where the leader's Lease lives [default: the kubeconfig's or the pod's namespace]
    #[arg(long, global = true, env = "SPARKGATE_LEASE_NAMESPACE", value_parser = namespace, value_name = "NS")]
    pub lease_namespace: Option<String>,

    /// How long a dead leader holds up work.
    #[arg(long, env = "SPARKGATE_LEASE_DURATION", default_value = "15s", value_parser = duration(1, 3600))]
    pub lease_duration: Duration,

    /// How long a run may take to start, unless its request says otherwise.
    #[arg(long, env = "SPARKGATE_START_TIMEOUT", default_value = "15m", value_parser = duration(1, YEAR))]
    pub start_timeout: Duration,

    /// How long to wait for a driver that may still appear. Keep it above twice your slowest spark-submit.
    #[arg(long, env = "SPARKGATE_DRIVER_GRACE", default_value = "30s", value_parser = duration(0, 3600))]
    pub driver_grace: Duration,

    /// How long a finished run, and so its key, is kept.
    #[arg(long, env = "SPARKGATE_RETENTION", default_value = "72h", value_parser = duration(600, 10 * YEAR))]
    pub retention: Duration,

    /// Keep drivers' logs here: a folder, or an s3://, gs:// or az:// URL.
    #[arg(long, env = "SPARKGATE_LOG_ARCHIVE", value_name = "URL")]
    pub log_archive: Option<String>,

    /// Past this many finished runs, the oldest go early. This protects etcd.
    #[arg(long, env = "SPARKGATE_MAX_RETAINED_RUNS", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_retained_runs: u32,

    /// After SIGTERM, report unready and serve on for this long, so that load balancers can follow.
    #[arg(long, env = "SPARKGATE_SHUTDOWN_DELAY", default_value = "0s", value_parser = duration(0, 3600))]
    pub shutdown_delay: Duration,

    /// The live Spark UI, where the operator names none. It may hold {cluster}, {namespace}, {name}, {runId}, {driverPod} and {sparkApplicationId}.
    #[arg(long, env = "SPARKGATE_UI_URL", value_name = "TEMPLATE")]
    pub ui_url: Option<UrlTemplate>,

    /// The history server's page, for a finished run. It may hold the same.
    #[arg(long, env = "SPARKGATE_HISTORY_URL", value_name = "TEMPLATE")]
    pub history_url: Option<UrlTemplate>,

    /// The address at which browsers reach the gateway, with any path prefix. Runs then link to the console.
    #[arg(long, env = "SPARKGATE_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<PublicUrl>,

    /// Also serve Livy's batch API, under /livy/{namespace}.
    #[arg(long, env = "SPARKGATE_LIVY")]
    pub livy: bool,

    /// Send traces to this OTLP/HTTP receiver, such as http://collector:4318.
    #[arg(long, env = "SPARKGATE_OTLP_ENDPOINT", value_name = "URL")]
    pub otlp_endpoint: Option<url::Url>,

    /// Give the metrics of runs the label run_namespace, so that alerts can reach a team.
    #[arg(long, env = "SPARKGATE_METRICS_BY_NAMESPACE")]
    pub metrics_by_namespace: bool,

    #[arg(long, env = "SPARKGATE_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    #[command(flatten)]
    pub history: HistoryFlags,

    #[command(flatten)]
    pub auth: AuthFlags,

    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "History")]
pub struct HistoryFlags {
    /// Keep runs and their manifests here: sqlite://PATH, or postgres://USER:PASSWORD@HOST/DATABASE.
    #[arg(long, env = "SPARKGATE_HISTORY_DB", hide_env_values = true, value_parser = database_url::Parser, value_name = "URL")]
    pub history_db: Option<DatabaseUrl>,

    /// How long a finished run stays there.
    #[arg(long, env = "SPARKGATE_HISTORY_RETENTION", default_value = "90d", value_parser = duration(600, 100 * YEAR))]
    pub history_retention: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Auth {
    /// Tokens that the cluster accepts, such as a service account's.
    Kubernetes,
    /// The JWTs of --oidc-issuer.
    Oidc,
    /// The user that a proxy in --proxy-network names in a header.
    Proxy,
    /// Anyone who can connect acts with the gateway's own rights.
    None,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Security")]
pub struct AuthFlags {
    /// How callers prove who they are; can be repeated.
    #[arg(long = "auth", env = "SPARKGATE_AUTH", value_delimiter = ',', value_name = "MODE")]
    pub modes: Vec<Auth>,

    /// How long a token's check, and a decision on a right, are relied on.
    #[arg(long, env = "SPARKGATE_AUTH_CACHE", default_value = "10s", value_parser = duration(1, 600))]
    pub auth_cache: Duration,

    /// Accept only Kubernetes tokens for this audience; can be repeated [default: the API server's]
    #[arg(long = "token-audience", env = "SPARKGATE_TOKEN_AUDIENCE", value_delimiter = ',', value_name = "NAME")]
    pub token_audiences: Vec<String>,

    /// The OpenID Connect provider, exactly as its tokens name it.
    #[arg(long, env = "SPARKGATE_OIDC_ISSUER", value_name = "URL")]
    pub oidc_issuer: Option<String>,

    /// The audience that its tokens must have; can be repeated.
    #[arg(long = "oidc-audience", env = "SPARKGATE_OIDC_AUDIENCE", value_delimiter = ',', value_name = "NAME")]
    pub oidc_audiences: Vec<String>,

    /// The certificates to trust for the provider [default: the system's]
    #[arg(long, env = "SPARKGATE_OIDC_CA_FILE", value_name = "FILE")]
    pub oidc_ca_file: Option<PathBuf>,

    /// The claim that names the user.
    #[arg(long, env = "SPARKGATE_OIDC_USER_CLAIM", default_value = "sub", value_name = "CLAIM")]
    pub oidc_user_claim: String,

    /// The claim that names the user's groups.
    #[arg(long, env = "SPARKGATE_OIDC_GROUPS_CLAIM", default_value = "groups", value_name = "CLAIM")]
    pub oidc_groups_claim: String,

    /// Goes before the user's and each group's name, for RBAC.
    #[arg(long, env = "SPARKGATE_OIDC_PREFIX", default_value = "oidc:", value_name = "TEXT")]
    pub oidc_prefix: String,

    /// The console's client at the provider, which turns on its login. Its ID tokens are accepted too.
    #[arg(long, env = "SPARKGATE_OIDC_CLIENT_ID", value_name = "ID")]
    pub oidc_client_id: Option<String>,

    /// That client's secret, unless it is a public one.
    #[arg(
        long,
        env = "SPARKGATE_OIDC_CLIENT_SECRET",
        hide_env_values = true,
        requires = "oidc_client_id",
        value_name = "SECRET"
    )]
    pub oidc_client_secret: Option<String>,

    /// What the login asks for beside openid; can be repeated.
    #[arg(
        long = "oidc-scope",
        env = "SPARKGATE_OIDC_SCOPE",
        value_delimiter = ',',
        default_value = "profile,email",
        value_name = "SCOPE"
    )]
    pub oidc_scopes: Vec<String>,

    /// Where the authenticating proxy connects from, such as 10.0.4.7/32; can be repeated.
    #[arg(long = "proxy-network", env = "SPARKGATE_PROXY_NETWORK", value_delimiter = ',', value_name = "CIDR")]
    pub proxy_networks: Vec<IpNet>,

    /// The header in which it names the user.
    #[arg(long, env = "SPARKGATE_PROXY_USER_HEADER", default_value = "X-Forwarded-User", value_name = "HEADER")]
    pub proxy_user_header: HeaderName,

    /// The header in which it lists the user's groups, with commas. It must drop any that a caller sends.
    #[arg(long, env = "SPARKGATE_PROXY_GROUPS_HEADER", value_name = "HEADER")]
    pub proxy_groups_header: Option<HeaderName>,

    /// Goes before that user's and each group's name, for RBAC.
    #[arg(long, env = "SPARKGATE_PROXY_PREFIX", default_value = "proxy:", value_name = "TEXT")]
    pub proxy_prefix: String,

    /// Another site whose pages may change things through a user's browser; can be repeated.
    #[arg(long = "trusted-origin", env = "SPARKGATE_TRUSTED_ORIGIN", value_delimiter = ',', value_name = "URL")]
    pub trusted_origins: Vec<PublicUrl>,

    /// Serve TLS with this certificate chain, in PEM. It is reloaded when it changes.
    #[arg(long, env = "SPARKGATE_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// Its private key, in PEM.
    #[arg(long, env = "SPARKGATE_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Calls in flight, and as many Cancels. No user, namespace or name gets more than half.
    #[arg(long, env = "SPARKGATE_MAX_CALLS", default_value_t = 512, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_calls: u32,

    /// MiB of manifests in memory: those of calls in flight, and of runs that have no driver yet or may be retried.
    #[arg(long, env = "SPARKGATE_MAX_MANIFEST_MIB", default_value_t = 192, value_parser = clap::value_parser!(u32).range(24..))]
    pub max_manifest_mib: u32,

    /// Open watches, logs and waiting Gets, shared in the same way.
    #[arg(long, env = "SPARKGATE_MAX_STREAMS", default_value_t = 40_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_streams: u32,

    /// Open connections. Past this, only Cancels and probes are served.
    #[arg(long, env = "SPARKGATE_MAX_CONNECTIONS", default_value_t = 50_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_connections: u32,

    /// How long a connection may take to send its first request's head, and any request its body.
    #[arg(long, env = "SPARKGATE_READ_TIMEOUT", default_value = "10s", value_parser = duration(1, 3600))]
    pub read_timeout: Duration,

    /// How long a connection may go without a call. Keep it above your load balancer's own.
    #[arg(long, env = "SPARKGATE_IDLE_TIMEOUT", default_value = "2m", value_parser = duration(1, YEAR))]
    pub idle_timeout: Duration,
}

const YEAR: u64 = 365 * 24 * 3600;

fn namespace(text: &str) -> anyhow::Result<String> {
    check_namespace(text.trim()).map(|()| text.trim().into()).map_err(|refusal| anyhow!(refusal.detail))
}

fn duration(least: u64, most: u64) -> impl Fn(&str) -> anyhow::Result<Duration> + Clone {
    let (least, most) = (Duration::from_secs(least), Duration::from_secs(most));
    move |text| match humantime::parse_duration(text)? {
        short if short < least => Err(anyhow!("it must be at least {}", humantime::format_duration(least))),
        long if long > most && most.as_secs() < 3600 => Err(anyhow!("it must be at most {}m", most.as_secs() / 60)),
        long if long > most => Err(anyhow!("it must be at most {}h", most.as_secs() / 3600)),
        duration => Ok(duration),
    }
}
