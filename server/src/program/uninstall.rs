//! `sparkgate-server release`: without it, an application that was unfinished at the uninstall could never be deleted.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use sparkgate_core::site::HOME;

use crate::{
    flags::Flags,
    kubernetes::{Connection, Context, connect},
    store::{SeenTarget, Store, lease::wait_for_no_leader},
    target::Target,
};

#[tokio::main]
pub async fn release(flags: Flags) -> Result<()> {
    let connection = connect(&flags).await?;
    let store = Store::new(connection.clone(), flags.lease_namespace);
    // A replica that still acts relies on the finalizers.
    wait_for_no_leader(&store).await?;
    let (mut released, mut failed) = (release_in(connection.clone()).await?, Vec::new());
    if let Some(kubeconfig) = flags.targets_kubeconfig.filter(|path| !path.as_os_str().is_empty()) {
        let targets = store.read_targets().await.context("cannot list the SparkTargets")?;
        for target in targets.iter().filter(|target| target.name != HOME) {
            match release_in_target(&connection, &kubeconfig, target).await {
                Ok(count) => released += count,
                Err(error) => failed.push(format!("{}: {error:#}", target.name)),
            }
        }
        // A cluster that was removed may be gone for good, so these must not fail the uninstall.
        for target in former_targets(&store, &targets).await.context("cannot list the SparkSlots")? {
            match release_in_target(&connection, &kubeconfig, &target).await {
                Ok(count) => released += count,
                Err(error) => eprintln!("warning: nothing was released in the former {}: {error:#}", target.name),
            }
        }
    }
    println!("Released {released} applications. Their jobs go on, and nothing follows them any more.");
    ensure!(
        failed.is_empty(),
        "nothing was released in {}; to leave a cluster out, delete its SparkTarget",
        failed.join("; ")
    );
    Ok(())
}

/// Where runs may still be, although no SparkTarget covers that cluster or namespace any more.
async fn former_targets(store: &Store, present: &[SeenTarget]) -> Result<Vec<SeenTarget>> {
    let mut former = Vec::new();
    for (site, namespace) in store.read_sites().await? {
        let covers = |SeenTarget { spec, .. }: &SeenTarget| {
            spec.context.as_ref() == Some(&site.context)
                && (spec.namespaces.is_empty() || spec.namespaces.contains(&namespace))
        };
        if !present.iter().any(covers) {
            let mut target = SeenTarget { name: site.target, ..SeenTarget::default() };
            (target.spec.context, target.spec.namespaces) = (Some(site.context), vec![namespace]);
            former.push(target);
        }
    }
    Ok(former)
}

async fn release_in_target(home: &Connection, kubeconfig: &Path, target: &SeenTarget) -> Result<usize> {
    let Some(context) = &target.spec.context else { return Ok(0) };
    let connection = Context::read(kubeconfig, context)?.connect(home, &target.name).await?;
    let named = target.spec.namespaces.iter().filter(|namespace| home.serves(namespace)).cloned().collect();
    release_in(if target.spec.namespaces.is_empty() { connection } else { connection.within(named) }).await
}

async fn release_in(connection: Connection) -> Result<usize> {
    Target::new(connection, "").release_all(|kind, name| println!("released {kind} {name}")).await
}
