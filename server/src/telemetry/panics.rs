//! Keeps a bug that one object sets off from ending the process, which would end each next leader too.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::FutureExt;
use sparkgate_core::observed::Unreadable;

use super::METRICS;

fn note<T>(_: T) -> Unreadable {
    METRICS.panics.inc();
    "a bug in the gateway stops it from handling this; its log has the details".into()
}

pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Unreadable> {
    catch_unwind(AssertUnwindSafe(work)).map_err(note)
}

pub async fn contain_async<T>(work: impl Future<Output = T>) -> Result<T, Unreadable> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(note)
}
