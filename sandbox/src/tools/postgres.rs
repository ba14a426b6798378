//! Postgres. It needs libraries, so micromamba installs it, unlike the single programs.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{
    BIN_VARIABLE,
    cache::{cache, lock, variable},
    cannot_install, find,
};
use crate::process::output_of;

const PACKAGE: &str = "postgresql=18";

/// The folder with its programs. They are installed first if need be.
pub async fn postgres() -> Result<PathBuf> {
    if variable(BIN_VARIABLE).is_some() {
        // It finds its other programs and its files beside where it really is.
        return Ok(find("postgres").await?.canonicalize()?.with_file_name(""));
    }
    let (cache, name) = (cache(), PACKAGE.replace('=', "-"));
    let (folder, _lock) = (cache.join(&name), lock(&cache, &name).await?);
    if !folder.join("installed").exists() {
        eprintln!("Installing {name}");
        let mut create = Command::new(find("micromamba").await?);
        create.args(["create", "--yes", "--no-rc", "--override-channels", "--channel"]);
        create.arg(env::var("SPARKGATE_SANDBOX_CHANNEL").unwrap_or_else(|_| "conda-forge".into()));
        create.arg("--root-prefix").arg(cache.join("mamba")).arg("--prefix").arg(&folder).arg(PACKAGE);
        let _ = fs::remove_dir_all(&folder);
        output_of(&mut create).await.with_context(|| cannot_install("postgres"))?;
        fs::write(folder.join("installed"), "")?;
    }
    Ok(folder.join("bin"))
}
