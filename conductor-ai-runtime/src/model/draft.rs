//! What a stream has brought so far, in any API, and the response that it comes to.

use conductor_ai::__runtime::is_too_deep;
use conductor_ai::provider::{Finish, Live, Response};
use conductor_ai::{Citation, ModelErrorKind, ModelReply, Reasoning, TokenUsage};
use serde_json::{Value, json};

use super::failure::{Failure, Sequel};
use super::json::text;
use super::original::{Original, Slot};
use super::think;
use crate::protocol::limits::{MAX_REPLY_BYTES, MAX_RESULT_DEPTH, reply_too_large};

/// An API may send a part in pieces, and then whole, and then once more with all the others.
const MAX_BYTES_HEARD: usize = 4 * MAX_REPLY_BYTES;

pub(super) struct Draft {
    live: Live,
    splitter: think::Splitter,
    bytes: usize,
    pub reasoning: String,
    pub usage: TokenUsage,
    /// The provider's word for how the reply has ended.
    pub ending: Option<String>,
    pub refusal: Option<String>,
    /// Whether the stream has no more to say.
    pub is_whole: bool,
    citations: Vec<Citation>,
}

impl Draft {
    pub fn new(live: Live) -> Self {
        let (splitter, bytes, reasoning, usage, ending, refusal, is_whole, citations) = Default::default();
        Self { live, splitter, bytes, reasoning, usage, ending, refusal, is_whole, citations }
    }

    /// Passes on a piece of the text, which the codec keeps.
    pub fn text(&mut self, piece: &str) {
        self.count(piece.len());
        self.splitter.add(piece, &self.live);
    }

    pub fn think(&mut self, piece: &str) {
        self.count(piece.len());
        self.live.reasoning(piece);
        self.reasoning.push_str(piece);
    }

    pub fn refuse(&mut self, words: &str) {
        if !words.is_empty() {
            self.count(words.len());
            self.refusal.get_or_insert_default().push_str(words);
        }
    }

    pub fn cite(&mut self, url: &Value, title: &Value) {
        let mut citation = Citation::default();
        (citation.url, citation.title) = (text(url).to_owned(), text(title).to_owned());
        if !citation.url.is_empty() && self.citations.iter().all(|known| known.url != citation.url) {
            self.count(citation.url.len() + citation.title.len());
            self.citations.push(citation);
        }
    }

    /// Says that the codec keeps so many more bytes.
    pub fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    pub fn has_heard(&self) -> bool {
        self.bytes > 0
    }

    pub fn check_size(&self) -> Result<(), Failure> {
        if self.bytes > MAX_BYTES_HEARD { Err(reply_too_large().into()) } else { Ok(()) }
    }

    /// Unless `must_keep` says so, the `original` is kept only if it says more than the `reply`.
    pub fn finish(
        &mut self,
        mut reply: ModelReply,
        mut original: Original,
        must_keep: bool,
    ) -> Result<Response, Failure> {
        let finish = self.how_it_ended()?;
        let first_text = original.slots.iter_mut().find(|slot| matches!(slot, Slot::Text { bytes: 1.., .. }));
        if let Some(Slot::Text { bytes, lead, .. }) = first_text
            && let Some((thought, start)) = think::leading(&reply.text[..*bytes])
        {
            self.reasoning.push_str(thought);
            (*lead, *bytes) = (reply.text.drain(..start).collect(), *bytes - start);
        }
        original.citations = std::mem::take(&mut self.citations);
        let mut reasoning = Reasoning::default();
        reasoning.text = std::mem::take(&mut self.reasoning);
        if must_keep || !original.is_plain() {
            reasoning.opaque = json!(original);
        }
        if is_too_deep(&reasoning.opaque, MAX_RESULT_DEPTH) {
            return Err(Failure::new(
                ModelErrorKind::Other,
                format!("the reply is nested more than {MAX_RESULT_DEPTH} levels deep"),
            ));
        }
        reply.reasoning = (reasoning != Reasoning::default()).then_some(reasoning);
        let mut response = Response::new(reply);
        (response.finish, response.usage) = (finish, self.usage);
        Ok(response)
    }

    /// Endpoints that copy an API bring their own words, and gateways pass on those of any other.
    fn how_it_ended(&self) -> Result<Finish, Failure> {
        if let Some(words) = &self.refusal {
            return Ok(Finish::Filtered(words.clone()));
        }
        let word = self.ending.as_ref().ok_or_else(Failure::broken_off)?;
        let ended = |kind| Failure::new(kind, format!("the provider ended the reply with {word}"));
        match word.to_lowercase().as_str() {
            "stop" | "end_turn" | "stop_sequence" | "completed" | "complete" | "eos" | "eos_token"
            | "tool_use" | "tool_calls" | "tool_call" | "function_call" => Ok(Finish::Whole),
            "length" | "max_tokens" | "max_output_tokens" | "continuation" => Ok(Finish::TokenLimit),
            "model_length" | "model_context_window_exceeded" => Ok(Finish::ContextFull),
            "refusal"
            | "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "sensitive"
            | "safety"
            | "recitation"
            | "language"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "escalation"
            | "model_armor"
            | "image_safety"
            | "image_prohibited_content"
            | "image_recitation" => Ok(Finish::Filtered(word.clone())),
            // The provider keeps a garbled call to itself, so there is none to answer with an error.
            "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call"
            | "schema_enforcement_failed" => {
                let garbled =
                    Failure::new(ModelErrorKind::Unavailable, format!("it has garbled its reply ({word})"));
                Err(Failure { sequel: Sequel::RetryBriefly, ..garbled })
            }
            "error" | "failed" | "abort" | "network_error" | "insufficient_system_resource" => {
                Err(ended(ModelErrorKind::Unavailable))
            }
            "missing_thought_signature" => Err(ended(ModelErrorKind::BadRequest)),
            _ => Err(ended(ModelErrorKind::Other)),
        }
    }
}
