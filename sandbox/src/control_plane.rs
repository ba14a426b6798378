//! Real etcd, kube-apiserver and kube-controller-manager, on loopback.

use std::{
    fs,
    path::{Path, PathBuf},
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
    process::{Process, Scratch, free_port},
    tools,
};

/// Dropping it ends its processes and deletes its data.
pub struct ControlPlane {
    pub access: Access,
    _processes: [Process; 3],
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
        Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
    }

    /// A client for the current Tokio runtime.
    pub async fn client(&self) -> Result<Client> {
        Ok(self.config().await?.try_into()?)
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

impl ControlPlane {
    /// Starts a cluster that has these CRDs.
    pub async fn start(definitions: &[Value]) -> Result<Self> {
        let (etcd, apiserver) = (tools::find("etcd").await?, tools::find("kube-apiserver").await?);
        let controllers = tools::find("kube-controller-manager").await?;
        let scratch = Scratch::new()?;
        let command = |program: &Path, flags: &str| {
            let mut command = Process::command(program);
            command.current_dir(scratch.path()).args(flags.split_whitespace());
            command
        };
        let (store, peer) =
            (format!("http://127.0.0.1:{}", free_port()?), format!("http://127.0.0.1:{}", free_port()?));
        let flags = format!(
            "--data-dir etcd --logger zap --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let mut etcd = Process::start(&mut command(&etcd, &flags), &scratch.join("etcd.log"))?;
        etcd.until(async |etcd| etcd.output().contains("serving client traffic").then_some(())).await?;

        let (port, token) = (free_port()?, uuid::Uuid::new_v4().simple().to_string());
        fs::write(scratch.join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        // The API server writes its own certificate before it reads the signing key, so one key serves as both.
        let flags = format!(
            "--etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
             --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16 --cert-dir certs
             --service-account-issuer sandbox --service-account-key-file certs/apiserver.key
             --service-account-signing-key-file certs/apiserver.key
             --token-auth-file tokens.csv --authorization-mode RBAC --disable-admission-plugins ServiceAccount"
        );
        let mut apiserver = Process::start(&mut command(&apiserver, &flags), &scratch.join("kube-apiserver.log"))?;
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": scratch.join("certs/apiserver.crt")});
        let access = Access::write(&scratch.join("kubeconfig"), cluster, &token)?;
        let ready = async |_: &Process| {
            let client = access.client().await.ok()?;
            client.request_text(http::Request::get("/readyz").body(Vec::new()).ok()?).await.ok()?;
            Api::<Namespace>::all(client.clone()).get("default").await.ok().map(|_| client)
        };
        let client = apiserver.until(ready).await?;
        crds::install(&client, definitions).await.context("cannot install the CRDs")?;

        // The garbage collector notices new CRDs only now and then, so it starts after them.
        let flags = "--kubeconfig kubeconfig --controllers garbagecollector,namespace,resourcequota,statefulset
                     --leader-elect=false
                     --secure-port 0 --kube-api-qps 500 --kube-api-burst 1000 --v 1";
        let mut controllers =
            Process::start(&mut command(&controllers, flags), &scratch.join("kube-controller-manager.log"))?;
        controllers
            .until(async |process| process.output().contains("Proceeding to collect garbage").then_some(()))
            .await?;
        Ok(Self { access, _processes: [controllers, apiserver, etcd], scratch })
    }
}
