//! One item of a transcript.

use conductor_ai::__runtime::IMAGE_TYPES;
use conductor_ai::{Message, ModelReply, TokenUsage, ToolCall, ToolResult};
use serde::Serialize;
use serde_json::Value;

use crate::journal::{Id, Millis};
use crate::protocol::images;
use crate::protocol::reference::describe;

/// JSON that is longer gets a line for each value.
const MAX_ONE_LINE_BYTES: usize = 100;

#[derive(Serialize)]
pub(in crate::inspector) struct Note {
    pub step: Id,
    /// From the start of the run.
    pub time_ms: Millis,
    pub role: Role,
    pub title: String,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// The first note of a step's outcome has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub took_ms: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<TokenUsage>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::inspector) enum Role {
    /// A prompt, or what else a person has said.
    User,
    Assistant,
    Reasoning,
    Call,
    Result,
    Error,
    /// What a hook, a guardrail or the loop has done.
    Event,
    /// It is shown only with its step.
    Detail,
}

#[derive(Serialize)]
pub(in crate::inspector) struct File {
    pub url: String,
    /// Only one that the run holds has it. The others are elsewhere, and are never fetched.
    pub media_type: Option<String>,
    pub is_image: bool,
}

impl Note {
    /// The timeline gives it its step and its time.
    pub(super) fn new(role: Role, title: impl Into<String>, text: impl Into<String>) -> Self {
        let (title, text) = (title.into(), text.into());
        Self { step: 0, time_ms: 0, role, title, text, files: Vec::new(), took_ms: None, usage: None }
    }

    pub(super) fn with_files(self, urls: &[String]) -> Self {
        let file = |url: &String| {
            let media_type = describe(url).map(|(media_type, _)| media_type);
            let is_image = media_type.is_some_and(|media_type| IMAGE_TYPES.contains(&media_type));
            File { url: url.clone(), media_type: media_type.map(str::to_owned), is_image }
        };
        Self { files: urls.iter().map(file).collect(), ..self }
    }

    pub(super) fn of_result(tool: &str, result: &ToolResult) -> Self {
        match result {
            ToolResult::Value(value) => {
                let (mut value, mut urls) = (value.clone(), Vec::new());
                images::take(&mut value, &mut urls);
                Self::new(Role::Result, format!("{tool} returns"), readable(&value)).with_files(&urls)
            }
            ToolResult::Error(error) => Self::new(Role::Error, format!("{tool} fails"), error),
        }
    }

    pub(super) fn of_call(caller: &str, call: &ToolCall) -> Self {
        Self::new(Role::Call, format!("{caller} calls {}", call.name), readable(&call.arguments))
    }

    pub(super) fn of_reply(speaker: &str, reply: &ModelReply) -> Vec<Self> {
        let reasoning = reply.reasoning.iter().filter(|reasoning| !reasoning.text.is_empty());
        let reasoning =
            reasoning.map(|own| Self::new(Role::Reasoning, format!("{speaker} thinks"), &own.text));
        let has_text = !reply.text.is_empty() || reply.tool_calls.is_empty();
        let calls = reply.tool_calls.iter().map(|call| Self::of_call(speaker, call));
        reasoning
            .chain(has_text.then(|| Self::new(Role::Assistant, speaker, &reply.text)))
            .chain(calls)
            .collect()
    }

    pub(super) fn of_message(speaker: &str, message: &Message) -> Vec<Self> {
        match message {
            Message::Assistant(reply) => Self::of_reply(speaker, reply),
            Message::Tool { name, result, .. } => vec![Self::of_result(name, result)],
            Message::User { text, media, .. } => vec![Self::new(Role::User, "user", text).with_files(media)],
            other => vec![Self::new(Role::Detail, "instructions", other.text().unwrap_or_default())],
        }
    }

    /// For what was said before the run.
    pub(super) fn of_history<'a>(
        speaker: &str,
        messages: impl IntoIterator<Item = &'a Message>,
    ) -> Vec<Self> {
        let notes = messages.into_iter().flat_map(|message| Self::of_message(speaker, message));
        notes.map(|note| Self { title: format!("{} (earlier)", note.title), ..note }).collect()
    }
}

/// A text as it is, and anything else as JSON.
pub(in crate::inspector) fn readable(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => Some(value.to_string())
            .filter(|line| line.len() <= MAX_ONE_LINE_BYTES)
            .unwrap_or_else(|| format!("{value:#}")),
    }
}
