//! The container runtime and its helpers, which conda-forge lacks. They are unpacked into the cache from the
//! distribution's packages, which needs no privileges and installs nothing on the machine.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::cache::{cache, lock};
use crate::process::output_of;

const PACKAGES: &[(&str, &[&str])] = &[
    ("containerd", &["containerd", "containerd-shim-runc-v2", "ctr"]),
    ("runc", &["runc"]),
    ("containernetworking-plugins", &["bridge", "host-local", "loopback"]),
    ("busybox-static", &["busybox"]),
];
const PROGRAM_FOLDERS: &[&str] = &["bin", "usr/bin", "usr/sbin", "usr/lib/cni"];

pub fn has(program: &str) -> bool {
    PACKAGES.iter().any(|(_, programs)| programs.contains(&program))
}

pub async fn find(program: &str) -> Result<PathBuf> {
    let cache = cache();
    let (folder, _lock) = (cache.join("debian"), lock(&cache, "debian").await?);
    if !folder.exists() {
        let names: Vec<&str> = PACKAGES.iter().map(|(name, _)| *name).collect();
        eprintln!("Unpacking {}", names.join(", "));
        let staging = tempfile::tempdir_in(&cache)?;
        // Lists of its own, since only root may update the machine's.
        fs::create_dir_all(staging.path().join("lists/partial"))?;
        let apt = || {
            let mut apt = Command::new("apt-get");
            for (setting, path) in [("Dir::State::Lists", "lists"), ("Dir::Cache", "")] {
                apt.arg(format!("-o{setting}={}", staging.path().join(path).display()));
            }
            apt.current_dir(staging.path());
            apt
        };
        let needs = format!("it takes apt-get and the packages {}", names.join(", "));
        output_of(apt().arg("update")).await.context(needs.clone())?;
        output_of(apt().arg("download").args(&names)).await.context(needs)?;
        let root = staging.path().join("root");
        for file in fs::read_dir(staging.path())?.collect::<Result<Vec<_>, _>>()? {
            if file.path().extension().is_some_and(|extension| extension == "deb") {
                output_of(Command::new("dpkg-deb").arg("--extract").arg(file.path()).arg(&root)).await?;
            }
        }
        ensure!(root.exists(), "apt-get downloaded no package");
        fs::rename(root, &folder)?;
    }
    let mut candidates = PROGRAM_FOLDERS.iter().map(|inside| folder.join(inside).join(program));
    candidates.find(|path| path.is_file()).with_context(|| format!("no package in {} has it", folder.display()))
}
