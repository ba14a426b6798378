//! The real node's images. There is no registry, and they are almost empty: every container gets the machine's
//! own programs, and its Java, Python and Spark, mounted read-only. The programs are mounted aside, so that they hide
//! nothing of an image that the user brings. Only the node's own image has links to them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};
use tokio::process::Command;

use crate::{process::output_of, stand_in::SIMULATED_IMAGE};

/// The names that the image with Spark goes by.
const SPARK_IMAGES: &[&str] = &["spark:4.0.1", "apache/spark:4.0.1", SIMULATED_IMAGE];
/// The node sees here what its containers see at their root.
const MOUNTS: &str = "/run/sandbox/mounts";
/// Containers see the machine's system folders under this one.
const ASIDE: &str = "/machine";

/// Paths of the machine, and where containers see them.
pub struct Mounts(Vec<(PathBuf, PathBuf)>);

impl Mounts {
    pub async fn find(spark_home: Option<&Path>) -> Result<Self> {
        let mut system = Vec::from(["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"].map(PathBuf::from));
        let mut mounts = Vec::new();
        if let Some(home) = spark_home {
            // One by one, since Spark mounts more folders beside them.
            let parts = ["bin", "sbin", "jars", "python", "examples", "data"];
            mounts.extend(parts.map(|part| (home.join(part), Path::new("/opt/spark").join(part))));
            let prefix = output_of(Command::new("python3").args(["-c", "import sys; print(sys.base_prefix)"])).await?;
            mounts.extend([(prefix.trim().into(), "/opt/python".into()), (java_home()?, "/opt/java".into())]);
            // A distribution's Java keeps its settings there.
            let settings = Path::new("/etc").read_dir()?.flatten().map(|entry| entry.path());
            system.extend(settings.filter(|path| path.to_string_lossy().starts_with("/etc/java") && path.is_dir()));
        }
        mounts.extend(system.into_iter().map(|path| (path.clone(), format!("{ASIDE}{}", path.display()).into())));
        mounts.retain(|(source, _)| source.exists());
        Ok(Self(mounts))
    }

    /// The same paths of the machine, and where the node must see them.
    pub fn on_the_node(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.0.iter().map(|(source, target)| (source.clone(), on_the_node(target).into()))
    }

    /// Where a system folder belongs, from the image's root, and where it is mounted.
    fn links(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().filter_map(|(_, target)| Some((target.strip_prefix(ASIDE).ok()?, target.as_path())))
    }

    /// What containerd starts each container's OCI specification from.
    pub fn runtime_spec(&self) -> Result<Value> {
        let mut spec: Value = serde_saphyr::from_str(include_str!("../../node/container.yaml"))?;
        let bind = |(_, target): &(PathBuf, PathBuf)| json!({"destination": target, "source": on_the_node(target), "type": "bind", "options": ["rbind", "ro"]});
        spec["mounts"].as_array_mut().context("the specification has no mounts")?.extend(self.0.iter().map(bind));
        Ok(spec)
    }
}

fn on_the_node(target: &Path) -> String {
    format!("{MOUNTS}{}", target.display())
}

fn java_home() -> Result<PathBuf> {
    let named = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let on_path = || {
        let path = std::env::var_os("PATH")?;
        let java = std::env::split_paths(&path).find_map(|folder| folder.join("java").canonicalize().ok())?;
        Some(java.parent()?.parent()?.into())
    };
    named.or_else(on_path).context("found no Java; set JAVA_HOME")
}

/// All images, in the format of `docker save`. `busybox` is a static one, which holds each pod's namespaces.
pub fn archive(busybox: &[u8], mounts: &Mounts) -> Result<Vec<u8>> {
    let mut layer = Builder::new(Vec::new());
    let spark_folders = ["conf", "logs", "pod-template", "work", "work-dir"].map(|name| format!("opt/spark/{name}"));
    for folder in spark_folders.iter().map(String::as_str).chain(["tmp"]) {
        add(&mut layer, folder, EntryType::Directory, 0o1777, b"")?;
    }
    let users = "root:x:0:0::/tmp:/bin/sh\nspark:x:185:185::/tmp:/bin/sh\n";
    add(&mut layer, "etc/passwd", EntryType::Regular, 0o644, users.as_bytes())?;
    add(&mut layer, "busybox", EntryType::Regular, 0o755, busybox)?;
    add(&mut layer, "opt/entrypoint.sh", EntryType::Regular, 0o755, include_bytes!("../../node/entrypoint.sh"))?;
    for (link, target) in mounts.links() {
        layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), link, target)?;
    }
    let layer = layer.into_inner()?;

    let spark = json!({
        "Entrypoint": ["/opt/entrypoint.sh"],
        "WorkingDir": "/opt/spark/work-dir",
        "Env": [
            "PATH=/opt/python/bin:/opt/java/bin:/usr/bin:/bin",
            "JAVA_HOME=/opt/java",
            "SPARK_HOME=/opt/spark",
            "PYTHONUNBUFFERED=1",
            // A JVM that lives for seconds starts sooner without the optimising compiler.
            "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1",
            // For a Python that was built to look for its library somewhere else.
            "LD_LIBRARY_PATH=/opt/python/lib",
        ],
    });
    let pause = json!({"Entrypoint": ["/busybox", "sleep", "inf"]});
    let layers = json!({"type": "layers", "diff_ids": [format!("sha256:{}", hex::encode(Sha256::digest(&layer)))]});
    let (mut archive, mut manifest) = (Builder::new(Vec::new()), Vec::new());
    add(&mut archive, "layer.tar", EntryType::Regular, 0o644, &layer)?;
    for (file, config, names) in [("spark.json", spark, SPARK_IMAGES), ("pause.json", pause, &["pause:1"])] {
        let image = json!({"architecture": "amd64", "os": "linux", "config": config, "rootfs": layers});
        add(&mut archive, file, EntryType::Regular, 0o644, image.to_string().as_bytes())?;
        manifest.push(json!({"Config": file, "RepoTags": names, "Layers": ["layer.tar"]}));
    }
    add(&mut archive, "manifest.json", EntryType::Regular, 0o644, json!(manifest).to_string().as_bytes())?;
    Ok(archive.into_inner()?)
}

fn add(archive: &mut Builder<Vec<u8>>, path: &str, kind: EntryType, mode: u32, bytes: &[u8]) -> Result<()> {
    Ok(archive.append_data(&mut header(kind, mode, bytes.len()), path, bytes)?)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size as u64);
    header
}
