//! The heartbeat of a run that a command follows.

use sparkgate_proto::Run;
use tokio_util::task::AbortOnDropHandle;

use crate::Application;

/// Keeps the run's heartbeat until it is dropped. It is a task of its own, so that output which blocks does not stop it.
pub fn keep_heartbeat(application: &Application, run: &Run) -> AbortOnDropHandle<()> {
    let (application, run) = (application.clone(), run.clone());
    AbortOnDropHandle::new(tokio::spawn(async move {
        application
            .keep_heartbeat(&run, |error| say!("warning: without a heartbeat the run will be cancelled: {error}"))
            .await
    }))
}
