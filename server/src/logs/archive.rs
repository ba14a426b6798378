//! Where drivers' logs are kept: one object for each attempt, at `<namespace>/<name>/<run id>/<attempt>.log`.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectStore, ObjectStoreExt, buffered::BufWriter, local::LocalFileSystem, path::Path};
use sparkgate_core::run::Run;
use tokio::{io::AsyncWriteExt, sync::OnceCell, time::timeout};
use url::Url;

use super::Raw;

/// object_store retries for minutes, which no caller should wait for.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// S3's smallest part.
const PART_BYTES: usize = 5 << 20;

pub struct Archive {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    /// Set once it is known that the store lets us read an object that exists.
    may_read: OnceCell<()>,
}

impl Archive {
    /// `location` is a folder or a URL. A cloud's credentials and settings come from its usual environment variables.
    pub fn open(location: &str) -> Result<Self> {
        let url = location.contains("://").then(|| Url::parse(location)).transpose()?;
        let folder = match url {
            Some(url) if url.scheme() == "file" => {
                url.to_file_path().ok().context("a file URL has the form file:///path")?
            }
            Some(url) => {
                let prefixes = ["AWS_", "GOOGLE_", "AZURE_"];
                let settings = std::env::vars_os()
                    .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
                    .filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)));
                // The default limit on a whole request would cut off the download of a large log.
                let settings =
                    settings.map(|(name, value)| (name.to_lowercase(), value)).chain([("timeout".into(), "1h".into())]);
                let (store, prefix) = object_store::parse_url_opts(&url, settings)?;
                return Ok(Self { store: store.into(), prefix, may_read: OnceCell::new() });
            }
            None => location.into(),
        };
        std::fs::create_dir_all(&folder)?;
        let store = Arc::new(LocalFileSystem::new_with_prefix(folder)?);
        Ok(Self { store, prefix: Path::default(), may_read: OnceCell::new() })
    }

    pub fn path(&self, run: &Run, attempt: i32) -> Path {
        let file = format!("{attempt}.log");
        self.prefix
            .parts()
            .chain([&run.name.namespace, &run.name.name, &run.id, &file].map(|part| part.as_str().into()))
            .collect()
    }

    pub async fn read(&self, path: &Path) -> io::Result<Option<Raw>> {
        let found = self.answered(self.store.get(path)).await?;
        Ok(found.map(|object| object.into_stream().map_err(io::Error::other).boxed()))
    }

    pub async fn has(&self, path: &Path) -> io::Result<bool> {
        Ok(self.answered(self.store.head(path)).await?.is_some())
    }

    /// The object appears whole or not at all.
    pub async fn write(&self, path: &Path, file: &mut tokio::fs::File) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(self.store.clone(), path.clone(), PART_BYTES).with_max_concurrency(1);
        if let Err(error) = tokio::io::copy(file, &mut writer).await {
            let _ = writer.abort().await;
            return Err(error);
        }
        writer.shutdown().await
    }

    async fn answered<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<Option<T>> {
        let answer = async {
            match request.await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                // Without the right to list, S3 answers so for a missing object too.
                Err(object_store::Error::PermissionDenied { .. }) => self.prove_reading().await.map(|()| None),
                answer => answer.map(Some),
            }
        };
        let answer =
            timeout(ANSWER_TIMEOUT, answer).await.map_err(|_| io::Error::other("the log archive did not answer"))?;
        answer.map_err(|error| io::Error::other(format!("cannot read the log archive: {error}")))
    }

    async fn prove_reading(&self) -> object_store::Result<()> {
        let path: Path = self.prefix.parts().chain([".sparkgate".into()]).collect();
        let prove = || async {
            self.store.put(&path, "sparkgate checks its rights with this\n".into()).await?;
            self.store.head(&path).await.map(drop)
        };
        self.may_read.get_or_try_init(prove).await.copied()
    }
}
