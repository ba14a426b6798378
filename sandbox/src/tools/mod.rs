//! Finds the programs that the sandbox runs: in a folder that the user names, or in a cache of pinned builds.

mod cache;
mod debian;
mod postgres;

use std::{
    env,
    fs::{self, File},
    io::{IsTerminal, Read, Seek, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use sha2::{Digest, Sha256};

use self::cache::{cache, lock, variable};
pub use self::postgres::postgres;

/// A folder of programs to use in place of the pinned ones.
pub const BIN_VARIABLE: &str = "SPARKGATE_SANDBOX_BIN";

/// A conda-forge build for linux-64. These are statically linked, so they need no other package.
struct Package {
    file: &'static str,
    sha256: &'static str,
    programs: &'static [&'static str],
}

const PACKAGES: &[Package] = &[
    Package {
        file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        programs: &["etcd", "etcdctl"],
    },
    Package {
        file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    },
    Package {
        file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
        sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
        programs: &["kubelet"],
    },
    Package {
        file: "coredns-1.8.4-ha8f183a_0.tar.bz2",
        sha256: "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e",
        programs: &["coredns"],
    },
    Package {
        file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        programs: &["kubectl"],
    },
    Package {
        file: "grpcurl-1.9.3-ha8f183a_1.conda",
        sha256: "b530fbffe1789d187be1679353475913514f7e206c96a416d39dfb578af34346",
        programs: &["grpcurl"],
    },
    Package {
        file: "seaweedfs-4.18-hfc2019e_0.conda",
        sha256: "9267bfd6eaa3b3c0fd8278f28cca98b8f63c8593b1ab02b309aad26043445288",
        programs: &["weed"],
    },
    Package {
        file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        programs: &["helm"],
    },
    Package {
        file: "buf-1.66.0-ha8f183a_0.conda",
        sha256: "7c6ee35d348ab57625507cb136b87a224730d93d9aa86d3387d29532a243418f",
        programs: &["buf"],
    },
    Package {
        file: "libfaketime-0.9.8-h516909a_0.tar.bz2",
        sha256: "9b076cb09e518f170612d4bbb7603aa3f64b0946a826198cf54d967df707e65f",
        programs: &["libfaketimeMT.so.1"],
    },
    Package {
        file: "micromamba-2.9.0-0.tar.bz2",
        sha256: "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
        programs: &["micromamba"],
    },
];

const PYSPARK: &str = "4.0.1";

/// The program's path. It is installed first if need be.
pub async fn find(program: &str) -> Result<PathBuf> {
    if let Some(folder) = variable(BIN_VARIABLE) {
        let path = std::path::absolute(folder.join(program))?;
        ensure!(path.is_file(), "{BIN_VARIABLE} is set, but {} does not exist", path.display());
        return Ok(path);
    }
    if debian::has(program) {
        return debian::find(program).await.with_context(|| cannot_install(program));
    }
    let package = PACKAGES.iter().find(|package| package.programs.contains(&program));
    let package = package.with_context(|| format!("no pinned package has {program}"))?;
    let cache = cache();
    let folder = cache.join(package.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2"));
    if !folder.join(program).exists() {
        install(package, &cache, &folder).await.with_context(|| cannot_install(program))?;
    }
    Ok(folder.join(program))
}

fn cannot_install(program: &str) -> String {
    format!("cannot install {program}; to use programs of your own, set {BIN_VARIABLE} to their folder")
}

/// The Spark at `home` or `SPARK_HOME`, or else the one in the pyspark package, which is installed first if need be.
pub async fn spark(home: Option<PathBuf>) -> Result<PathBuf> {
    let run = async |command: &mut tokio::process::Command, advice: &'static str| {
        let status = command.stdout(std::io::stderr()).kill_on_drop(true).status().await.context(advice)?;
        status.success().then_some(()).context(advice)
    };
    let java = variable("JAVA_HOME").map_or("java".into(), |home| home.join("bin/java"));
    run(
        tokio::process::Command::new(java).arg("-version").stderr(std::process::Stdio::null()),
        "Spark needs Java 17 or 21",
    )
    .await?;
    if let Some(home) = home.or(variable("SPARK_HOME")) {
        ensure!(home.join("bin/spark-submit").is_file(), "the Spark at {} has no bin/spark-submit", home.display());
        return Ok(std::path::absolute(home)?);
    }
    let (cache, name) = (cache(), format!("pyspark-{PYSPARK}"));
    let (folder, _lock) = (cache.join(&name), lock(&cache, &name).await?);
    if !folder.exists() {
        eprintln!("Installing {name} (about 420 MiB)");
        let staging = tempfile::tempdir_in(&cache)?;
        let (venv, target) = (staging.path().join("venv"), staging.path().join("target"));
        let advice = "cannot install pyspark with python3; install a Spark yourself, and set SPARK_HOME";
        run(tokio::process::Command::new("python3").args(["-m", "venv"]).arg(&venv), advice).await?;
        let mut pip = tokio::process::Command::new(venv.join("bin/pip"));
        run(
            pip.args(["install", "--disable-pip-version-check", &format!("pyspark=={PYSPARK}"), "--target"])
                .arg(&target),
            advice,
        )
        .await?;
        fs::rename(target, &folder)?;
    }
    Ok(folder.join("pyspark"))
}

async fn install(package: &'static Package, cache: &Path, folder: &Path) -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "the pinned builds are for Linux on x86-64");
    let _lock = lock(cache, package.file).await?;
    if package.programs.iter().all(|program| folder.join(program).exists()) {
        return Ok(());
    }
    let mut archive = tempfile::tempfile_in(cache)?;
    download(package, &mut archive).await?;
    // Renamed into place, so that an interrupted install is never taken for a finished one.
    let staging = tempfile::tempdir_in(cache)?;
    let staging =
        tokio::task::spawn_blocking(move || unpack(package, archive, staging.path()).map(|()| staging)).await??;
    fs::create_dir_all(folder)?;
    Ok(package.programs.iter().try_for_each(|name| fs::rename(staging.path().join(name), folder.join(name)))?)
}

async fn download(package: &Package, into: &mut File) -> Result<()> {
    let channel = env::var("SPARKGATE_SANDBOX_CHANNEL").unwrap_or_else(|_| "conda-forge".into());
    let channel = Channel::from_str(channel, &ChannelConfig::default_with_root_dir(env::temp_dir()))?;
    let url = channel.platform_url(Subdir::Linux64).join(package.file)?;
    sparkgate::install_crypto();
    let client =
        reqwest::Client::builder().connect_timeout(Duration::from_secs(20)).read_timeout(Duration::from_secs(120));
    let mut response = client.build()?.get(url.as_str()).send().await?.error_for_status()?;
    let style = ProgressStyle::with_template("Installing {msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::new(response.content_length().unwrap_or(0)).with_style(style).with_message(package.file);
    if !std::io::stderr().is_terminal() {
        eprintln!("Installing {} ({} MiB)", package.file, bar.length().unwrap_or(0) >> 20);
    }
    let mut digest = Sha256::new();
    while let Some(chunk) = response.chunk().await? {
        digest.update(&chunk);
        into.write_all(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
    bar.finish();
    ensure!(hex::encode(digest.finalize()) == package.sha256, "{url} does not have the pinned SHA-256");
    Ok(into.rewind()?)
}

fn unpack(package: &Package, archive: File, into: &Path) -> Result<()> {
    let Some(stem) = package.file.strip_suffix(".conda") else {
        return extract(package, bzip2::read::MultiBzDecoder::new(archive), into);
    };
    let mut zip = zip::ZipArchive::new(archive)?;
    extract(package, zstd::Decoder::new(zip.by_name(&format!("pkg-{stem}.tar.zst"))?)?, into)
}

fn extract(package: &Package, tar: impl Read, into: &Path) -> Result<()> {
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let is_it =
            |program: &&&str| ["bin", "lib/faketime"].iter().any(|folder| path == Path::new(folder).join(program));
        if let Some(program) = package.programs.iter().find(is_it) {
            write_program(&mut entry, &into.join(program))?;
        }
    }
    match package.programs.iter().find(|program| !into.join(program).is_file()) {
        Some(missing) => bail!("{} has no {missing}", package.file),
        None => Ok(()),
    }
}

/// Returns once the program can be run. It cannot while anyone has it open for writing, and a child that another
/// thread forks meanwhile has, until it execs. Such a child shares the lock too.
fn write_program(bytes: &mut impl Read, path: &Path) -> Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o755).open(path)?;
    file.lock()?;
    std::io::copy(bytes, &mut file)?;
    drop(file);
    Ok(File::open(path)?.lock()?)
}
