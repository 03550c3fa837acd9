//! The API of gemini.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::reply::Ending;
use super::request::{Transcript, list};
use super::stream::{Frame, words};
use super::{ModelRequest, Reply};

/// `method` is the end of the path, such as `gemini-flash-latest:streamGenerateContent`.
pub(super) fn read(method: &str, body: Value) -> ModelRequest {
    let mut transcript = Transcript::of(&json!({"stream": true}));
    transcript.say(&Value::Null, &body["systemInstruction"]["parts"]);
    for content in list(&body["contents"]) {
        let role = json!(if content["role"] == "model" { "assistant" } else { "user" });
        for part in list(&content["parts"]) {
            if let Some(call) = part.get("functionCall") {
                transcript.call(&call["id"], &call["name"], &call["args"]);
            } else if let Some(result) = part.get("functionResponse") {
                let response = &result["response"];
                transcript.result(
                    &Value::Null,
                    &response.get("output").cloned().unwrap_or_else(|| response.to_string().into()),
                );
            } else if part["text"].is_string() && part["thought"] != true {
                transcript.say(&role, &part["text"]);
            }
        }
    }
    let model = method.rsplit_once(':').map_or(method, |(model, _)| model);
    let declared = json!({"model": model, "tools": body["tools"][0]["functionDeclarations"]});
    ModelRequest { body, ..ModelRequest::new(transcript, declared, "parametersJsonSchema") }
}

pub(super) fn stream(reply: &Reply, calls: &[ToolCall]) -> Vec<Frame> {
    let said = words(&reply.text).map(|word| json!({"text": word}));
    let uses = calls.iter().map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}}));
    let mut parts: Vec<Value> = said.chain(uses).collect();
    // The first call has the signature, or else the last text.
    let signed = parts.len().saturating_sub(calls.len().max(1));
    if let (Some(part), Some(signature)) = (parts.get_mut(signed), reply.signature()) {
        part["thoughtSignature"] = signature.into();
    }
    let thoughts = words(&reply.reasoning).map(|word| json!({"text": word, "thought": true}));
    let piece = |part| {
        Frame::event(&json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})).piece()
    };

    let reason = match reply.ending {
        Ending::CutOff => "MAX_TOKENS",
        Ending::Filtered => "SAFETY",
        Ending::Whole => "STOP",
    };
    let last = json!({
        "candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": reply.usage.input,
            "cachedContentTokenCount": reply.usage.cached,
            "candidatesTokenCount": reply.usage.output.saturating_sub(reply.usage.reasoning),
            "thoughtsTokenCount": reply.usage.reasoning,
        },
    });
    thoughts.chain(parts).map(piece).chain([Frame::event(&last)]).collect()
}
