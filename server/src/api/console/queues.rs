//! The page of queues.

use askama::Template;
use axum::{Extension, extract::State};
use sparkgate_proto::{ListQueuesParams, Queue};

use super::{
    Console,
    frame::{Frame, Page, render},
    show,
};
use crate::access::Caller;

#[derive(Template)]
#[template(path = "queues.html")]
struct Queues {
    frame: Frame,
    /// Each with whether the viewer may pause it.
    queues: Vec<(Queue, bool)>,
}

/// Each with its heading and its cap.
fn counts(queue: &Queue) -> [(&'static str, i64, Option<i64>); 3] {
    [
        ("Waiting", queue.queued, queue.max_queued),
        ("Starting", queue.starting, queue.max_starting),
        ("Running", queue.running, queue.max_running),
    ]
}

pub async fn page(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
) -> Page {
    let (mut params, mut queues) = (ListQueuesParams::default(), Vec::new());
    params.namespace = Some(frame.namespace.clone());
    for queue in service.list_queues(&caller, params).await?.queues {
        let may_pause = service.may_pause(&caller, &queue).await?;
        queues.push((queue, may_pause));
    }
    Ok(render(Queues { frame: frame.live("queues", 2, Vec::new()), queues }))
}
