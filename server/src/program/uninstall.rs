//! `sparkgate-server release`: without it, an application that was unfinished at the uninstall could never be deleted.

use anyhow::Result;

use crate::{
    flags::Flags,
    kubernetes::connect,
    store::{Store, lease::wait_for_no_leader},
    target::Target,
};

#[tokio::main]
pub async fn release(flags: Flags) -> Result<()> {
    let connection = connect(&flags).await?;
    // A replica that still acts relies on the finalizers.
    wait_for_no_leader(&Store::new(connection.clone(), flags.lease_namespace)).await?;
    let released = Target::new(connection).release_all(|kind, name| println!("released {kind} {name}")).await?;
    println!("Released {released} applications. Their jobs go on, and nothing follows them any more.");
    Ok(())
}
