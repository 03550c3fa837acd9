//! What a provider's stream says and `genai` does not pass on.

use std::sync::Mutex;

use conductor_ai::provider::Live;
use genai::chat::{ChatFrameSink, FrameCtx, RawFrameRef};
use serde_json::Value;

use super::completions::Calls;
use super::messages::Thought;
use crate::lock;

/// Sees each frame before `genai` reads it.
pub(super) struct Tap {
    pub live: Live,
    pub notes: Mutex<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub frames: usize,
    pub has_json: bool,
    /// The mark with which a chat completion ends.
    pub is_done: bool,
    /// These two are of such a completion too.
    pub calls: Calls,
    pub finish_reason: Option<String>,
    /// The latest, as the provider wrote it.
    pub usage: Value,
    pub refusal: Option<String>,
    /// Why a response of openai's is incomplete.
    pub incomplete: Option<String>,
    pub error: Option<Value>,
    /// What such a response wants back.
    pub thoughts: Vec<Thought>,
}

impl ChatFrameSink for Tap {
    fn on_frame(&self, _: &FrameCtx, frame: RawFrameRef<'_>) {
        self.live.text("");
        let mut notes = lock(&self.notes);
        notes.frames += 1;
        notes.is_done |= frame.data == "[DONE]";
        if let Some(json) = frame.json() {
            notes.read(&json);
        }
    }
}

impl Notes {
    fn read(&mut self, frame: &Value) {
        self.has_json = true;
        let text = |pointer| frame.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let mut refusal = text("/choices/0/delta/refusal").or(text("/promptFeedback/blockReason"));
        match text("/type") {
            Some("response.refusal.delta") => refusal = text("/delta"),
            Some("response.incomplete") => {
                self.incomplete = text("/response/incomplete_details/reason").map(str::to_owned)
            }
            Some("response.output_item.done") if frame["item"]["encrypted_content"].is_string() => {
                self.thoughts.push(Thought::Block(frame["item"].clone()));
            }
            Some("response.output_item.done") => {
                self.thoughts.extend(text("/item/phase").map(|phase| Thought::Phase(phase.to_owned())));
            }
            Some("response.failed") => self.error = Some(frame["response"]["error"].clone()),
            Some("error") => self.error = Some(frame.get("error").unwrap_or(frame).clone()),
            _ if !frame["error"].is_null() => self.error = Some(frame["error"].clone()),
            _ => {}
        }
        for piece in frame["choices"][0]["delta"]["tool_calls"].as_array().into_iter().flatten() {
            self.calls.add(piece);
        }
        if let Some(reason) = text("/choices/0/finish_reason") {
            self.finish_reason = Some(reason.to_owned());
        }
        if frame["usage"].is_object() {
            self.usage = frame["usage"].clone();
        }
        if let Some(words) = refusal {
            self.refusal.get_or_insert_default().push_str(words);
        }
    }
}
