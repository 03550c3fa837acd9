//! Sends one request through `genai`, and reads the stream of its reply.

use std::sync::{Arc, Mutex};

use conductor_ai::provider::{Finish, Live, Request, Response};
use conductor_ai::{ModelError, ModelErrorKind, ModelReply, Reasoning, TokenUsage, ToolCall};
use futures_util::StreamExt;
use genai::Client;
use genai::chat::{ChatStream, ChatStreamEvent, StopReason, StreamEnd, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access;
use super::failure::explain;
use super::frames::{Notes, Tap};
use super::messages::Thought;
use super::request::Outgoing;
use crate::lock;
use crate::protocol::limits::{MAX_REPLY_BYTES, reply_too_large};

pub(super) async fn call(
    client: &Client,
    access: &Access,
    request: &Request,
    live: &Live,
) -> Result<Response, ModelError> {
    let (outgoing, tap) =
        (Outgoing::new(request, access), Arc::new(Tap { live: live.clone(), notes: Mutex::default() }));
    let mut options = outgoing.options()?;
    options.raw_frame_sink = Some(Arc::<Tap>::clone(&tap));
    let failed = |error| explain(Some(&error), &Notes::default());
    let target = outgoing.target(client.resolve_service_target(outgoing.model()).await.map_err(failed)?);
    let stream =
        client.exec_chat_stream(target, outgoing.chat()?, Some(&options)).await.map_err(failed)?.stream;

    let end = read(stream, live, &tap).await;
    let notes = std::mem::take(&mut *lock(&tap.notes));
    match (end, notes.refusal.clone()) {
        (Ok(end), _) => response(end, notes),
        // Gemini says that it has blocked a prompt, and sends no reply at all.
        (Err(_), Some(words)) => {
            let mut response = Response::default();
            response.finish = Finish::Filtered(words);
            Ok(response)
        }
        (Err(error), None) => Err(error),
    }
}

async fn read(mut stream: ChatStream, live: &Live, tap: &Tap) -> Result<StreamEnd, ModelError> {
    let (mut text, mut reasoning) = (String::new(), String::new());
    loop {
        match stream.next().await.transpose() {
            Ok(Some(ChatStreamEvent::Chunk(piece))) => {
                live.text(&piece.content);
                text.push_str(&piece.content);
            }
            Ok(Some(ChatStreamEvent::ReasoningChunk(piece))) => {
                live.reasoning(&piece.content);
                reasoning.push_str(&piece.content);
            }
            Ok(Some(ChatStreamEvent::ToolCallChunk(piece))) => {
                let bytes = piece.tool_call.fn_arguments.as_str().map_or(0, str::len);
                if bytes.max(lock(&tap.notes).calls.bytes) > MAX_REPLY_BYTES {
                    return Err(reply_too_large());
                }
            }
            Ok(Some(ChatStreamEvent::End(end))) => return Ok(end),
            Ok(Some(_)) => {}
            Ok(None) => return end_without_mark(text, reasoning, &lock(&tap.notes)),
            Err(error) => return Err(explain(Some(&error), &lock(&tap.notes))),
        }
    }
}

/// Some copies of Chat Completions say why a reply has ended, and then just close the stream.
fn end_without_mark(text: String, reasoning: String, notes: &Notes) -> Result<StreamEnd, ModelError> {
    Ok(StreamEnd {
        captured_stop_reason: Some(notes.finish_reason.clone().ok_or_else(|| explain(None, notes))?.into()),
        captured_content: Some(text.into()),
        captured_reasoning_content: Some(reasoning),
        captured_usage: Usage::deserialize(&notes.usage).ok(),
        ..StreamEnd::default()
    })
}

fn response(end: StreamEnd, notes: Notes) -> Result<Response, ModelError> {
    let finish = finish(end.captured_stop_reason, &notes)?;
    let content = end.captured_content.unwrap_or_default();
    let thoughts = if notes.thoughts.is_empty() { Thought::all_in(&content) } else { notes.thoughts };
    let mut reasoning = Reasoning::default();
    reasoning.text = end.captured_reasoning_content.unwrap_or_default();
    reasoning.opaque = if thoughts.is_empty() { Value::Null } else { json!(thoughts) };

    let mut reply = ModelReply::new(content.texts().concat());
    reply.reasoning = (reasoning != Reasoning::default()).then_some(reasoning);
    reply.tool_calls = notes.calls.finish();
    if reply.tool_calls.is_empty() {
        reply.tool_calls.extend(content.into_tool_calls().into_iter().map(|call| {
            // Where the provider has given no id, `genai` makes one that other providers refuse.
            let id = if call.call_id.starts_with("call#") { String::new() } else { call.call_id };
            ToolCall::new(id, call.fn_name, call.fn_arguments)
        }));
    }
    let mut response = Response::new(reply);
    (response.finish, response.usage) = (finish, usage(&end.captured_usage.unwrap_or_default()));
    if let Some(anthropics) = notes.usage["output_tokens_details"]["thinking_tokens"].as_u64() {
        response.usage.reasoning = anthropics;
    }
    Ok(response)
}

fn finish(reason: Option<StopReason>, notes: &Notes) -> Result<Finish, ModelError> {
    if notes.error.is_some() {
        return Err(explain(None, notes));
    }
    if let Some(words) =
        notes.refusal.clone().or(notes.incomplete.clone().filter(|reason| reason.contains("filter")))
    {
        return Ok(Finish::Filtered(words));
    }
    match reason {
        None if notes.is_done && notes.has_json => Ok(Finish::Whole),
        None => Err(explain(None, notes)),
        Some(StopReason::Completed(_) | StopReason::ToolCall(_) | StopReason::StopSequence(_)) => {
            Ok(Finish::Whole)
        }
        Some(StopReason::MaxTokens(word)) if word.starts_with("model_") => Ok(Finish::ContextFull),
        Some(StopReason::MaxTokens(_)) => Ok(Finish::TokenLimit),
        Some(StopReason::ContentFilter(word)) => Ok(Finish::Filtered(word)),
        Some(StopReason::Other(word)) => match word.to_lowercase().as_str() {
            "eos" | "eos_token" | "tool_call" => Ok(Finish::Whole),
            "guardrail_intervened" | "content_filtered" => Ok(Finish::Filtered(word)),
            // Gemini keeps a garbled call to itself, so there is none to answer with an error.
            "malformed_function_call" | "unexpected_tool_call" => {
                Err(ModelError::new(ModelErrorKind::Unavailable, format!("it has garbled a call ({word})")))
            }
            _ => Err(ModelError::new(
                ModelErrorKind::Other,
                format!("the provider ended the reply with {word}"),
            )),
        },
    }
}

fn usage(given: &Usage) -> TokenUsage {
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or(0);
    let (of_input, of_output) =
        (given.prompt_tokens_details.as_ref(), given.completion_tokens_details.as_ref());
    let mut usage = TokenUsage::default();
    usage.input = count(given.prompt_tokens);
    usage.cached = count(of_input.and_then(|details| details.cached_tokens));
    usage.cache_written = count(of_input.and_then(|details| details.cache_creation_tokens));
    usage.reasoning = count(of_output.and_then(|details| details.reasoning_tokens));
    // Gemini gives no count for a reply that is all reasoning.
    usage.output = count(given.completion_tokens).max(usage.reasoning);
    usage
}
