//! The Chat Completions API of openai, as the many who copy it have it too.

mod calls;

use conductor_ai::{ModelError, TokenUsage, ToolChoice};
use serde_json::{Value, json};

use self::calls::Calls;
use super::{Codec, NO_SIGNATURE, Outgoing};
use crate::json_length;
use crate::model::catalog::Host;
use crate::model::concession::Concession;
use crate::model::draft::Draft;
use crate::model::json::{append, count, list, merge, merged, object, push, take, text, without_unset};
use crate::model::part::{Part, arguments_text};
use crate::model::turns::{File, PDF, Reply, Turn};

/// The usual field of reasoning.
const REASONING: &str = "reasoning_content";
/// The fields in which reasoning comes, a piece at a time.
const REASONING_FIELDS: [&str; 3] = [REASONING, "reasoning", "reasoning_text"];
/// Those of a delta that are no part of a message in a request.
const PASSING_FIELDS: [&str; 7] =
    ["role", "refusal", "annotations", "index", "channel", "token_id", "token_ids"];

#[derive(Default)]
pub(super) struct Completions {
    text: String,
    calls: Calls,
    /// The other fields of the message.
    fields: Value,
}

impl Codec for Completions {
    fn write(&mut self, outgoing: &Outgoing<'_>) -> Result<Value, ModelError> {
        let (tuning, endpoint) = (&outgoing.request.tuning, outgoing.endpoint);
        let is_ollama = outgoing.model.parts().0.starts_with("ollama");
        // Ollama has no other way to be kept from a call.
        let has_tools = !(is_ollama && tuning.tool_choice == Some(ToolChoice::None));
        let is_new = outgoing.model.family().is_gpt_reasoner() || endpoint.row.host == Host::Azure;
        let max_tokens = match endpoint.row.host {
            // Its own default is very low.
            Host::Fireworks => Some(outgoing.max_tokens_or(32_000)),
            _ => outgoing.max_tokens,
        };
        let thinks = endpoint.row.host == Host::DeepSeek && tuning.reasoning_effort.is_some();
        let mut body = without_unset(json!({
            "model": endpoint.model,
            "stream": true,
            "stream_options": {"include_usage": true},
            (if is_new { "max_completion_tokens" } else { "max_tokens" }): max_tokens,
            "tools": has_tools.then(|| outgoing.tools(|name, description, schema| {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
            })),
            "tool_choice": outgoing.openai_tool_choice(|name| json!({"type": "function", "function": {"name": name}})).filter(|_| has_tools),
            "temperature": tuning.temperature,
            "top_p": tuning.top_p,
            "stop": tuning.stop_sequences,
            "reasoning_effort": tuning.reasoning_effort,
            "thinking": thinks.then(|| json!({"type": "enabled"})),
            "response_format": outgoing.answer_schema().map(|schema| {
                json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}})
            }),
        }));
        let message = |turn| {
            Ok(match turn {
                Turn::System(text) => json!({"role": "system", "content": text}),
                Turn::User { text, files } if files.is_empty() => json!({"role": "user", "content": text}),
                Turn::User { text, files } => {
                    let said = (!text.is_empty()).then(|| Ok(json!({"type": "text", "text": text})));
                    let parts = files.iter().map(|file| file_part(file, is_ollama)).chain(said);
                    json!({"role": "user", "content": parts.collect::<Result<Value, _>>()?})
                }
                Turn::Reply(reply) => reply_message(reply, outgoing),
                Turn::Result { id, text, .. } => {
                    object([("role", "tool".into()), ("tool_call_id", id.into()), ("content", text.into())])
                }
            })
        };
        body["messages"] = outgoing.turns().into_iter().map(message).collect::<Result<_, ModelError>>()?;
        Ok(body)
    }

    fn read(&mut self, mut event: Value, _: usize, draft: &mut Draft) {
        let choice = &event["choices"][0];
        let usages = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]].map(usage_in);
        draft.usage = usages.into_iter().find(|usage| usage.total() > 0).unwrap_or(draft.usage);
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !["", "null"].contains(reason))
        {
            draft.ending = Some(reason.to_owned());
        }
        for page in list(&event["search_results"]) {
            draft.cite(&page["url"], &page["title"]);
        }
        for url in list(&event["citations"]) {
            draft.cite(url, &Value::Null);
        }

        let choice = event.get_mut("choices").and_then(|choices| choices.get_mut(0));
        let delta = choice.and_then(|choice| choice.get_mut("delta")).map(Value::take).unwrap_or_default();
        draft.think(
            REASONING_FIELDS
                .iter()
                .map(|field| text(&delta[field]))
                .find(|piece| !piece.is_empty())
                .unwrap_or_default(),
        );
        draft.refuse(text(&delta["refusal"]));
        for note in list(&delta["annotations"]) {
            draft.cite(&note["url_citation"]["url"], &note["url_citation"]["title"]);
        }
        let Value::Object(delta) = delta else { return };
        for (field, value) in delta {
            match field.as_str() {
                "content" => self.add_content(&value, draft),
                "tool_calls" => list(&value).iter().for_each(|piece| draft.count(self.calls.add(piece))),
                _ if PASSING_FIELDS.contains(&field.as_str()) || value.is_null() || value == "" => {}
                _ => self.add_field(&field, value, draft),
            }
        }
    }

    fn finish(&mut self, draft: &mut Draft) -> Vec<Part> {
        // The reply has that text already, so the field only marks its place.
        for field in REASONING_FIELDS {
            if self.fields[field] == *draft.reasoning {
                merge(&mut self.fields, json!({field: true}));
            }
        }
        let text = Part::Text { text: std::mem::take(&mut self.text), block: Value::Null };
        let mut parts: Vec<Part> = [text].into_iter().chain(self.calls.finish()).collect();
        parts.extend(self.fields.is_object().then(|| Part::Other(self.fields.take())));
        parts
    }
}

impl Completions {
    /// Mistral has a list of passages in place of a text.
    fn add_content(&mut self, content: &Value, draft: &mut Draft) {
        let passages = list(content);
        passages
            .iter()
            .flat_map(|passage| list(&passage["thinking"]))
            .for_each(|thought| draft.think(text(&thought["text"])));
        for piece in passages.iter().map(|passage| text(&passage["text"])).chain([text(content)]) {
            draft.text(piece);
            self.text.push_str(piece);
        }
    }

    fn add_field(&mut self, field: &str, value: Value, draft: &mut Draft) {
        merge(&mut self.fields, json!({}));
        match value {
            Value::String(piece) if REASONING_FIELDS.contains(&field) => {
                draft.count(piece.len());
                append(&mut self.fields, field, &piece);
            }
            Value::Array(items) => items.into_iter().for_each(|item| self.add_item(field, item, draft)),
            other if self.fields[field] != other => {
                draft.count(field.len() + json_length(&other));
                merge(&mut self.fields, json!({field: other}));
            }
            _ => {}
        }
    }

    /// An entry of `reasoning_details` comes in pieces, which have its type and its index.
    fn add_item(&mut self, field: &str, mut item: Value, draft: &mut Draft) {
        let continues = |last: &&mut Value| {
            last["type"] == item["type"]
                && last["index"] == item["index"]
                && text(&last["signature"]).is_empty()
                && ["text", "summary"].iter().any(|key| last[key].is_string())
        };
        let Some(last) =
            self.fields[field].as_array_mut().and_then(|items| items.last_mut()).filter(continues)
        else {
            draft.count(field.len() + json_length(&item));
            return push(&mut self.fields, field, item);
        };
        for key in ["text", "summary"] {
            if let Value::String(piece) = take(&mut item, &format!("/{key}")) {
                draft.count(piece.len());
                append(last, key, &piece);
            }
        }
        merge(last, without_unset(item));
    }
}

fn usage_in(given: &Value) -> TokenUsage {
    let (mut usage, of_input) = (TokenUsage::default(), &given["prompt_tokens_details"]);
    usage.input = count(&given["prompt_tokens"]);
    // Some leave reasoning out of the completion, but not out of the total.
    usage.output =
        count(&given["completion_tokens"]).max(count(&given["total_tokens"]).saturating_sub(usage.input));
    usage.cached = count(&of_input["cached_tokens"]).max(count(&given["prompt_cache_hit_tokens"]));
    usage.cache_written =
        count(&of_input["cache_write_tokens"]).max(count(&given["cache_creation_input_tokens"]));
    usage.reasoning = count(&given["completion_tokens_details"]["reasoning_tokens"]);
    usage
}

fn reply_message(reply: Reply<'_>, outgoing: &Outgoing<'_>) -> Value {
    let mut message = json!({"role": "assistant", "content": ""});
    let mut calls: Vec<Value> = Vec::new();
    for part in reply.parts {
        match part {
            Part::Text { text, .. } => append(&mut message, "content", &text),
            Part::Call { call, written, block } => {
                let arguments = arguments_text(&call, written.as_ref());
                let function = object([("name", call.name.into()), ("arguments", arguments.into())]);
                let own =
                    object([("id", call.id.into()), ("type", "function".into()), ("function", function)]);
                calls.push(merged(block, own));
            }
            Part::Other(fields) => {
                merge(&mut message, Some(fields).filter(Value::is_object).unwrap_or(json!({})))
            }
        }
    }
    for field in REASONING_FIELDS {
        if message[field] == true || (field == REASONING && !reply.is_own) {
            merge(&mut message, json!({field: Some(reply.thought).filter(|thought| !thought.is_empty())}));
        }
    }
    if let Some(first) = calls.first_mut() {
        let needs_reasoning =
            outgoing.endpoint.row.host == Host::DeepSeek || outgoing.concedes(&Concession::StandInReasoning);
        if needs_reasoning && message[REASONING].is_null() {
            // An empty one counts as missing.
            append(&mut message, REASONING, " ");
        }
        if outgoing.concedes(&Concession::StandInSignature) && first["extra_content"].is_null() {
            merge(first, json!({"extra_content": {"google": {"thought_signature": NO_SIGNATURE}}}));
        }
        message["tool_calls"] = calls.into();
    }
    message
}

fn file_part(file: &File<'_>, is_ollama: bool) -> Result<Value, ModelError> {
    match file.data {
        None if is_ollama || !file.is_in_reach() => Err(file.refusal()),
        _ if file.is_image() => Ok(json!({"type": "image_url", "image_url": {"url": file.url}})),
        Some(_) if file.media_type == PDF && !is_ollama => {
            Ok(json!({"type": "file", "file": {"filename": "attachment.pdf", "file_data": file.url}}))
        }
        _ => Err(file.refusal()),
    }
}
