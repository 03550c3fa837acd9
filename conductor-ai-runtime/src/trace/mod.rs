//! Spans, as OpenTelemetry's conventions for generative AI name and describe them.

#[cfg_attr(not(feature = "otel"), path = "off.rs")]
mod otel;

use std::time::SystemTime;

use conductor_ai::__runtime::Work;
use conductor_ai::{Message, ModelReply, TokenUsage, ToolCall, ToolResult};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::hex;

type Attribute = (&'static str, Value);

/// The conventions' names for providers, where ours differ.
const PROVIDERS: [(&[&str], &str); 7] = [
    (&["openai_resp"], "openai"),
    (&["gemini", "google_gemini"], "gcp.gemini"),
    (&["vertex", "vertex_ai"], "gcp.vertex_ai"),
    (&["bedrock", "aws_bedrock", "bedrock_api"], "aws.bedrock"),
    (&["azure", "azureopenai", "azure_openai"], "azure.ai.openai"),
    (&["xai", "grok"], "x_ai"),
    (&["mistral"], "mistral_ai"),
];

#[derive(Clone, Default)]
pub(crate) struct Tracer {
    backend: Option<otel::Tracer>,
    pub has_content: bool,
}

/// Where a span belongs.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// A W3C `traceparent`. Without one, the span is a child of the current one.
    pub parent: Option<&'a str>,
    pub agent: &'a str,
    pub session: Option<&'a str>,
    pub began: SystemTime,
}

pub(crate) struct Span {
    backend: otel::Span,
    has_content: bool,
}

/// A parent for the spans of a run whose start was not traced, so that they are still one trace.
pub(crate) fn stand_in_parent(run: &str) -> String {
    let digest = Sha256::digest(run);
    format!("00-{}-{}-01", hex(&digest[..16]), hex(&digest[16..24]))
}

impl Tracer {
    pub fn is_on(&self) -> bool {
        self.backend.is_some()
    }

    pub fn agent(&self, scope: Scope<'_>) -> Option<Span> {
        self.span(scope, "invoke_agent", scope.agent, Vec::new())
    }

    /// `model` is `provider/model`.
    pub fn model_call(&self, scope: Scope<'_>, model: &str, messages: &[Message]) -> Option<Span> {
        let (provider, name) = model.split_once('/').unwrap_or(("", model));
        let provider = provider.to_lowercase();
        let provider = PROVIDERS
            .iter()
            .find(|(ours, _)| ours.contains(&&*provider))
            .map_or(&*provider, |(_, theirs)| theirs);
        let attributes =
            vec![("gen_ai.provider.name", json!(provider)), ("gen_ai.request.model", json!(name))];
        let mut span = self.span(scope, "chat", name, attributes)?;
        if !messages.is_empty() {
            span.set_content("gen_ai.input.messages", || messages.iter().map(described).collect());
        }
        Some(span)
    }

    pub fn tool_call(&self, scope: Scope<'_>, call: &ToolCall) -> Option<Span> {
        let id = Some(&call.id).filter(|id| !id.is_empty());
        let attributes = vec![
            ("gen_ai.tool.name", json!(call.name)),
            ("gen_ai.tool.call.id", json!(id)),
            ("gen_ai.tool.type", json!("function")),
        ];
        let mut span = self.span(scope, "execute_tool", &call.name, attributes)?;
        span.set_content("gen_ai.tool.call.arguments", || call.arguments.clone());
        Some(span)
    }

    fn span(
        &self,
        scope: Scope<'_>,
        operation: &str,
        subject: &str,
        mut attributes: Vec<Attribute>,
    ) -> Option<Span> {
        let tracer = self.backend.as_ref()?;
        attributes.extend([
            ("gen_ai.operation.name", json!(operation)),
            ("gen_ai.agent.name", json!(scope.agent)),
            ("gen_ai.conversation.id", json!(scope.session)),
        ]);
        let (name, is_client) = (format!("{operation} {subject}"), operation == "chat");
        let backend = tracer.start(name, is_client, scope.parent, scope.began, attributes);
        Some(Span { backend, has_content: self.has_content })
    }
}

impl Span {
    pub fn traceparent(&self) -> String {
        self.backend.traceparent()
    }

    /// Makes it the parent of the spans that user code begins.
    pub fn around<T: 'static>(span: Option<&Self>, work: Work<T>) -> Work<T> {
        match span {
            Some(span) => span.backend.around(work),
            None => work,
        }
    }

    pub fn set_run(&mut self, execution_id: &str) {
        self.backend.set(("conductor_ai.execution_id", json!(execution_id)));
    }

    pub fn set_usage(&mut self, usage: TokenUsage) {
        self.backend.set(("gen_ai.usage.input_tokens", json!(usage.input)));
        self.backend.set(("gen_ai.usage.output_tokens", json!(usage.output)));
        self.backend.set(("gen_ai.usage.cache_read.input_tokens", json!(usage.cached)));
        self.backend.set(("gen_ai.usage.cache_write.input_tokens", json!(usage.cache_written)));
        self.backend.set(("gen_ai.usage.reasoning.output_tokens", json!(usage.reasoning)));
    }

    /// `cut_short` is the conventions' word for why the reply is not whole.
    pub fn set_reply(&mut self, reply: &ModelReply, cut_short: Option<&str>) {
        let reason = cut_short.unwrap_or(if reply.tool_calls.is_empty() { "stop" } else { "tool_call" });
        self.backend.set(("gen_ai.response.finish_reasons", json!([reason])));
        self.set_content("gen_ai.output.messages", || {
            let mut message = described(&Message::Assistant(reply.clone()));
            message["finish_reason"] = json!(reason);
            json!([message])
        });
    }

    pub fn set_result(&mut self, result: &ToolResult) {
        match result {
            ToolResult::Value(value) => self.set_content("gen_ai.tool.call.result", || value.clone()),
            ToolResult::Error(message) => self.fail("tool_error", message),
        }
    }

    /// The `message` counts as content, since it may quote some.
    pub fn fail(&mut self, kind: &str, message: &str) {
        self.backend.set(("error.type", json!(kind)));
        self.backend.fail(if self.has_content { message } else { "" });
    }

    pub fn end(self, time: SystemTime) {
        self.backend.end(time);
    }

    fn set_content(&mut self, name: &'static str, content: impl FnOnce() -> Value) {
        if self.has_content {
            self.backend.set((name, content().to_string().into()));
        }
    }
}

/// The word for a variant of an error's kind or an outcome, without its fields.
pub(crate) fn kind_of(variant: &impl std::fmt::Debug) -> String {
    format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}

fn described(message: &Message) -> Value {
    let text =
        message.text().filter(|text| !text.is_empty()).map(|text| json!({"type": "text", "content": text}));
    let (role, more) = match message {
        Message::System { .. } => ("system", Vec::new()),
        Message::Assistant(reply) => {
            let part = |call: &ToolCall| {
                // A provider may give them as the text that the model wrote.
                let parsed =
                    call.arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
                json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": parsed.as_ref().unwrap_or(&call.arguments)})
            };
            ("assistant", reply.tool_calls.iter().map(part).collect())
        }
        Message::Tool { call_id, result, .. } => {
            let response = match result {
                ToolResult::Value(value) => value.clone(),
                ToolResult::Error(error) => json!({"error": error}),
            };
            ("tool", vec![json!({"type": "tool_call_response", "id": call_id, "response": response})])
        }
        _ => ("user", Vec::new()),
    };
    json!({"role": role, "parts": text.into_iter().chain(more).collect::<Value>()})
}
