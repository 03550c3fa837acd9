//! What a request does otherwise, once its endpoint has refused it.

use conductor_ai::{ModelApi, ModelErrorKind};
use serde_json::Value;

use super::failure::{Failure, Sequel};
use super::json::list;

/// The names of the field for an answer's schema, and other words of those who refuse it.
const ABOUT_SCHEMA: [&str; 9] = [
    "schema",
    "response_format",
    "text.format",
    "output_config",
    "output format",
    "structured output",
    "response mime type",
    "grammar",
    "union types",
];
/// How providers say that the reasoning in a request is not of this conversation, or not of this account.
const ABOUT_STALE_REASONING: [&str; 6] =
    ["`thinking`", "thinking block", "signature", "encrypted content", "encrypted_content", "'reasoning'"];
/// How they name a call's id. One that went back as it came may be from a model of the same name elsewhere.
const ABOUT_ID: [&str; 3] = ["].id'", "call_id'", "tool_use.id"];
/// Those that every copy of Chat Completions knows, of a message.
const USUAL_FIELDS: [&str; 4] = ["role", "content", "tool_calls", "tool_call_id"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Concession {
    /// This one is not enforced. The answer is checked either way.
    NoAnswerSchema(String),
    /// The endpoint takes back none of its reasoning.
    NoReasoning,
    /// It will not have the reasoning of this conversation so far.
    FreshStart,
    /// It wants reasoning beside each call, even one that another model has made.
    StandInReasoning,
    /// The same for a signature.
    StandInSignature,
    /// Its model has no reasoning to encrypt.
    NoEncryption,
    /// The limit that we chose is more than it has.
    FewerTokens,
}

impl Concession {
    /// Those that may mend `error`, the likeliest first. One that does not change the request is of no use.
    pub fn after(failure: &Failure, api: ModelApi, body: &Value, schema: Option<&Value>) -> Vec<Self> {
        let error = &failure.error;
        if failure.sequel == Sequel::End {
            return Vec::new();
        }
        let words = error.to_string().to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_refusal = error.kind() == ModelErrorKind::BadRequest;
        let is_missing = has(&["missing", "must be passed", "required"]);
        let is_chat = api == ModelApi::ChatCompletions;
        let mut fields =
            list(&body["messages"]).iter().filter_map(Value::as_object).flat_map(|message| message.keys());
        let names_field = fields.any(|field| !USUAL_FIELDS.contains(&field.as_str()) && has(&[field]));
        let rules = [
            (is_chat && is_missing && has(&["reasoning_content"]), Some(Self::StandInReasoning)),
            (is_missing && has(&["thought_signature"]), Some(Self::StandInSignature)),
            (is_chat && !is_missing && (names_field || has(&["extra_content"])), Some(Self::NoReasoning)),
            (has(&["encrypted content is not supported"]), Some(Self::NoEncryption)),
            (has(&ABOUT_STALE_REASONING) || has(&ABOUT_ID), Some(Self::FreshStart)),
            (has(&ABOUT_SCHEMA), schema.map(|schema| Self::NoAnswerSchema(schema.to_string()))),
        ];
        let found = rules
            .into_iter()
            .filter_map(|(applies, concession)| concession.filter(|_| applies && is_refusal));
        let is_about_limit = (is_refusal || error.kind() == ModelErrorKind::ContextTooLong)
            && has(&["max_tokens", "maximum tokens", "output tokens", "in the completion"]);
        found.chain(is_about_limit.then_some(Self::FewerTokens)).collect()
    }

    /// Whether it holds for later calls too. The others are about one conversation.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::FreshStart | Self::FewerTokens)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::NoAnswerSchema(_) => "without the answer's schema",
            Self::NoReasoning | Self::FreshStart => "without its earlier reasoning",
            Self::StandInReasoning | Self::StandInSignature => {
                "with a stand-in for reasoning that is missing"
            }
            Self::NoEncryption => "without encrypted reasoning",
            Self::FewerTokens => "with a lower `max_tokens`",
        }
    }
}
