//! What the pages share.

use std::sync::Arc;

use crate::{access::Access, service::Service};

#[derive(Clone)]
pub struct Console {
    pub service: Arc<Service>,
    /// `None` without `--auth`.
    pub access: Option<Arc<Access>>,
}
