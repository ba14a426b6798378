//! Tells the leader's side of heartbeats that one has not got through.

use axum::{
    http::{HeaderValue, header::CONNECTION},
    response::Response,
};
use sparkgate_proto::ErrorReason;

use crate::{health::Hearing, telemetry::CallRecord};

/// A heartbeat on its way. If its caller gives up first, dropping this notes that it went unheard.
pub struct Beat<'a> {
    hearing: &'a Hearing,
    record: &'a CallRecord,
    checks_callers: bool,
    is_heard: bool,
}

impl<'a> Beat<'a> {
    pub fn new(hearing: &'a Hearing, record: &'a CallRecord, checks_callers: bool) -> Self {
        Self { hearing, record, checks_callers, is_heard: false }
    }

    pub fn answered(mut self, refusal: Option<ErrorReason>, response: &mut Response) {
        self.is_heard = !matches!(refusal, Some(ErrorReason::Overloaded | ErrorReason::ClusterUnavailable));
        if !self.is_heard {
            // The leader may know nothing of this replica's trouble, so the next beat should get the chance of another.
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
    }
}

impl Drop for Beat<'_> {
    fn drop(&mut self) {
        if !self.is_heard {
            let note = self.record.note();
            // A fault that comes before the caller is known can hit any namespace.
            let name = note.name.as_ref().filter(|_| note.user.is_some() || !self.checks_callers);
            self.hearing.note_deaf(name.map_or("", |name| &name.namespace));
        }
    }
}
