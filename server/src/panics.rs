//! Keeps a bug that one object sets off from ending the process, which would end each next leader too.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::FutureExt;

use crate::telemetry::METRICS;

fn note<T>(_: T) -> String {
    METRICS.panics.inc();
    "a bug in the gateway stops it from handling this; its log has the details".into()
}

pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(note)
}

pub async fn contain_async<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(note)
}
