//! Logs.

use std::sync::Arc;

use futures::{Stream, StreamExt};
use sparkgate_proto::{LogsParams, Problem};

use super::{
    Service,
    log_reader::{Chunk, Reader},
    problems::{unavailable, within},
    read::run_ref,
};
use crate::{
    access::{Caller, Right},
    logs::Cursor,
};

impl Service {
    pub async fn logs(
        self: &Arc<Self>,
        caller: &Caller,
        namespace: &str,
        name: &str,
        params: LogsParams,
        attempt: Option<i32>,
    ) -> Result<impl Stream<Item = Result<Chunk, Problem>> + use<>, Problem> {
        let needs = vec![Right::on_pods("get", "log", namespace)];
        let name = self.enter(caller, namespace, name, |_| needs.clone()).await?;
        within("tailLines", params.tail_lines, 0..=i64::MAX)?;
        let cursor = params.cursor.as_deref().filter(|cursor| !cursor.is_empty()).map(str::parse::<Cursor>).transpose();
        let cursor = cursor.map_err(|_| Problem::invalid("cursor", "the cursor is not one that Logs gave out"))?;
        let cursors_run = cursor.as_ref().map(|cursor| cursor.run_id.clone());
        if params.run_id.as_ref().zip(cursors_run.as_ref()).is_some_and(|(asked, cursors)| asked != cursors) {
            return Err(Problem::invalid("cursor", "the cursor belongs to another run"));
        }
        let run = self.resolve_run(&name, run_ref(params.run_id.clone().or(cursors_run), None)?).await?;
        within("attempt", attempt.map(Into::into), 1..=run.attempt_number().into())?;
        if attempt.zip(cursor.as_ref()).is_some_and(|(asked, cursor)| asked != cursor.execution) {
            return Err(Problem::invalid("cursor", "the cursor belongs to another attempt"));
        }
        let chunks = Reader::start(self.clone(), name, run, params, attempt, cursor).await?;
        let stopping = self.stopping.clone();
        let mut chunks = Box::pin(chunks);
        Ok(caller.guard(needs, async_stream::try_stream! {
            while let Some(chunk) = stopping.run_until_cancelled(chunks.next()).await.ok_or_else(|| unavailable("this replica is stopping"))? {
                let chunk: Result<Chunk, Problem> = chunk;
                yield chunk?;
            }
        }))
    }
}
