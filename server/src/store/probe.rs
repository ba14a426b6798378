//! Requests that only find out whether the store can be used.

use serde_json::json;
use sparkgate_core::{run::Run, schedule::ScheduleSlot, slot::Slot};
use sparkgate_crds::API_VERSION;

use super::{Store, lease::LEASE_NAME, shared::plural};
use crate::kubernetes::{ApiError, encode};

impl Store {
    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.connection.server
    }

    pub fn lease_namespace(&self) -> &str {
        &self.lease_namespace
    }

    /// The name of a CRD of ours that the cluster lacks. Any other failure to list its objects is an error.
    pub async fn missing_crd(&self, scope: &str) -> Result<Option<String>, ApiError> {
        for plural in [plural::<Slot>(), plural::<Run>(), plural::<ScheduleSlot>()] {
            match self.connection.collection(API_VERSION, &plural, scope).probe(&[]).await {
                Err(error) if error.code() == Some(404) => return Ok(Some(format!("{plural}.sparkgate.dev"))),
                probed => probed?,
            };
        }
        Ok(None)
    }

    /// Checks that the Lease could be created.
    pub async fn probe_lease(&self) -> Result<(), ApiError> {
        self.leases().dry_run(encode(&json!({"metadata": {"name": LEASE_NAME}}))?).await
    }
}
