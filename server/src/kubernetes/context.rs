//! One context of the targets' kubeconfig, as the file has it now.

use std::path::Path;

use anyhow::{Context as _, Result, anyhow};
use kube::config::Kubeconfig;
use serde_json::json;
use sha2::{Digest, Sha256};
use sparkgate_text::quoted;

use super::{Connection, kubeconfig::current_context};

pub struct Context {
    file: Kubeconfig,
    /// Changes with its cluster, its user, and the files that those name.
    pub digest: [u8; 32],
}

impl Context {
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        // A parser's complaint can quote a credential.
        let mut file = Kubeconfig::read_from(path)
            .map_err(|_| anyhow!("--targets-kubeconfig {} is missing, or is no kubeconfig", path.display()))?;
        let context = file.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.clone());
        let context = context.with_context(|| format!("--targets-kubeconfig has no context {}", quoted(name)))?;
        file.current_context = Some(name.into());
        file.clusters.retain(|it| it.name == context.cluster);
        file.auth_infos.retain(|it| Some(&it.name) == context.user.as_ref());
        let authorities = file.clusters.iter().flat_map(|it| &it.cluster).map(|it| &it.certificate_authority);
        let users = file.auth_infos.iter().flat_map(|it| &it.auth_info);
        let named = authorities.chain(users.flat_map(|it| [&it.client_certificate, &it.client_key, &it.token_file]));
        let mut digest = Sha256::new_with_prefix(json!([file.clusters, file.auth_infos]).to_string());
        named.flatten().for_each(|path| digest.update(std::fs::read(path).unwrap_or_default()));
        Ok(Self { digest: digest.finalize().into(), file })
    }

    /// `name` is the target's.
    pub async fn connect(self, home: &Connection, name: &str) -> Result<Connection> {
        let config = current_context(self.file).await?;
        // This may run a credential helper.
        let client = tokio::task::spawn_blocking(|| kube::Client::try_from(config)).await?;
        let connection = home.to_target(name);
        // That helper's output can be in the error's sources.
        connection.endpoint.set_client(Some(client.map_err(|_| anyhow!("cannot use the context's credentials"))?));
        Ok(connection)
    }
}
