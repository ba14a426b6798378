//! Lets a call in or answers 429, and reads its body within bounds of size and time.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use http_body::Frame;
use http_body_util::BodyExt;
use sparkgate_proto::{ErrorReason, Problem};

use super::{
    Protocol,
    call::{Rpc, Subject, is_grpc},
    connections::Peer,
    lane::Lane,
};
use crate::{flags::Limits, intake, name::Name};

/// For a call that brings no manifest.
const SMALL_BODY: usize = 64 * 1024;
/// A client that is still sending when the connection closes never sees the 413, so this much more is read.
const DISCARD_BYTES: usize = 16 << 20;

pub struct Admission {
    calls: Arc<Lane>,
    /// A lane of their own, so that no flood of other calls keeps a job from being stopped.
    cancels: Arc<Lane>,
    streams: Arc<Lane>,
    read_timeout: Duration,
}

pub async fn admit(
    State(admission): State<Arc<Admission>>,
    protocol: Protocol,
    request: Request,
    next: Next,
) -> Response {
    admission.serve(request, next).await.unwrap_or_else(|problem| protocol.refuse(problem))
}

impl Admission {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            calls: Lane::new(limits.max_calls as usize, "--max-calls"),
            cancels: Lane::new(limits.max_calls as usize, "--max-calls"),
            streams: Lane::new(limits.max_streams as usize, "--max-streams"),
            read_timeout: limits.read_timeout,
        })
    }

    async fn serve(&self, request: Request, next: Next) -> Result<Response, Problem> {
        let (head, body) = request.into_parts();
        let peer = head.extensions.get::<Peer>().expect("every connection names its peer").clone();
        let (busy, connection) =
            (peer.busy(), Name::new(&peer.address.ip().to_string(), &peer.address.port().to_string()));
        let Some(rpc) = Rpc::of(&head) else {
            // gRPC's reflection, and its watch on health, are streams too.
            let streams = is_grpc(&head) && !head.uri.path().ends_with("/Check");
            let place = streams.then(|| self.streams.enter(&connection)).transpose()?;
            return Ok(holding(next.run(Request::from_parts(head, body)).await, place));
        };
        if peer.is_surplus && rpc != Rpc::Cancel {
            return Err(ErrorReason::Overloaded
                .because("the gateway has used all of --max-connections; repeat the same request"));
        }
        let lane = if rpc == Rpc::Cancel { &self.cancels } else { &self.calls };
        let (subject, body, place) = if is_grpc(&head) {
            // Until the message has named its namespace, it counts against its connection.
            let place = lane.enter(&connection)?;
            let body = self.read(rpc, body).await?;
            let subject = Subject::of_grpc(rpc, &body);
            drop(place);
            let place = lane.enter(&subject.name)?;
            (subject, body, place)
        } else {
            let subject = Subject::of_rest(rpc, &head);
            let place = lane.enter(&subject.name)?;
            (subject, self.read(rpc, body).await?, place)
        };
        let stream = (rpc.streams() || subject.waits).then(|| self.streams.enter(&subject.name)).transpose()?;
        // A stream is a call as well until it has begun, since it may begin with a live read.
        let _place = (!subject.waits).then_some(place);
        let response = next.run(Request::from_parts(head, body.into())).await;
        Ok(holding(response, stream.filter(|_| rpc.streams()).map(|place| (place, busy))))
    }

    async fn read(&self, rpc: Rpc, mut body: Body) -> Result<Bytes, Problem> {
        let limit = SMALL_BODY + if rpc.brings_manifest() { intake::MAX_BYTES } else { 0 };
        let read = async {
            let (mut bytes, mut length) = (Vec::new(), 0);
            while length <= DISCARD_BYTES
                && let Some(frame) = body.frame().await
            {
                let frame = frame.map_err(|error| intake::invalid(format!("the body was cut short: {error}")))?;
                let data = frame.into_data().unwrap_or_default();
                length += data.len();
                if length <= limit {
                    bytes.extend_from_slice(&data);
                }
            }
            match length <= limit {
                true => Ok(bytes.into()),
                false if rpc.brings_manifest() => Err(intake::too_large()),
                false => Err(ErrorReason::TooLarge.because("the request exceeds the limit of 64 KiB")),
            }
        };
        tokio::time::timeout(self.read_timeout, read).await.unwrap_or_else(|_| {
            let detail = "the request's body did not arrive within --read-timeout; nothing was changed";
            Err(Problem { status: 408, retryable: true, ..ErrorReason::InvalidArgument.because(detail) })
        })
    }
}

/// Keeps the guard until the response's body has ended or its reader has gone.
fn holding<T: Send + Unpin + 'static>(response: Response, guard: Option<T>) -> Response {
    match guard {
        Some(guard) => response.map(|body| Body::new(Holding { body, _guard: guard })),
        None => response,
    }
}

struct Holding<T> {
    body: Body,
    _guard: T,
}

impl<T: Unpin> http_body::Body for Holding<T> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
