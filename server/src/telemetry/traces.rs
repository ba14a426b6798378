//! OpenTelemetry spans. A run stores its `traceparent`, so whichever replica leads can add to the caller's trace.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use opentelemetry::{
    Context,
    global::{self, BoxedSpan},
    propagation::TextMapPropagator,
    trace::{SpanBuilder, SpanContext, TraceContextExt},
};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};

const TRACEPARENT: &str = "traceparent";

/// Sends spans from a thread of its own. Dropping it sends what is left.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    /// `None` unless the flag or OpenTelemetry's own variables name a receiver.
    pub fn start(endpoint: Option<&url::Url>) -> Result<Option<Self>> {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let mut exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
        match endpoint {
            Some(url) => exporter = exporter.with_endpoint(format!("{}/v1/traces", url.as_str().trim_end_matches('/'))),
            None if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") => {}
            None => return Ok(None),
        }
        let mut resource = Resource::builder();
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name("sparkgate");
        }
        let exporter = exporter.build().context("cannot use --otlp-endpoint")?;
        let provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build();
        global::set_tracer_provider(provider.clone());
        Ok(Some(Self(provider)))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            tracing::warn!("cannot send the last spans: {error}");
        }
    }
}

/// A malformed `traceparent` is none.
pub fn parent(traceparent: Option<&str>) -> Context {
    let carrier: HashMap<String, String> =
        traceparent.map(|text| (TRACEPARENT.into(), text.into())).into_iter().collect();
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}

pub fn start(span: SpanBuilder, parent: &Context) -> BoxedSpan {
    span.start_with_context(&global::tracer("sparkgate"), parent)
}

pub fn traceparent(span: &SpanContext) -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Context::new().with_remote_span_context(span.clone()), &mut carrier);
    carrier.remove(TRACEPARENT)
}

pub fn trace_id(traceparent: &Option<String>) -> Option<&str> {
    traceparent.as_ref()?.split('-').nth(1)
}
