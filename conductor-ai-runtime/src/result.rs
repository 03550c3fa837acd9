//! What a run gives back.

use std::collections::BTreeMap;
use std::fmt;

use conductor_ai::__runtime::state_of;
use conductor_ai::{Citation, CompletedCall, Message, State, StateView, TokenUsage, ToolResult};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Map;

use crate::versioned::versioned;

/// A run's answer, and how it came about.
///
/// It prints as a transcript, with what members said and the answers that guardrails refused. Its serde form
/// leaves those answers out.
#[derive(Clone, Debug, Default)]
pub struct RunResult {
    pub(crate) execution_id: String,
    pub(crate) text: String,
    pub(crate) state: State,
    pub(crate) messages: Vec<Message>,
    pub(crate) asides: Vec<Aside>,
    pub(crate) tool_calls: Vec<CompletedCall>,
    pub(crate) member_answers: BTreeMap<String, String>,
    pub(crate) usage: BTreeMap<String, TokenUsage>,
}

/// What was said in a run, and is not among its messages.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Aside {
    /// The index of the message that follows it.
    pub before: usize,
    pub member: Option<String>,
    pub message: Message,
    /// An answer that did not count, or what the model was told of that.
    #[serde(skip)]
    pub is_private: bool,
}

impl Aside {
    /// All that was said, in its order.
    pub fn merged(messages: &[Message], asides: &[Self]) -> Vec<Self> {
        let own = |(before, message): (usize, &Message)| Self {
            before,
            member: None,
            message: message.clone(),
            is_private: false,
        };
        let mut all: Vec<Self> = asides.iter().cloned().chain(messages.iter().enumerate().map(own)).collect();
        all.sort_by_key(|said| said.before);
        all
    }

    /// Each is a label and a text.
    fn lines(&self) -> Vec<(String, String)> {
        let speaker = self.member.as_deref().unwrap_or("assistant");
        match &self.message {
            Message::Assistant(reply) => {
                let label = format!("{speaker}{}", if self.is_private { " (not accepted)" } else { "" });
                let said = (!reply.text.is_empty() || reply.tool_calls.is_empty())
                    .then(|| (label, reply.text.clone()));
                let calls = reply
                    .tool_calls
                    .iter()
                    .map(|call| (format!("{speaker} calls {}", call.name), call.arguments.to_string()));
                said.into_iter().chain(calls).collect()
            }
            Message::Tool { name, result: ToolResult::Value(value), .. } => {
                vec![(
                    format!("{name} returns"),
                    value.as_str().map_or_else(|| value.to_string(), str::to_owned),
                )]
            }
            Message::Tool { name, result: ToolResult::Error(error), .. } => {
                vec![(format!("{name} fails"), error.clone())]
            }
            other => {
                let label = match other {
                    Message::System { .. } => "system",
                    _ if self.is_private => "guardrail",
                    _ => "user",
                };
                vec![(label.to_owned(), other.text().unwrap_or_default().to_owned())]
            }
        }
    }
}

/// A refused answer must not reach a log unasked.
impl fmt::Debug for Aside {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Aside").field("member", &self.member).finish_non_exhaustive()
    }
}

impl RunResult {
    /// The run's id.
    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The answer. If the server's model has written a JSON object, it comes back without its spacing.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The state that the tools left.
    pub fn state(&self) -> StateView<'_> {
        (&self.state).into()
    }

    /// Each call as the model made it, with the result as the model saw it. A team's are its members'.
    pub fn tool_calls(&self) -> &[CompletedCall] {
        &self.tool_calls
    }

    /// The conversation, without the instructions and without answers that a guardrail refused.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The sources that a provider's [own search](conductor_ai::Model::provider_tool) has named for the last reply.
    pub fn citations(&self) -> Vec<Citation> {
        let reply = |message: &Message| {
            if let Message::Assistant(reply) = message { Some(reply.citations()) } else { None }
        };
        self.messages.iter().rev().find_map(reply).unwrap_or_default()
    }

    /// The answer of one member of a parallel or sequential team, if that member ran.
    pub fn member_answer(&self, member: &str) -> Option<&str> {
        self.member_answers.get(member).map(String::as_str)
    }

    /// The tokens of all its model calls, those of its guardrails and sub-agents included.
    pub fn usage(&self) -> TokenUsage {
        self.usage.values().copied().sum()
    }

    /// The same for each model that has replied, by its name as `provider/model`.
    pub fn usage_by_model(&self) -> impl Iterator<Item = (&str, TokenUsage)> {
        self.usage.iter().map(|(model, usage)| (model.as_str(), *usage))
    }
}

/// A text's further lines are indented and its control characters escaped, so that none can pass for a label.
impl fmt::Display for RunResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, text) in Aside::merged(&self.messages, &self.asides).iter().flat_map(Aside::lines) {
            for character in format!("{label}: {}", text.trim_end().replace("\r\n", "\n")).chars() {
                match character {
                    '\n' => formatter.write_str("\n    ")?,
                    _ if character.is_control() && character != '\t' => {
                        write!(formatter, "{}", character.escape_debug())?
                    }
                    _ => write!(formatter, "{character}")?,
                }
            }
            writeln!(formatter)?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RunResult")]
struct Form {
    execution_id: String,
    text: String,
    #[serde(serialize_with = "write_state", deserialize_with = "read_state")]
    state: State,
    messages: Vec<Message>,
    #[serde(rename = "member_messages", serialize_with = "write_public")]
    asides: Vec<Aside>,
    tool_calls: Vec<CompletedCall>,
    member_answers: BTreeMap<String, String>,
    #[serde(rename = "usage_by_model")]
    usage: BTreeMap<String, TokenUsage>,
}

versioned!(RunResult, "Form");

fn write_state<S: Serializer>(state: &State, serializer: S) -> Result<S::Ok, S::Error> {
    state.to_map().serialize(serializer)
}

fn read_state<'de, D: Deserializer<'de>>(deserializer: D) -> Result<State, D::Error> {
    Map::deserialize(deserializer).map(state_of)
}

fn write_public<S: Serializer>(asides: &[Aside], serializer: S) -> Result<S::Ok, S::Error> {
    asides.iter().filter(|aside| !aside.is_private).collect::<Vec<_>>().serialize(serializer)
}
