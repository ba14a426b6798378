//! Follows one context of the targets' kubeconfig: which cluster it leads to, and whether that answers.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use crate::kubernetes::{
    Connection, Context,
    budget::{Class, Work},
};

const PROBE_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Contact {
    /// The cluster that it has last led to, and the connection that did. New credentials are used only once they work.
    pub reached: Option<(String, Connection)>,
    /// That connection has answered the last probe.
    pub is_answering: bool,
    /// What is wrong with the context as the file has it now.
    pub fault: Option<String>,
}

pub struct Prober {
    pub home: Connection,
    pub kubeconfig: PathBuf,
    pub context: String,
    pub target: String,
    pub contact: Arc<Mutex<Contact>>,
    pub changed: Arc<Notify>,
}

impl Prober {
    /// It never ends.
    pub async fn run(self) {
        let (mut newest, mut proven_digest) = (None, None);
        loop {
            let mut contact = self.contact.lock().clone();
            let loaded = self.load(&mut newest).await;
            let mut probed = Err(anyhow!("it has not been tried"));
            if let Some((digest, connection)) = &newest {
                probed = identity(connection).await.map(|uid| {
                    (contact.reached, proven_digest) = (Some((uid, connection.clone())), Some(*digest));
                });
            }
            contact.is_answering = match &contact.reached {
                Some((uid, earlier)) if proven_digest != newest.as_ref().map(|(digest, _)| *digest) => {
                    identity(earlier).await.is_ok_and(|found| found == *uid)
                }
                _ => probed.is_ok(),
            };
            contact.fault = loaded.and(probed).err().map(|fault| format!("{fault:#}"));
            self.publish(contact);
            sleep(PROBE_EVERY).await;
        }
    }

    /// A context that has gone from the file, or is spoilt, leaves the connection as it is.
    async fn load(&self, newest: &mut Option<([u8; 32], Connection)>) -> Result<()> {
        let context = Context::read(&self.kubeconfig, &self.context)?;
        if newest.as_ref().is_none_or(|(digest, _)| *digest != context.digest) {
            *newest = Some((context.digest, context.connect(&self.home, &self.target).await?));
        }
        Ok(())
    }

    fn publish(&self, contact: Contact) {
        let earlier = std::mem::replace(&mut *self.contact.lock(), contact.clone());
        match (&earlier.fault, &contact.fault) {
            (None, Some(fault)) => tracing::warn!(cluster = self.target, "cannot reach the cluster: {fault}"),
            (Some(_), None) => tracing::info!(cluster = self.target, "reached the cluster"),
            _ => {}
        }
        let essence = |it: Contact| (it.reached.map(|(uid, _)| uid), it.is_answering, it.fault.is_some());
        if essence(earlier) != essence(contact) {
            self.changed.notify_one();
        }
    }
}

pub async fn identity(connection: &Connection) -> Result<String> {
    Ok(Work::new(Class::Lease).run(connection.read_identity()).await?)
}
