//! Real etcd, kube-apiserver and kube-controller-manager, on loopback.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};

use crate::{
    crds,
    network::Network,
    process::{Process, Scratch, free_port},
    tools,
};

const ETCD_IS_UP: &str = "serving client traffic";
const CONTROLLERS_ARE_UP: &str = "Proceeding to collect garbage";

/// Dropping it ends its processes and deletes its data.
pub struct ControlPlane {
    pub access: Access,
    controllers: Component,
    api_servers: Vec<ApiServer>,
    etcd: Component,
    /// etcd's URL.
    store: String,
    token: String,
    network: Network,
    pub scratch: Scratch,
}

/// How to reach a cluster.
#[derive(Clone, Debug)]
pub struct Access {
    pub kubeconfig: PathBuf,
}

impl Access {
    pub async fn config(&self) -> Result<Config> {
        sparkgate::install_crypto();
        let file = Kubeconfig::read_from(&self.kubeconfig)?;
        let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(config)
    }

    /// A client for the current Tokio runtime.
    pub async fn client(&self) -> Result<Client> {
        Ok(self.config().await?.try_into()?)
    }

    /// Writes a kubeconfig for the same sandbox, with other credentials.
    pub fn for_user(&self, path: &Path, user: Value) -> Result<Self> {
        let mut config: Value = serde_json::from_slice(&fs::read(&self.kubeconfig)?)?;
        config["users"][0]["user"] = user;
        fs::write(path, serde_json::to_vec_pretty(&config)?)?;
        Ok(Self { kubeconfig: path.into() })
    }

    /// Writes a kubeconfig that has each of these as a context. A reader never sees half of it.
    pub fn merge(path: &Path, contexts: &[(&str, &Self)]) -> Result<Self> {
        let [mut clusters, mut users, mut named] = [const { Vec::new() }; 3];
        for (name, access) in contexts {
            let own: Value = serde_json::from_slice(&fs::read(&access.kubeconfig)?)?;
            clusters.push(json!({"name": name, "cluster": own["clusters"][0]["cluster"]}));
            users.push(json!({"name": name, "user": own["users"][0]["user"]}));
            named.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
        }
        let config =
            json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters, "users": users, "contexts": named});
        fs::write(path.with_extension("new"), serde_json::to_vec_pretty(&config)?)?;
        fs::rename(path.with_extension("new"), path)?;
        Ok(Self { kubeconfig: path.into() })
    }

    /// Writes a kubeconfig.
    pub fn write(path: &Path, cluster: Value, token: &str) -> Result<Self> {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox", "namespace": "default"}}],
            "current-context": "sandbox",
        });
        fs::write(path, serde_json::to_vec_pretty(&config)?)?;
        Ok(Self { kubeconfig: path.into() })
    }
}

/// A program of the control plane.
struct Component {
    command: Command,
    log: PathBuf,
    process: Option<Process>,
}

impl Component {
    async fn new(program: &str, flags: &str, network: Network, scratch: &Scratch, log: &str) -> Result<Self> {
        let mut command = network.command(tools::find(program).await?);
        command.current_dir(scratch.path()).args(flags.split_whitespace());
        // All three are Go programs, which this lets trade memory for speed.
        command.envs(std::env::var_os("GOGC").map(|percent| ("GOGC", percent)));
        Ok(Self { command, log: scratch.join(&format!("{log}.log")), process: None })
    }

    /// Kills the program if it runs, and starts it with an empty log.
    fn start(&mut self) -> Result<&mut Process> {
        self.process = None;
        fs::write(&self.log, "")?;
        Ok(self.process.insert(Process::start(&mut self.command, &self.log)?))
    }

    async fn start_until(&mut self, words: &str) -> Result<()> {
        self.start()?.until_it_says(words).await
    }
}

struct ApiServer {
    component: Component,
    access: Access,
}

impl ApiServer {
    async fn new(
        name: &str,
        store: &str,
        token: &str,
        more: &str,
        network: Network,
        scratch: &Scratch,
    ) -> Result<Self> {
        let (port, for_node) = match network {
            Network::Host => (free_port()?, "--disable-admission-plugins ServiceAccount"),
            // With this etcd, that gate would fail the watch that Spark keeps on its executors.
            Network::Node { api_port, .. } => (api_port, "--feature-gates WatchList=false"),
        };
        // The API server writes its own certificate before it reads the signing key, so one key serves as both.
        let flags = format!(
            "--etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
             --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16 --cert-dir certs
             --service-account-issuer sandbox --service-account-key-file certs/apiserver.key
             --service-account-signing-key-file certs/apiserver.key
             --kubelet-preferred-address-types InternalIP
             --token-auth-file tokens.csv --authorization-mode RBAC {for_node} {more}"
        );
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": scratch.join("certs/apiserver.crt")});
        let access = Access::write(&scratch.join(name), cluster, token)?;
        let log = name.replace("kubeconfig", "kube-apiserver");
        Ok(Self { component: Component::new("kube-apiserver", &flags, network, scratch, &log).await?, access })
    }

    async fn start(&mut self) -> Result<Client> {
        let ready = async |_: &Process| {
            let client = self.access.client().await.ok()?;
            client.request_text(http::Request::get("/readyz").body(Vec::new()).ok()?).await.ok()?;
            Api::<Namespace>::all(client.clone()).get("default").await.ok().map(|_| client)
        };
        self.component.start()?.until(ready).await
    }
}

impl ControlPlane {
    /// Starts a cluster that has these CRDs.
    pub async fn start(definitions: &[Value]) -> Result<Self> {
        Self::start_with(definitions, "").await
    }

    /// The same, with more flags for the API server.
    pub async fn start_with(definitions: &[Value], api_server_flags: &str) -> Result<Self> {
        Self::start_in(Network::Host, definitions, api_server_flags).await
    }

    /// The same, in a network. That of a real node also gets the controllers that real pods need.
    pub(crate) async fn start_in(network: Network, definitions: &[Value], api_server_flags: &str) -> Result<Self> {
        let scratch = Scratch::new()?;
        let (store, peer) =
            (format!("http://127.0.0.1:{}", free_port()?), format!("http://127.0.0.1:{}", free_port()?));
        let flags = format!(
            "--data-dir etcd --logger zap --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let mut etcd = Component::new("etcd", &flags, network, &scratch, "etcd").await?;
        etcd.start_until(ETCD_IS_UP).await?;

        let token = uuid::Uuid::new_v4().simple().to_string();
        fs::write(scratch.join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        let mut api_server = ApiServer::new("kubeconfig", &store, &token, api_server_flags, network, &scratch).await?;
        crds::install(&api_server.start().await?, definitions).await.context("cannot install the CRDs")?;

        // The garbage collector notices new CRDs only now and then, so it starts after them.
        let for_real_pods = match network {
            Network::Host => "",
            Network::Node { .. } => {
                ",serviceaccount,root-ca-cert-publisher,endpointslice,podgc,deployment,replicaset,job"
            }
        };
        let flags = format!(
            "--controllers garbagecollector,namespace,resourcequota,statefulset{for_real_pods}
             --kubeconfig kubeconfig --root-ca-file certs/apiserver.crt --leader-elect=false
             --secure-port 0 --kube-api-qps 500 --kube-api-burst 1000 --v 1"
        );
        let mut controllers =
            Component::new("kube-controller-manager", &flags, network, &scratch, "kube-controller-manager").await?;
        controllers.start_until(CONTROLLERS_ARE_UP).await?;
        let access = api_server.access.clone();
        Ok(Self { access, controllers, api_servers: vec![api_server], etcd, store, token, network, scratch })
    }

    /// Starts one more API server on the same etcd.
    pub async fn add_api_server(&mut self) -> Result<Access> {
        let name = format!("kubeconfig-{}", self.api_servers.len() + 1);
        let mut added = ApiServer::new(&name, &self.store, &self.token, "", self.network, &self.scratch).await?;
        added.start().await?;
        let access = added.access.clone();
        self.api_servers.push(added);
        Ok(access)
    }

    /// `kill -9` for the API server that was added last, which then starts again.
    pub async fn restart_api_server(&mut self) -> Result<()> {
        self.api_servers.last_mut().context("there is no API server")?.start().await.map(drop)
    }

    /// Takes a snapshot of etcd.
    pub async fn back_up(&self) -> Result<()> {
        self.etcdctl(&format!("--endpoints {} snapshot save snapshot.db", self.store)).await
    }

    /// Stops everything, restores the last snapshot, and starts everything again.
    pub async fn restore(&mut self) -> Result<()> {
        self.api_servers.iter_mut().for_each(|server| server.component.process = None);
        (self.controllers.process, self.etcd.process) = (None, None);
        fs::remove_dir_all(self.scratch.join("etcd"))?;
        self.etcdctl("snapshot restore snapshot.db --data-dir etcd").await?;
        self.restart_etcd().await?;
        for server in &mut self.api_servers {
            server.start().await?;
        }
        self.controllers.start_until(CONTROLLERS_ARE_UP).await
    }

    async fn etcdctl(&self, words: &str) -> Result<()> {
        Component::new("etcdctl", words, self.network, &self.scratch, "etcdctl").await?.start()?.succeeded().await
    }

    /// `kill -9` for etcd, which then starts again with its data.
    pub async fn restart_etcd(&mut self) -> Result<()> {
        self.etcd.start_until(ETCD_IS_UP).await
    }
}
