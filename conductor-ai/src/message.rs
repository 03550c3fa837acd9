//! The conversation between a user, a model and its tools.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One entry of a conversation. Its serde form is stable, so it can be stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// The agent's instructions.
    #[non_exhaustive]
    System {
        /// What they say.
        text: String,
    },
    /// The prompt, or what else a person or a guardrail tells the model.
    #[non_exhaustive]
    User {
        /// What it says.
        text: String,
        /// The URLs of attached files. One from memory is a `data:` URL, or a short reference to the stored file.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        media: Vec<String>,
    },
    /// A reply of the model.
    Assistant(ModelReply),
    /// The result of one of the calls in the reply before it.
    #[non_exhaustive]
    Tool {
        /// The [`ToolCall::id`] of that call.
        call_id: String,
        /// The tool's name.
        name: String,
        /// What the model is told.
        result: ToolResult,
    },
}

impl Message {
    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self::System { text: text.into() }
    }

    /// Something that the user says.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), media: Vec::new() }
    }

    /// Something that the model said.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(ModelReply::new(text))
    }

    /// The result of `call`.
    pub fn tool(call: &ToolCall, result: ToolResult) -> Self {
        Self::Tool { call_id: call.id.clone(), name: call.name.clone(), result }
    }

    /// The text, of any message but a tool's result.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::System { text } | Self::User { text, .. } | Self::Assistant(ModelReply { text, .. }) => {
                Some(text)
            }
            Self::Tool { .. } => None,
        }
    }

    /// The text, to change it.
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::System { text } | Self::User { text, .. } | Self::Assistant(ModelReply { text, .. }) => {
                Some(text)
            }
            Self::Tool { .. } => None,
        }
    }
}

/// What the model answered in one turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelReply {
    /// Unless the model is hosted, the server drops what it says beside tool calls.
    pub text: String,
    /// With none, `text` is the agent's answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What a hosted model thought first, and what else its reply held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

/// A model's thoughts. They go back to it in later turns, and to no other model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reasoning {
    /// As much of them as the provider shows.
    pub text: String,
    /// What else the provider wants back, such as signatures and the results of its own tools, in a form of its own.
    pub opaque: Value,
    /// Whose they are, as `provider/model`. The runtime sets it.
    pub model: String,
}

impl ModelReply {
    /// A reply without tool calls.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The sources that the provider has named for the text, each once, such as after its
    /// [own search](crate::Model::provider_tool). They are kept with the [`reasoning`](Self::reasoning).
    pub fn citations(&self) -> Vec<Citation> {
        let listed = self.reasoning.as_ref().map(|reasoning| &reasoning.opaque["citations"]);
        listed.and_then(|listed| Vec::deserialize(listed).ok()).unwrap_or_default()
    }
}

/// A page that a reply rests on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// Its address, as the provider gave it.
    pub url: String,
    /// Its title, or an empty text.
    pub title: String,
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// An object, by parameter name.
    pub arguments: Value,
}

impl ToolCall {
    /// A call such as a hook may add to a reply.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments }
    }
}

/// How a tool call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolResult {
    /// What the tool returned.
    Value(Value),
    /// Why it failed or was not run.
    Error(String),
}

/// A tool call with its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompletedCall {
    /// The call.
    pub call: ToolCall,
    /// How it ended.
    pub result: ToolResult,
}

impl CompletedCall {
    /// Pairs the two, such as for the test of a hook.
    pub fn new(call: ToolCall, result: ToolResult) -> Self {
        Self { call, result }
    }
}
