//! Keeps a reply as it came, so that it can go back that way to the model that wrote it.
//!
//! It is stored as a `Reasoning::opaque`. The text and the calls stay in the reply itself, and only their places are
//! kept here. So nothing large is stored twice, and what a hook or a guardrail has replaced is gone.

use conductor_ai::{Citation, ModelApi, ModelReply, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::part::Part;

/// Longer arguments go back as equal JSON, in our own spacing.
const MAX_WRITTEN_BYTES: usize = 4096;
/// A block with no more than these says nothing that we would not write ourselves.
const ORDINARY_KEYS: [&str; 3] = ["type", "role", "status"];

#[derive(Serialize, Deserialize)]
pub(super) struct Original {
    pub api: ModelApi,
    pub slots: Vec<Slot>,
    /// A hash of all that its reasoning is bound to, for a model that binds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binding: Option<String>,
    /// The provider had refused the reasoning of the replies before this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_fresh_start: bool,
    /// `ModelReply::citations` reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
}

/// A [`Part`], without what the reply holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Slot {
    Text {
        /// How much of the reply's text it has.
        bytes: usize,
        /// The `<think>` passage that stood before that.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        lead: String,
        block: Value,
    },
    Call {
        name: String,
        /// The arguments as the model wrote them, if we would write them otherwise.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        written: Option<String>,
        block: Value,
    },
    Other(Value),
}

impl Original {
    pub fn new(api: ModelApi, slots: Vec<Slot>) -> Self {
        Self { api, slots, binding: None, is_fresh_start: false, citations: Vec::new() }
    }

    /// Moves the text and the calls of `parts` into `reply`.
    pub fn apart(api: ModelApi, parts: Vec<Part>, reply: &mut ModelReply) -> Self {
        let slot = |part| match part {
            Part::Text { text, block } => {
                reply.text.push_str(&text);
                Slot::Text { bytes: text.len(), lead: String::new(), block }
            }
            Part::Call { call, written, block } => {
                let is_worth_keeping = |text: &String| {
                    let ours = || call.arguments.to_string();
                    (1..=MAX_WRITTEN_BYTES).contains(&text.trim().len()) && *text != ours()
                };
                let (name, written) = (call.name.clone(), written.filter(is_worth_keeping));
                reply.tool_calls.push(call);
                Slot::Call { name, written, block }
            }
            Part::Other(block) => Slot::Other(block),
        };
        Self::new(api, parts.into_iter().map(slot).collect())
    }

    /// That of `reply`, if it was written in this API.
    pub fn of(reply: &ModelReply, api: ModelApi) -> Option<Self> {
        Self::deserialize(&reply.reasoning.as_ref()?.opaque).ok().filter(|own| own.api == api)
    }

    /// Whether the text and the calls alone give the same.
    pub fn is_plain(&self) -> bool {
        let is_plain = |(index, slot): (usize, &Slot)| match slot {
            Slot::Text { bytes, lead, block } => {
                (index == 0 || *bytes == 0) && lead.is_empty() && says_nothing(block)
            }
            Slot::Call { written, block, .. } => written.is_none() && says_nothing(block),
            Slot::Other(_) => false,
        };
        !self.is_fresh_start && self.citations.is_empty() && self.slots.iter().enumerate().all(is_plain)
    }

    /// The parts of `reply`, whose text and calls may have been changed since.
    pub fn parts(self, reply: &ModelReply) -> Vec<Part> {
        let lengths = self
            .slots
            .iter()
            .filter_map(|slot| if let Slot::Text { bytes, .. } = slot { Some(*bytes) } else { None });
        let mut texts = split(&reply.text, &lengths.collect::<Vec<_>>()).into_iter();
        let (mut calls, mut parts): (Vec<&ToolCall>, _) = (reply.tool_calls.iter().collect(), Vec::new());
        for slot in self.slots {
            parts.extend(match slot {
                Slot::Text { lead, block, .. } => {
                    texts.next().map(|text| Part::Text { text: lead + text, block })
                }
                Slot::Call { name, written, block } => {
                    calls.iter().position(|call| call.name == name).map(|index| {
                        let call = calls.remove(index).clone();
                        Part::Call { written: written.filter(|text| is_text_of(text, &call)), call, block }
                    })
                }
                Slot::Other(block) => Some(Part::Other(block)),
            });
        }
        // Providers refuse a text that is blank.
        if let Some(text) = texts.next().filter(|text| !text.trim().is_empty()) {
            let first_call =
                parts.iter().position(|part| matches!(part, Part::Call { .. })).unwrap_or(parts.len());
            parts.insert(first_call, Part::Text { text: text.to_owned(), block: Value::Null });
        }
        parts.extend(calls.into_iter().map(|call| Part::Call {
            call: call.clone(),
            written: None,
            block: Value::Null,
        }));
        parts
    }
}

/// Drops the written form of the arguments that a hook has changed, so that what it has removed is gone.
pub(crate) fn without_changed_arguments(mut reply: ModelReply) -> ModelReply {
    let Some(opaque) = reply.reasoning.as_mut().map(|reasoning| &mut reasoning.opaque) else { return reply };
    let Ok(mut original) = Original::deserialize(&*opaque) else { return reply };
    for slot in &mut original.slots {
        if let Slot::Call { written, .. } = slot {
            written.take_if(|text| !reply.tool_calls.iter().any(|call| is_text_of(text, call)));
        }
    }
    *opaque = serde_json::json!(original);
    reply
}

fn is_text_of(text: &str, call: &ToolCall) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|arguments| arguments == call.arguments)
}

/// Pieces of these `lengths`, and at least one. If the text does not have them, the last piece is all of it.
fn split<'a>(text: &'a str, lengths: &[usize]) -> Vec<&'a str> {
    let mut rest = text;
    let piece = |bytes: &usize| {
        let piece;
        (piece, rest) = rest.split_at_checked(*bytes)?;
        Some(piece)
    };
    let pieces: Option<Vec<_>> = lengths.iter().map(piece).collect();
    pieces
        .filter(|_| rest.is_empty())
        .unwrap_or_else(|| lengths.iter().skip(1).map(|_| "").chain([text]).collect())
}

pub(super) fn says_nothing(block: &Value) -> bool {
    match block {
        Value::Null => true,
        Value::Array(items) => items.iter().all(says_nothing),
        Value::Object(entries) => {
            entries.iter().all(|(key, value)| ORDINARY_KEYS.contains(&key.as_str()) || says_nothing(value))
        }
        _ => false,
    }
}
