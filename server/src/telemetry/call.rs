//! One call's span, metrics and audit line. They are written when the record is dropped, so a caller
//! who hangs up leaves them too.

use std::time::Instant;

use axum::http::HeaderMap;
use opentelemetry::{
    KeyValue,
    global::BoxedSpan,
    trace::{Span, SpanBuilder, SpanKind, Status},
};
use parking_lot::{Mutex, MutexGuard};
use sparkgate_core::name::Name;
use sparkgate_proto::ErrorReason;
use sparkgate_text::clip;

use super::{METRICS, labels, logging::AUDIT, traces};

pub struct CallRecord {
    call: String,
    is_audited: bool,
    protocol: &'static str,
    began: Instant,
    /// Of the call's own span.
    pub traceparent: Option<String>,
    span: Mutex<Option<Box<BoxedSpan>>>,
    note: Mutex<Note>,
}

/// What the edge and the service learn about the call.
#[derive(Default)]
pub struct Note {
    pub user: Option<String>,
    pub name: Option<Name>,
    pub key: Option<String>,
    pub run_id: Option<String>,
    pub effect: Option<Effect>,
    /// Its permit among the calls in flight, until it is answered or begins to wait.
    pub permit: Option<Box<dyn Send>>,
    waits: bool,
}

/// What a change that succeeded has done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Accepted,
    Replayed,
    Kept,
    /// It has stored something that gives the reconciler no work, such as the Cancel of an unknown key.
    Recorded,
    Unchanged,
    DryRun,
}

impl Effect {
    fn name(self) -> &'static str {
        match self {
            Self::Accepted => "ACCEPTED",
            Self::Replayed => "REPLAYED",
            Self::Kept => "KEPT",
            Self::Recorded => "RECORDED",
            Self::Unchanged => "UNCHANGED",
            Self::DryRun => "DRY_RUN",
        }
    }
}

impl CallRecord {
    pub fn begin(call: String, is_audited: bool, protocol: &'static str, headers: &HeaderMap) -> Self {
        let parent = traces::parent(headers.get("traceparent").and_then(|value| value.to_str().ok()));
        let span = traces::start(SpanBuilder::from_name(call.clone()).with_kind(SpanKind::Server), &parent);
        let traceparent = traces::traceparent(span.span_context());
        Self {
            call,
            is_audited,
            protocol,
            began: Instant::now(),
            traceparent,
            span: Mutex::new(Some(Box::new(span))),
            note: Mutex::default(),
        }
    }

    pub fn note(&self) -> MutexGuard<'_, Note> {
        self.note.lock()
    }

    /// From here on the call only waits, which is no work and no measure of the gateway's speed.
    pub fn begins_to_wait(&self) {
        let mut note = self.note();
        (note.permit, note.waits) = (None, true);
    }

    /// The answer, or the beginning of a stream, is on its way.
    pub fn answered(&self, refusal: Option<ErrorReason>) {
        let is_our_fault = matches!(refusal, Some(ErrorReason::ClusterUnavailable | ErrorReason::Overloaded));
        self.end(&refusal.map_or("OK".into(), |reason| reason.to_string()), is_our_fault);
    }

    fn end(&self, outcome: &str, is_our_fault: bool) {
        let Some(mut span) = self.span.lock().take() else { return };
        let (call, note) = (self.call.as_str(), std::mem::take(&mut *self.note()));
        METRICS
            .calls
            .get_or_create(&labels([("call", &call), ("protocol", &self.protocol), ("outcome", &outcome)]))
            .inc();
        if !note.waits {
            METRICS.call_seconds.get_or_create(&labels([("call", &call)])).observe(self.began.elapsed().as_secs_f64());
        }
        if note.effect == Some(Effect::Replayed) {
            METRICS.replays.get_or_create(&labels([("call", &call)])).inc();
        }
        let outcome = note.effect.map_or(outcome, |effect| effect.name());
        // These may be unchecked text of the caller's.
        let (namespace, name) = note.name.map(|name| (clip(&name.namespace, 64), clip(&name.name, 64))).unzip();
        let key = note.key.map(|key| clip(&key, 260));
        if self.is_audited {
            let (user, run, trace_id) = (note.user, note.run_id.as_deref(), traces::trace_id(&self.traceparent));
            tracing::info!(target: AUDIT, user, call, namespace, name, key, outcome, run, trace_id, "audit");
        }
        let known = [
            ("k8s.namespace.name", namespace),
            ("sparkgate.name", name),
            ("sparkgate.run_id", note.run_id),
            ("sparkgate.outcome", Some(outcome.into())),
        ];
        span.set_attributes(known.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?))));
        if is_our_fault {
            span.set_status(Status::error(outcome.to_owned()));
        }
    }
}

impl Drop for CallRecord {
    fn drop(&mut self) {
        self.end("ABANDONED", false);
    }
}
