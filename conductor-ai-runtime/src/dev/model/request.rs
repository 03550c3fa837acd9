//! What a scripted model was sent, in one form for all providers.

use conductor_ai::provider::OfferedTool;
use conductor_ai::{Message, ModelReply, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::json_length;

/// For a request that sets none.
const OWN_TOKEN_LIMIT: u32 = 16_384;
const MESSAGES_SHOWN: usize = 3;
const MAX_CHARS_SHOWN: usize = 300;

/// One request that a [`ScriptedModel`](super::ScriptedModel) got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The model's name, without its provider.
    pub model: String,
    /// The conversation, beginning with the instructions.
    pub messages: Vec<Message>,
    /// The tools that were offered.
    pub tools: Vec<OfferedTool>,
    /// The request as the provider got it.
    pub body: Value,
}

impl ModelRequest {
    /// The text of the first user message.
    pub fn prompt(&self) -> &str {
        self.messages
            .iter()
            .find(|message| matches!(message, Message::User { .. }))
            .and_then(Message::text)
            .unwrap_or_default()
    }

    /// The result of every tool call so far, oldest first.
    ///
    /// `{"error": text}` is given here as an error. The server sends a model only objects, and its
    /// `{"result": value}` is given as the value.
    pub fn tool_results(&self) -> Vec<&ToolResult> {
        self.messages
            .iter()
            .filter_map(
                |message| if let Message::Tool { result, .. } = message { Some(result) } else { None },
            )
            .collect()
    }

    /// Its last messages and its tools, for a person to read.
    pub(super) fn ending(&self) -> String {
        let last = &self.messages[self.messages.len().saturating_sub(MESSAGES_SHOWN)..];
        let line = |message| {
            json!(message).to_string().chars().take(MAX_CHARS_SHOWN).chain(['\n']).collect::<String>()
        };
        let tools: Vec<&str> = self.tools.iter().map(|tool| &*tool.name).collect();
        format!("{}Its tools: [{}]", last.iter().map(line).collect::<String>(), tools.join(", "))
    }

    /// The most tokens that it allows the reply.
    pub(super) fn token_limit(&self) -> u32 {
        let places = [
            "/max_output_tokens",
            "/max_completion_tokens",
            "/max_tokens",
            "/options/num_predict",
            "/generationConfig/maxOutputTokens",
        ];
        places
            .into_iter()
            .find_map(|place| self.body.pointer(place)?.as_u64()?.try_into().ok())
            .unwrap_or(OWN_TOKEN_LIMIT)
    }

    pub(super) fn new(transcript: Transcript, body: Value, schema_key: &str) -> Self {
        let offered = |tool: &Value| {
            let tool = tool.get("function").unwrap_or(tool);
            let mut offered = OfferedTool::default();
            (offered.name, offered.description) = (text(&tool["name"]), text(&tool["description"]));
            offered.input_schema = tool[schema_key].clone();
            offered
        };
        Self {
            model: text(&body["model"]),
            messages: transcript.messages,
            tools: list(&body["tools"]).map(offered).collect(),
            body,
        }
    }
}

/// Collects messages from a provider's items.
#[derive(Default)]
pub(super) struct Transcript {
    messages: Vec<Message>,
    unanswered: Vec<ToolCall>,
    /// Only a hosted model is streamed, and its text is what it seems.
    is_streamed: bool,
}

impl Transcript {
    pub fn of(body: &Value) -> Self {
        Self { is_streamed: body["stream"] == true, ..Self::default() }
    }

    pub fn say(&mut self, role: &Value, content: &Value) {
        let text = text(content);
        self.messages.extend(match role.as_str() {
            // The server gives every message with tool calls this text.
            Some("assistant") if text.is_empty() || (text == "{}" && !self.is_streamed) => None,
            Some("assistant") => Some(Message::assistant(text)),
            Some("user") => Some(Message::user(text)),
            _ => (!text.is_empty()).then(|| Message::system(text)),
        });
    }

    pub fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let call = ToolCall::new(text(id), text(name), parsed(arguments));
        self.unanswered.push(call.clone());
        if !matches!(self.messages.last(), Some(Message::Assistant(_))) {
            self.messages.push(Message::Assistant(ModelReply::default()));
        }
        if let Some(Message::Assistant(reply)) = self.messages.last_mut() {
            reply.tool_calls.push(call);
        }
    }

    /// Where either has no id, it answers the oldest call that has no result.
    pub fn result(&mut self, id: &Value, output: &Value) {
        let index =
            self.unanswered.iter().position(|call| id.is_null() || call.id.is_empty() || *id == *call.id);
        let call = index
            .map_or_else(|| ToolCall::new(text(id), "", Value::Null), |index| self.unanswered.remove(index));
        let sent = text(output);
        let mut output = parsed(&sent.as_str().into());
        if self.is_streamed && json_length(&output) != sent.len() {
            output = sent.into();
        }
        let only =
            |key| output.get(key).filter(|_| output.as_object().is_some_and(|entries| entries.len() == 1));
        let result =
            match (only("error").and_then(Value::as_str), only("result").filter(|_| !self.is_streamed)) {
                (Some(error), _) => ToolResult::Error(error.to_owned()),
                (_, value) => ToolResult::Value(value.unwrap_or(&output).clone()),
            };
        self.messages.push(Message::tool(&call, result));
    }
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string, or the text of a list of content blocks.
fn text(content: &Value) -> String {
    content
        .as_str()
        .map_or_else(|| list(content).filter_map(|block| block["text"].as_str()).collect(), str::to_owned)
}

fn parsed(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}
