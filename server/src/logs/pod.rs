//! The log of one pod, as the kubelet serves it.

use std::io;

use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use sparkgate_core::observed::Pod;

use super::{Position, Raw, lines::STAMP_BYTES};
use crate::{kubernetes::ApiError, target::Target, time::clock};

/// The kubelet filters by whole seconds, and lines can be a little out of order.
const LOOK_BACK: SignedDuration = SignedDuration::from_secs(1);
/// Spark prints as it starts, so a log whose first line is this much later has lost its start.
const FIRST_LINE: SignedDuration = SignedDuration::from_secs(10);

/// What to ask of a pod.
pub struct PodLog<'a> {
    pub namespace: &'a str,
    pub pod: &'a Pod,
    pub follow: bool,
    pub tail_lines: Option<i64>,
    pub after: Option<Position>,
}

impl PodLog<'_> {
    /// `None` if the pod is gone.
    pub async fn open(&self, target: &Target) -> Result<Option<Raw>, ApiError> {
        let mut query = vec![
            ("timestamps", "true".to_owned()),
            ("follow", self.follow.to_string()),
            ("container", self.pod.container.clone()),
        ];
        match self.after {
            Some(position) => query.push(("sinceTime", format!("{:.0}", position.time - LOOK_BACK))),
            None => query.extend(self.tail_lines.map(|lines| ("tailLines", lines.to_string()))),
        }
        let query: Vec<(&str, &str)> = query.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let Some(log) = target.read_log(self.namespace, self.pod, &query).await? else { return Ok(None) };
        let raw = log.map_err(io::Error::other).boxed();
        Ok(Some(if self.after.is_none() && self.tail_lines != Some(0) { self.with_notice(raw) } else { raw }))
    }

    /// The kubelet serves only its newest file, and does not say that there were others. This puts a notice first.
    fn with_notice(&self, raw: Raw) -> Raw {
        let Some(started) = self.pod.started else { return raw };
        let (is_tail, has_ended) = (self.tail_lines.is_some(), !self.pod.may_run());
        let mut raw = raw.fuse();
        let noticed = async_stream::try_stream! {
            let mut head = Vec::new();
            while !head.contains(&b' ') && head.len() < STAMP_BYTES {
                let Some(bytes) = raw.try_next().await? else { break };
                head.extend_from_slice(&bytes);
            }
            let stamp = head.split(|byte| *byte == b' ').next().and_then(|stamp| str::from_utf8(stamp).ok());
            let is_cut = match stamp.and_then(|stamp| stamp.parse::<Timestamp>().ok()) {
                Some(first) => !is_tail && first.duration_since(started) > FIRST_LINE,
                None => head.is_empty() && (has_ended || clock::now().duration_since(started) > FIRST_LINE),
            };
            if is_cut {
                yield format!("{started} [sparkgate] the node has no earlier lines; any that there were are gone with the rotation of its logs\n").into();
            }
            yield head.into();
            while let Some(bytes) = raw.try_next().await? {
                yield bytes;
            }
        };
        noticed.boxed()
    }
}
