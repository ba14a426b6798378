//! Lets a call in, or answers 401 or 429, and reads its body within bounds of size and time.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    extract::Request,
    http::request::Parts,
    middleware::Next,
    response::Response,
};
use http_body::Frame;
use http_body_util::BodyExt;
use sparkgate_core::{intake, name::Name};
use sparkgate_proto::{ErrorReason, Problem};

use super::{
    beats::Beat,
    connections::{Busy, Peer},
    subject::Subject,
};
use crate::{
    access::{Access, Caller},
    api::{livy, protocol::Protocol, rpc::Rpc},
    concurrency::{FairLimit, Permit},
    flags::Limits,
    health::Hearing,
    kubernetes::budget::{Class, Work},
    service::{invalid_manifest, refused},
    telemetry::{CallRecord, METRICS},
};

/// WatchAll gets one permit for this many of `--max-streams`, since it remembers every run that it has sent.
const WIDE_STREAM_WEIGHT: u32 = 100;
/// For a call that brings no manifest.
const SMALL_BODY: usize = 64 * 1024;
/// A client that is still sending when the connection closes never sees the 413, so this much more is read.
const DISCARD_BYTES: usize = 16 << 20;

pub struct Limiter {
    access: Option<Arc<Access>>,
    calls: Arc<FairLimit>,
    /// A limit of their own, so that no flood of other calls keeps a job from being stopped.
    cancels: Arc<FairLimit>,
    streams: Arc<FairLimit>,
    wide_streams: Arc<FairLimit>,
    /// Those that need no token.
    public_streams: Arc<FairLimit>,
    /// The bytes of the calls' bodies.
    manifests: Arc<FairLimit>,
    read_timeout: Duration,
    hearing: Arc<Hearing>,
}

/// A stream's permit, which is also counted.
struct StreamPermit {
    _permit: Permit,
}

impl StreamPermit {
    fn new(permit: Permit) -> Self {
        METRICS.streams.inc();
        Self { _permit: permit }
    }
}

impl Drop for StreamPermit {
    fn drop(&mut self) {
        METRICS.streams.dec();
    }
}

impl Limiter {
    pub fn new(
        access: Option<Arc<Access>>,
        manifests: Arc<FairLimit>,
        hearing: Arc<Hearing>,
        limits: &Limits,
    ) -> Arc<Self> {
        Arc::new(Self {
            access,
            manifests,
            hearing,
            calls: FairLimit::new(limits.max_calls as usize, "--max-calls"),
            cancels: FairLimit::new(limits.max_calls as usize, "--max-calls"),
            streams: FairLimit::new(limits.max_streams as usize, "--max-streams"),
            wide_streams: FairLimit::new(
                limits.max_streams.div_ceil(WIDE_STREAM_WEIGHT) as usize,
                "--max-streams for WatchAll",
            ),
            public_streams: FairLimit::new(limits.max_calls as usize, "--max-calls for reflection, health and logins"),
            read_timeout: limits.read_timeout,
        })
    }

    /// Passes a call on to its handler, or refuses it. `busy` keeps its connection from counting as idle.
    pub(super) async fn call(
        &self,
        rpc: Rpc,
        protocol: Protocol,
        peer: &Peer,
        busy: Busy,
        request: Request,
        next: Next,
    ) -> Response {
        let (head, body) = request.into_parts();
        let face = if head.uri.path().starts_with(livy::PREFIX) { "livy" } else { protocol.name() };
        let record = Arc::new(CallRecord::begin(rpc.name(), rpc.changes(), face, &head.headers));
        let work = Work::new(if rpc == Rpc::Cancel { Class::Stop } else { Class::Call });
        let beat = (rpc == Rpc::Heartbeat).then(|| Beat::new(&self.hearing, &record, self.access.is_some()));
        let mut response = match work.clone().run(self.let_in(rpc, peer, head, body, &record)).await {
            Ok((request, stream)) => {
                let response = work.run(next.run(request)).await;
                with_guard(response, stream.filter(|_| rpc.streams()).map(|stream| (stream, busy)))
            }
            Err(problem) => protocol.refuse(problem),
        };
        let refusal = protocol.refusal(&response);
        if let Some(beat) = beat {
            beat.answered(refusal, &mut response);
        }
        record.answered(refusal);
        response
    }

    /// The same for a stream that needs no token, such as gRPC's reflection.
    pub(super) async fn public_stream(
        &self,
        protocol: Protocol,
        peer: &Peer,
        request: Request,
        next: Next,
    ) -> Response {
        match peer.enter(&self.public_streams) {
            Ok(permit) => with_guard(next.run(request).await, Some(permit)),
            Err(problem) => protocol.refuse(problem),
        }
    }

    /// The request with its caller and its whole body, and its permit if it is a stream.
    async fn let_in(
        &self,
        rpc: Rpc,
        peer: &Peer,
        mut head: Parts,
        body: Body,
        record: &Arc<CallRecord>,
    ) -> Result<(Request, Option<StreamPermit>), Problem> {
        if peer.is_surplus && rpc != Rpc::Cancel {
            let detail = "the gateway has used all of --max-connections; repeat the same request";
            return Err(ErrorReason::Overloaded.because(detail));
        }
        let permits = if rpc == Rpc::Cancel { &self.cancels } else { &self.calls };
        let rest = (Protocol::of(&head.headers) == Protocol::Rest).then(|| Subject::of_rest(rpc, &head));
        record.note().name = rest.as_ref().map(|subject| subject.name.clone());
        // Until its caller and its namespace are known, a call counts against its connection.
        let unknown = (rest.is_none() || self.access.is_some()).then(|| peer.enter(permits)).transpose()?;
        let caller = match Caller::identify(self.access.as_ref(), peer.ip(), &head.headers, record.clone()).await {
            Ok(caller) => caller,
            Err(problem) => {
                drop(unknown);
                // A client that is still sending would not see the answer. Nothing of the body is kept.
                let _ = self.read(body, 0, |_| Ok(())).await;
                return Err(problem);
            }
        };
        // Each user has shares of its own, since it may turn out to have no right to the namespace that it names.
        let user = caller.user();
        let enter = |permits: &Arc<FairLimit>, name: Option<&Name>| {
            let within = name.into_iter().flat_map(|name| [("namespace", &*name.namespace), ("name", &*name.name)]);
            permits.enter(&user.iter().map(|user| ("user", &**user)).chain(within).collect::<Vec<_>>())
        };
        let known = (rest.is_some() || user.is_some()).then(|| enter(permits, rest.as_ref().map(|it| &it.name)));
        let permit = known.transpose()?.or(unknown);
        let max_body_bytes = SMALL_BODY + if rpc.brings_manifest() { intake::MAX_BYTES } else { 0 };
        let mut blocks = Vec::new();
        let cover = |name: Option<&Name>, bytes: usize, blocks: &mut Vec<Permit>| {
            let owners = user.iter().map(|user| ("user", &**user)).chain(name.map(|it| ("namespace", &*it.namespace)));
            self.manifests.cover(&Vec::from_iter(owners), if rpc.brings_manifest() { bytes } else { 0 }, blocks)
        };
        let body = self
            .read(body, max_body_bytes, |bytes| cover(rest.as_ref().map(|it| &it.name), bytes, &mut blocks))
            .await?;
        let body = body.ok_or_else(|| match rpc.brings_manifest() {
            true => refused(intake::too_large()),
            false => ErrorReason::TooLarge.because("the request exceeds the limit of 64 KiB"),
        })?;
        let (subject, permit) = match rest {
            Some(subject) => (subject, permit),
            None => {
                let subject = Subject::of_grpc(rpc, &body);
                record.note().name = Some(subject.name.clone());
                drop(permit);
                blocks.clear();
                cover(Some(&subject.name), body.len(), &mut blocks)?;
                let permit = enter(permits, Some(&subject.name))?;
                (subject, Some(permit))
            }
        };
        let streams = if rpc == Rpc::WatchAll { &self.wide_streams } else { &self.streams };
        let stream = (rpc.streams() || subject.waits).then(|| enter(streams, Some(&subject.name))).transpose()?;
        // A stream is a call as well until it has begun, since it may begin with a live read.
        record.note().permit = Some(Box::new((permit, blocks)));
        head.extensions.insert(caller);
        Ok((Request::from_parts(head, body.into()), stream.map(StreamPermit::new)))
    }

    /// The body, unless it is longer than the limit. `cover` finds room for so many bytes, or refuses them.
    async fn read(
        &self,
        mut body: Body,
        max_body_bytes: usize,
        mut cover: impl FnMut(usize) -> Result<(), Problem>,
    ) -> Result<Option<Bytes>, Problem> {
        let read = async {
            let (mut bytes, mut length) = (Ok(Vec::new()), 0);
            while length <= DISCARD_BYTES
                && let Some(frame) = body.frame().await
            {
                let frame = frame.map_err(|error| invalid_manifest(format!("the body was cut short: {error}")))?;
                let data = frame.into_data().unwrap_or_default();
                length += data.len();
                if length <= max_body_bytes {
                    bytes = bytes.and_then(|kept| cover(length).map(|()| kept));
                    bytes.iter_mut().for_each(|kept| kept.extend_from_slice(&data));
                }
            }
            (length <= max_body_bytes).then(|| bytes.map(Into::into)).transpose()
        };
        tokio::time::timeout(self.read_timeout, read).await.unwrap_or_else(|_| {
            let detail = "the request's body did not arrive within --read-timeout; nothing was changed";
            Err(Problem { status: 408, retryable: true, ..ErrorReason::InvalidArgument.because(detail) })
        })
    }
}

/// Keeps the guard until the response's body has ended or its reader has gone.
fn with_guard<T: Send + Unpin + 'static>(response: Response, guard: Option<T>) -> Response {
    match guard {
        Some(guard) => response.map(|body| Body::new(GuardedBody { body, _guard: guard })),
        None => response,
    }
}

struct GuardedBody<T> {
    body: Body,
    _guard: T,
}

impl<T: Unpin> http_body::Body for GuardedBody<T> {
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
