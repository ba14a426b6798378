//! `sparkgate queue`

use jiff::Timestamp;
use sparkgate_proto::{ListQueuesParams, Queue};

use super::{
    args::QueueCommand,
    exit::Failure,
    names::{DEFAULT_NAMESPACE, Target},
    output::span,
    session::Session,
    table::{Cell, Give, Table},
};

impl Session {
    pub(super) async fn queue(&self, command: QueueCommand) -> Result<(), Failure> {
        let namespace = |queue: &Target| self.namespace_of(queue).map(|it| it.unwrap_or(DEFAULT_NAMESPACE).to_owned());
        let queue = match command {
            QueueCommand::Pause { name } => self.client.pause_queue(&namespace(&name)?, &name.name).await?,
            QueueCommand::Resume { name } => self.client.resume_queue(&namespace(&name)?, &name.name).await?,
            QueueCommand::List => {
                let mut params = ListQueuesParams::default();
                params.namespace = self.namespace.clone();
                return Ok(self.format.print(&self.client.queues(&params).await?, |list| table(&list.queues))?);
            }
        };
        Ok(self.format.print(&queue, |queue| table(std::slice::from_ref(queue)))?)
    }
}

fn table(queues: &[Queue]) -> String {
    let of = |count: i64, cap: Option<i64>| cap.map_or(count.to_string(), |cap| format!("{count}/{cap}"));
    let row = |it: &Queue| {
        [
            it.namespace.clone(),
            it.name.clone(),
            if it.paused { "PAUSED" } else { "OPEN" }.into(),
            of(it.queued, it.max_queued),
            of(it.starting, it.max_starting),
            of(it.running, it.max_running),
            it.waiting_since.map(|since| span(since, Timestamp::now())).unwrap_or_default(),
        ]
        .map(Cell::from)
    };
    let headings = ["NAMESPACE", "NAME", "STATE", "QUEUED", "STARTING", "RUNNING", "LONGEST WAIT"].map(Cell::from);
    Table::new([Give::Cut, Give::Cut, Give::Never, Give::Never, Give::Never, Give::Never, Give::Hide])
        .lines([headings].into_iter().chain(queues.iter().map(row)))
}
