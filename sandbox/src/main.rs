//! Starts the sandbox with a gateway in front of it.

mod cluster;
mod demo;
mod platform;
mod targets;

use std::{io::IsTerminal, net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use sparkgate_sandbox::{
    proxy::{FAULTS_PATH, Proxy},
    real_node, tools,
};
use sparkgate_server::{CommandLine, Server};

/// A local Kubernetes control plane with a sparkgate server in front of it. Jobs are simulated, except with --spark
/// or --node real.
#[derive(Parser)]
#[command(name = "sparkgate-sandbox", version)]
struct Args {
    mode: Mode,
    /// For `which`: the program, such as kubectl.
    #[arg(required_if_eq("mode", "which"))]
    program: Option<String>,
    /// The gateway's address.
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "IP:PORT")]
    listen: SocketAddr,
    #[command(flatten)]
    parts: cluster::Parts,
    /// How many clusters there are. Those beside home are SparkTargets, with stand-ins.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=5), value_name = "COUNT")]
    clusters: u8,
    /// Put the fault-injecting proxy between the gateway and the API server.
    #[arg(long)]
    faults: bool,
    /// Stop after serving for this long.
    #[arg(long, default_value = "1h", value_parser = humantime::parse_duration, value_name = "DURATION")]
    stop_after: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Submit a job, replace it while it runs, follow both to the end, fill the console, and keep serving.
    Demo,
    /// Just serve.
    Up,
    /// Start the cluster alone, for a gateway of your own.
    Cluster,
    /// Print the path of a pinned program, installing it if need be.
    Which,
}

fn main() -> ExitCode {
    match real_node::init::run_if_asked().and_then(|()| run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main]
async fn run() -> Result<()> {
    let filter = tracing_subscriber::EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| "error,sparkgate_server=warn,kube=off".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    tokio::select! {
        served = serve(Args::parse()) => served,
        () = sparkgate_server::interrupted()? => Ok(()),
    }
}

async fn serve(args: Args) -> Result<()> {
    if let Some(program) = &args.program {
        anyhow::ensure!(args.mode == Mode::Which, "unexpected argument {program:?}");
        println!("{}", tools::find(program).await?.display());
        return Ok(());
    }
    let kubectl = tools::find("kubectl").await.unwrap_or_else(|_| "kubectl".into());
    let only_simulates = args.parts.only_simulate();
    let cluster = args.parts.start().await?;
    let plane = cluster.plane();
    let targets = targets::start(plane, args.clusters.into()).await?;
    if args.mode == Mode::Cluster {
        println!("Its kubeconfig is {}", plane.access.kubeconfig.display());
        targets.kubeconfig.iter().for_each(|path| println!("The targets' kubeconfig is {}", path.display()));
        return linger(args.stop_after).await;
    }
    let proxy = if args.faults {
        Some(Proxy::start(&plane.access, &plane.scratch.join("proxy.kubeconfig")).await?)
    } else {
        None
    };
    let mut flags = CommandLine::try_parse_from(["sparkgate-server"])?.flags;
    flags.kubeconfig = Some(proxy.as_ref().map_or(&plane.access, |proxy| &proxy.access).kubeconfig.clone());
    (flags.listen, flags.namespaces, flags.lease_namespace) = (args.listen, Vec::new(), None);
    let archive = plane.scratch.join("logs");
    (flags.log_archive, flags.history.history_db) = (Some(archive.display().to_string()), None);
    (flags.livy, flags.targets_kubeconfig) = (true, targets.kubeconfig.clone());
    platform::create_examples(&plane.access.client().await?).await?;
    let server = Server::bind(flags).await?;
    let url = format!("http://{}", server.address()?);
    let guide = async {
        if args.mode == Mode::Demo {
            let made_up = demo::night::write_past(&plane.access.client().await?, &archive).await?;
            if only_simulates {
                demo::night::submit_live(&sparkgate::Client::new(&url)?).await?;
            }
            demo::run(&url).await?;
            println!("\nThe console also has {made_up} made-up runs of the last nights, to show what it does.");
        }
        let example = plane.scratch.join("spark-pi.yaml");
        std::fs::write(&example, demo::MANIFEST)?;
        let application = format!("{url}/v1/namespaces/default/applications/spark-pi");
        println!("\nThe console is at {url}/ui/");
        println!("The gateway is at {url}, with its API at {url}/docs. Try:\n");
        println!("  curl -H 'Idempotency-Key: try-1' --data-binary @{} {application}/replace", example.display());
        println!("  curl {application}/watch");
        println!("  curl '{application}/logs?follow=true'");
        println!("  {} --kubeconfig {} get sparkslots", kubectl.display(), plane.access.kubeconfig.display());
        println!("  curl {url}/v1/queues");
        if let Some(path) = &targets.kubeconfig {
            println!("  curl {url}/v1/clusters");
            println!(
                "  curl -H 'Idempotency-Key: try-2' --data-binary @{} '{application}/replace?cluster=east'",
                example.display()
            );
            println!("  {} --kubeconfig {} --context east get pods", kubectl.display(), path.display());
        }
        let batch = r#"{"file": "local:///opt/spark/examples/src/main/python/pi.py", "conf": {"sparkgate.profile": "standard"}}"#;
        println!("  curl --json '{batch}' {url}/livy/default/batches");
        if let Some(proxy) = &proxy {
            let rules = r#"[{"fault": {"status": 503}, "resources": ["pods"]}]"#;
            println!("  curl -X PUT -H 'Content-Type: application/json' -d '{rules}' {}{FAULTS_PATH}", proxy.url);
        }
        linger(args.stop_after).await
    };
    tokio::select! {
        served = server.run(std::future::pending()) => served,
        guided = guide => guided,
    }
}

async fn linger(limit: Duration) -> Result<()> {
    println!("\nIt stops at Ctrl-C, or after {}.", humantime::format_duration(limit));
    tokio::time::sleep(limit).await;
    Ok(())
}
