//! A real node under the control plane: kubelet, containerd, scheduler and CoreDNS, without privileges.

mod image;
pub mod init;
mod namespaces;
mod relay;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Node, ServiceAccount};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    runtime::wait::await_condition,
};
use serde_json::{Value, json};

use self::{image::Mounts, init::NODE_ADDRESS, namespaces::Namespaces};
use crate::{
    control_plane::ControlPlane,
    network::Network,
    process::{Process, Scratch},
    stand_in::{NODE, Type, create},
    tools,
};

/// Where the node sees its settings.
const SETTINGS: &str = "/run/sandbox/settings";
const IMAGES: &str = "images.tar";
const PROGRAMS: &[&str] =
    &["kubelet", "containerd", "containerd-shim-runc-v2", "ctr", "runc", "bridge", "host-local", "loopback", "busybox"];

/// Dropping it ends its processes, pods included.
pub struct RealNode {
    kubelet: Process,
    _others: Vec<Process>,
    pub plane: ControlPlane,
    namespaces: Namespaces,
    settings: Settings,
    scratch: Scratch,
}

impl RealNode {
    /// Starts a cluster that has these CRDs. `sandbox` is the sandbox's own program. With a Spark, its image has it.
    pub async fn start(sandbox: &Path, definitions: &[Value], spark_home: Option<&Path>) -> Result<Self> {
        let (scratch, mounts) = (Scratch::new()?, Mounts::find(spark_home).await?);
        let settings = Settings::new(scratch.join("settings"))?;
        let mut shared = vec![(settings.0.clone(), SETTINGS.into())];
        for program in PROGRAMS {
            shared.push((tools::find(program).await?, Path::new(init::BIN).join(program)));
        }
        shared.extend(mounts.on_the_node());
        let namespaces = Namespaces::create(sandbox, shared, &scratch).await?;
        let plane = ControlPlane::start_in(namespaces.network, definitions, "").await?;
        let client = plane.access.client().await?;

        settings.write("containerd.toml", include_str!("../../node/containerd.toml"))?;
        settings.write("kubelet.yaml", include_str!("../../node/kubelet.yaml"))?;
        settings.write("pods.conflist", include_str!("../../node/pods.conflist"))?;
        // Not `.json`, which containerd would take for the settings of a network.
        settings.write("container.spec", mounts.runtime_spec()?.to_string())?;
        settings.write(IMAGES, image::archive(&fs::read(tools::find("busybox").await?)?, &mounts)?)?;
        settings.write("ca.crt", fs::read(plane.scratch.join("certs/apiserver.crt"))?)?;
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(&plane.access.kubeconfig)?)?;
        kubeconfig["clusters"][0]["cluster"]["certificate-authority"] = "ca.crt".into();
        settings.write("kubeconfig", kubeconfig.to_string())?;

        let mut others = vec![start_runtime(&namespaces, &scratch).await?];
        fs::write(plane.scratch.join("Corefile"), include_str!("../../node/Corefile"))?;
        for (program, flags) in
            [("kube-scheduler", "--kubeconfig kubeconfig --leader-elect=false --secure-port 0"), ("coredns", "-quiet")]
        {
            let mut command = namespaces.network.command(tools::find(program).await?);
            command.current_dir(plane.scratch.path()).args(flags.split(' '));
            others.push(Process::start(&mut command, &scratch.join(&format!("{program}.log")))?);
        }
        let mut kubelet = start_kubelet(&namespaces, &scratch)?;
        kubelet.until(async |_| open_for_pods(&client).await).await?;
        prepare_namespace(&client, "default").await?;
        Ok(Self { kubelet, _others: others, plane, namespaces, settings, scratch })
    }

    /// Gives the node the images of an archive, as `docker save` writes it.
    pub async fn load(&self, archive: &Path) -> Result<()> {
        let load = async {
            self.settings.write(IMAGES, fs::read(archive)?)?;
            import_images(&self.namespaces, &self.scratch).await
        };
        load.await.with_context(|| format!("cannot load the images of {}", archive.display()))
    }

    /// For programs that listen on all addresses, or that the API server must reach.
    pub fn network(&self) -> Network {
        self.namespaces.network
    }

    /// Runs a shell script as the node's root, as someone who has logged in to it would.
    pub async fn run(&self, script: &str) -> Result<()> {
        run_to_end(self.namespaces.as_root("sh").args(["-ec", script]), &self.scratch.join("script.log")).await
    }

    pub fn kubelet_log(&self) -> String {
        self.kubelet.output()
    }
}

/// A folder that the node's root can read, inside one that only the user can enter.
struct Settings(PathBuf);

impl Settings {
    fn new(folder: PathBuf) -> Result<Self> {
        fs::create_dir(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        Ok(Self(folder))
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.0.join(name), bytes)?;
        Ok(fs::set_permissions(self.0.join(name), Permissions::from_mode(0o644))?)
    }
}

async fn start_runtime(namespaces: &Namespaces, scratch: &Scratch) -> Result<Process> {
    let mut command = namespaces.as_root("containerd");
    command.arg(format!("--config={SETTINGS}/containerd.toml"));
    let mut containerd = Process::start(&mut command, &scratch.join("containerd.log"))?;
    containerd.until_it_says("containerd successfully booted").await?;
    import_images(namespaces, scratch).await.context("cannot load the node's images")?;
    Ok(containerd)
}

/// Takes in the archive that lies among the settings.
async fn import_images(namespaces: &Namespaces, scratch: &Scratch) -> Result<()> {
    let mut import = namespaces.as_root("ctr");
    import.args(["--namespace=k8s.io", "images", "import", &format!("{SETTINGS}/{IMAGES}")]);
    run_to_end(&mut import, &scratch.join("ctr.log")).await
}

fn start_kubelet(namespaces: &Namespaces, scratch: &Scratch) -> Result<Process> {
    let mut command = namespaces.as_root("kubelet");
    command.args([format!("--config={SETTINGS}/kubelet.yaml"), format!("--kubeconfig={SETTINGS}/kubeconfig")]);
    Process::start(command.arg(format!("--node-ip={NODE_ADDRESS}")), &scratch.join("kubelet.log"))
}

async fn run_to_end(command: &mut std::process::Command, log: &Path) -> Result<()> {
    Process::start(command, log)?.succeeded().await
}

/// Once the node is ready, takes off the taint that it was born with. No controller of the sandbox's would.
async fn open_for_pods(client: &Client) -> Option<()> {
    let nodes = Api::<Node>::all(client.clone());
    let conditions = nodes.get(NODE).await.ok()?.status?.conditions?;
    conditions.iter().find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    nodes.patch(NODE, &PatchParams::default(), &Patch::Merge(json!({"spec": {"taints": null}}))).await.ok().map(drop)
}

/// Gives a namespace the accounts that the operators' charts make for drivers, and waits until it can have pods.
pub async fn prepare_namespace(client: &Client, namespace: &str) -> Result<()> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let accounts = ["spark", "spark-operator-spark"];
    let resources = ["pods", "configmaps", "services", "persistentvolumeclaims"];
    let role =
        json!({"metadata": {"name": "spark"}, "rules": [{"apiGroups": [""], "resources": resources, "verbs": ["*"]}]});
    let subjects = accounts.map(|name| json!({"kind": "ServiceAccount", "name": name, "namespace": namespace}));
    let binding =
        json!({"metadata": {"name": "spark"}, "roleRef": {"kind": "Role", "name": "spark"}, "subjects": subjects});
    let accounts = accounts.map(|name| (Type("v1", "ServiceAccount"), json!({"metadata": {"name": name}})));
    for (kind, object) in accounts.into_iter().chain([(Type(RBAC, "Role"), role), (Type(RBAC, "RoleBinding"), binding)])
    {
        create(&kind.within(client, namespace), object).await?;
    }
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    Ok(await_condition(accounts, "default", |account: Option<&ServiceAccount>| account.is_some()).await.map(drop)?)
}
