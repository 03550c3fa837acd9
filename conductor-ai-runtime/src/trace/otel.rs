//! Hands spans to OpenTelemetry.

use std::sync::Arc;
use std::time::SystemTime;

use conductor_ai::__runtime::Work;
use opentelemetry::context::FutureExt;
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::{
    SpanBuilder, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{Array, Context, KeyValue};
use serde_json::Value;

use super::Attribute;

#[derive(Clone)]
pub(super) struct Tracer(Arc<BoxedTracer>);

pub(super) struct Span(Context);

impl super::Tracer {
    pub fn with(self, tracer: BoxedTracer) -> Self {
        Self { backend: Some(Tracer(Arc::new(tracer))), ..self }
    }
}

impl Tracer {
    pub fn start(
        &self,
        name: String,
        is_client: bool,
        parent: Option<&str>,
        time: SystemTime,
        attributes: Vec<Attribute>,
    ) -> Span {
        let parent = parent
            .and_then(remote)
            .map_or_else(Context::current, |parent| Context::new().with_remote_span_context(parent));
        let builder = SpanBuilder::from_name(name)
            .with_kind(if is_client { SpanKind::Client } else { SpanKind::Internal })
            .with_start_time(time)
            .with_attributes(attributes.into_iter().filter_map(key_value));
        Span(parent.with_span(builder.start_with_context(&*self.0, &parent)))
    }
}

impl Span {
    pub fn traceparent(&self) -> String {
        let span = self.0.span();
        let ids = span.span_context();
        format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags())
    }

    pub fn around<T: 'static>(&self, work: Work<T>) -> Work<T> {
        let context = self.0.clone();
        match work {
            Work::Async(body) => Work::Async(Box::pin(body.with_context(context))),
            Work::Blocking(body) => Work::Blocking(Box::new(move || {
                let _current = context.attach();
                body()
            })),
        }
    }

    pub fn set(&mut self, attribute: Attribute) {
        self.0.span().set_attributes(key_value(attribute));
    }

    pub fn fail(&mut self, message: &str) {
        self.0.span().set_status(Status::error(message.to_owned()));
    }

    pub fn end(self, time: SystemTime) {
        self.0.span().end_with_timestamp(time);
    }
}

fn remote(traceparent: &str) -> Option<SpanContext> {
    let [_, trace, span, flags] = traceparent.split('-').collect::<Vec<_>>()[..] else { return None };
    let (trace, span) = (TraceId::from_hex(trace).ok()?, SpanId::from_hex(span).ok()?);
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?);
    Some(SpanContext::new(trace, span, flags, true, TraceState::NONE)).filter(SpanContext::is_valid)
}

fn key_value((name, value): Attribute) -> Option<KeyValue> {
    Some(match value {
        Value::String(text) => KeyValue::new(name, text),
        Value::Number(number) => KeyValue::new(name, number.as_i64()?),
        Value::Array(items) => {
            let texts = items.iter().filter_map(Value::as_str).map(|text| text.to_owned().into());
            KeyValue::new(name, opentelemetry::Value::Array(Array::String(texts.collect())))
        }
        _ => return None,
    })
}
