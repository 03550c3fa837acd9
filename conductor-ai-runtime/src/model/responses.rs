//! The conversation for openai's Responses API.
//!
//! `genai` writes reasoning without its id, and earlier answers in a form that openai's own schema
//! does not have.

use conductor_ai::{Message, ModelError, ModelReply};
use genai::adapter::AdapterKind;
use genai::chat::{BinarySource, ContentPart};
use serde_json::{Value, json};

use super::messages::{Thought, file_part, result_text};

pub(super) fn input(messages: &[Message]) -> Result<Vec<Value>, ModelError> {
    let mut items = Vec::new();
    for message in messages {
        match message {
            Message::System { text, .. } => items.push(json!({"role": "system", "content": text})),
            Message::User { text, media, .. } if media.is_empty() => {
                items.push(json!({"role": "user", "content": text}))
            }
            Message::User { text, media, .. } => {
                let said = (!text.is_empty()).then(|| Ok(json!({"type": "input_text", "text": text})));
                let content: Vec<Value> =
                    media.iter().map(|url| file(url)).chain(said).collect::<Result<_, _>>()?;
                items.push(json!({"role": "user", "content": content}));
            }
            Message::Assistant(reply) => items.extend(reply_items(reply)),
            Message::Tool { call_id, result, .. } => {
                items.push(json!({"type": "function_call_output", "call_id": call_id, "output": result_text(result)}));
            }
            _ => {}
        }
    }
    Ok(items)
}

fn reply_items(reply: &ModelReply) -> Vec<Value> {
    let (mut blocks, mut said) = (Vec::new(), json!({"role": "assistant", "content": reply.text}));
    for thought in Thought::all_of(reply) {
        match thought {
            Thought::Block(item) => blocks.push(item),
            Thought::Phase(phase) => said["phase"] = phase.into(),
            _ => {}
        }
    }
    let calls = reply.tool_calls.iter().map(|call| {
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments.to_string()})
    });
    let written: Vec<Value> = (!reply.text.is_empty()).then_some(said).into_iter().chain(calls).collect();
    // Reasoning that nothing follows is refused.
    if written.is_empty() { written } else { [blocks, written].concat() }
}

fn file(url: &str) -> Result<Value, ModelError> {
    Ok(match file_part(url, AdapterKind::OpenAIResp)? {
        ContentPart::Binary(file) if !file.is_image() => match file.source {
            BinarySource::Base64(_) => json!({"type": "input_file", "filename": file.name, "file_data": url}),
            BinarySource::Url(_) => json!({"type": "input_file", "file_url": url}),
        },
        _ => json!({"type": "input_image", "detail": "auto", "image_url": url}),
    })
}
