//! What a call does without, once its endpoint has refused it.

use conductor_ai::provider::Request;
use conductor_ai::{Message, ModelError, ModelErrorKind};

/// The names of the field for an answer's schema, and other words of those who refuse it.
const ABOUT_SCHEMA: [&str; 9] = [
    "response_format",
    "json_schema",
    "text.format",
    "output_config",
    "output format",
    "structured output",
    "response mime type",
    "response_json_schema",
    "grammar",
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    /// This one. The answer is checked either way.
    AnswerSchema(String),
    EarlierReasoning,
}

impl Extra {
    pub fn all_in(request: &Request) -> Vec<Self> {
        let has_reasoning =
            |message: &Message| matches!(message, Message::Assistant(reply) if reply.reasoning.is_some());
        let schema = request.answer_schema.as_ref().map(|schema| Self::AnswerSchema(schema.to_string()));
        schema
            .into_iter()
            .chain(request.messages.iter().any(has_reasoning).then_some(Self::EarlierReasoning))
            .collect()
    }

    pub fn name(&self) -> &'static str {
        if *self == Self::EarlierReasoning { "its earlier reasoning" } else { "the answer's schema" }
    }

    pub fn is_refused_by(&self, error: &ModelError) -> bool {
        let phrases: &[&str] =
            if *self == Self::EarlierReasoning { &["reasoning_content"] } else { &ABOUT_SCHEMA };
        let words = error.to_string().to_lowercase();
        error.kind() == ModelErrorKind::BadRequest && phrases.iter().any(|phrase| words.contains(phrase))
    }

    pub fn remove_from(&self, request: &mut Request) {
        if *self != Self::EarlierReasoning {
            request.answer_schema = None;
            return;
        }
        for message in &mut request.messages {
            if let Message::Assistant(reply) = message {
                reply.reasoning = None;
            }
        }
    }
}
