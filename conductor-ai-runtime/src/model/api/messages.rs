//! The Messages API of anthropic.

use conductor_ai::__runtime::{Family, MIN_THINKING_BUDGET};
use conductor_ai::{ModelError, ReasoningEffort, TokenUsage, ToolChoice};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Codec, Outgoing};
use crate::hex;
use crate::json_length;
use crate::model::catalog::Host;
use crate::model::draft::Draft;
use crate::model::json::{append, count, list, merge, merged, push, take, text, without_unset};
use crate::model::part::Part;
use crate::model::turns::{File, PDF, Reply, Turn};

/// The first version that binds its thinking to all that came before it.
const BINDS_THINKING: (u32, u32) = (5, 1);
/// Where the pieces of a block's `input` are gathered.
const PARTIAL_INPUT: &str = "partial_json";

#[derive(Default)]
pub(super) struct Messages {
    /// Of all that the request holds, for a model that binds its thinking.
    prefix: Option<Sha256>,
    /// Each with its index in the stream, until the reply is paused.
    blocks: Vec<(Value, Value)>,
    /// How many of them have been sent back after a pause.
    resumed: usize,
    /// As the provider writes it, of the latest request.
    usage: Value,
    before_pause: TokenUsage,
}

impl Codec for Messages {
    fn write(&mut self, outgoing: &Outgoing<'_>) -> Result<Value, ModelError> {
        let (tuning, turns) = (&outgoing.request.tuning, outgoing.turns());
        let version =
            if let Family::Claude(version) = outgoing.model.family() { Some(version) } else { None };
        let system = turns
            .iter()
            .filter_map(|turn| if let Turn::System(text) = turn { Some(text_block(text)) } else { None });
        let mut system: Vec<Value> = system.collect();
        let tools = outgoing.tools(|name, description, schema| json!({"name": name, "description": description, "input_schema": schema}));
        let binds = version.is_some_and(|version| version >= BINDS_THINKING);
        self.prefix = binds.then(|| hashed(hashed(Sha256::new(), "system", &system), "tools", &tools));
        let mut messages = self.messages(turns)?;
        if outgoing.model.is_anthropics() && outgoing.model.cache_marks != Some(false) {
            mark_for_cache(&mut system, &mut messages);
        }

        let max_tokens = outgoing.max_tokens_or(match version {
            Some(version) if version >= (4, 5) => 64_000,
            Some(version) if version >= (3, 7) => 32_000,
            Some((3, 5)) => 8192,
            Some(_) => 4096,
            None => outgoing.request.max_tokens,
        });
        let (thinking, effort) = thinking(outgoing, max_tokens);
        let format = outgoing.answer_schema().map(|schema| json!({"type": "json_schema", "schema": schema}));
        let is_on_vertex = outgoing.endpoint.row.host == Host::Vertex;
        let mut body = without_unset(json!({
            "model": (!is_on_vertex).then_some(&outgoing.endpoint.model),
            "anthropic_version": is_on_vertex.then_some("vertex-2023-10-16"),
            "stream": true,
            "max_tokens": max_tokens,
            "system": system,
            "tools": tools,
            "tool_choice": tuning.tool_choice.as_ref().map(|choice| match choice {
                ToolChoice::Tool(name) => json!({"type": "tool", "name": name}),
                ToolChoice::None => json!({"type": "none"}),
                _ => json!({"type": "any"}),
            }),
            "temperature": tuning.temperature,
            "top_p": tuning.top_p,
            "stop_sequences": tuning.stop_sequences,
            "thinking": thinking,
            "output_config": (effort.is_some() || format.is_some()).then(|| without_unset(json!({"effort": effort, "format": format}))),
        }));
        let message = |(role, blocks): (&str, Vec<Value>)| {
            Value::from_iter([("role", Value::from(role)), ("content", blocks.into())])
        };
        body["messages"] = messages.into_iter().map(message).collect();
        Ok(body)
    }

    fn read(&mut self, mut event: Value, bytes: usize, draft: &mut Draft) {
        let index = take(&mut event, "/index");
        match text(&event["type"]) {
            "message_start" => self.count(take(&mut event, "/message/usage"), draft),
            "content_block_start" => {
                let block = take(&mut event, "/content_block");
                draft.count(bytes);
                draft.text(text(&block["text"]));
                draft.think(text(&block["thinking"]));
                self.blocks.push((index, block));
            }
            "content_block_delta" => self.add(index, &event["delta"], draft),
            "message_delta" => {
                draft.ending =
                    event["delta"]["stop_reason"].as_str().map(str::to_owned).or(draft.ending.take());
                self.count(take(&mut event, "/usage"), draft);
            }
            "message_stop" => draft.is_whole = true,
            _ => {}
        }
    }

    fn resume(&mut self, body: &mut Value, draft: &mut Draft) -> bool {
        if draft.ending.as_deref() != Some("pause_turn") {
            return false;
        }
        let parts: Vec<Part> =
            self.blocks[self.resumed..].iter().map(|(_, block)| part_of(block.clone())).collect();
        if self.resumed == 0 {
            push(body, "messages", json!({"role": "assistant", "content": []}));
        }
        if let Some(reply) = body["messages"].as_array_mut().and_then(|messages| messages.last_mut()) {
            for block in blocks_of(&parts) {
                push(reply, "content", block);
            }
        }
        (self.resumed, self.usage, self.before_pause) = (self.blocks.len(), Value::Null, draft.usage);
        (draft.ending, draft.is_whole) = (None, false);
        true
    }

    fn finish(&mut self, draft: &mut Draft) -> Vec<Part> {
        for citation in self.blocks.iter().flat_map(|(_, block)| list(&block["citations"])) {
            draft.cite(&citation["url"], &citation["title"]);
        }
        self.blocks.drain(..).map(|(_, block)| part_of(block)).collect()
    }

    fn binding(&self, parts: &[Part]) -> Option<String> {
        binding(self.prefix.as_ref()?, &blocks_of(parts))
    }
}

impl Messages {
    /// Each is a role and its blocks.
    fn messages(&mut self, turns: Vec<Turn<'_>>) -> Result<Vec<(&'static str, Vec<Value>)>, ModelError> {
        let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
        for turn in turns {
            let is_result = matches!(turn, Turn::Result { .. });
            let (role, blocks) = match turn {
                Turn::System(_) => continue,
                Turn::User { text, files } => {
                    let said = (!text.is_empty()).then(|| Ok(text_block(text)));
                    ("user", files.iter().map(file_block).chain(said).collect::<Result<_, _>>()?)
                }
                Turn::Reply(reply) => ("assistant", self.valid_blocks(&reply)),
                Turn::Result { id, text, is_error, .. } => {
                    let block = json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error.then_some(true)});
                    ("user", vec![without_unset(block)])
                }
            };
            self.prefix = self.prefix.take().map(|prefix| hashed(prefix, role, &blocks));
            match messages.last_mut() {
                Some(("user", results)) if is_result => results.extend(blocks),
                _ => messages.push((role, blocks)),
            }
        }
        Ok(messages)
    }

    /// Without its thinking, if anything that this is bound to has changed, since the provider would refuse it.
    fn valid_blocks(&self, reply: &Reply<'_>) -> Vec<Value> {
        let mut blocks = blocks_of(&reply.parts);
        if let Some(prefix) = self.prefix.as_ref().filter(|_| reply.binding.is_some())
            && binding(prefix, &blocks) != reply.binding
        {
            blocks.retain(|block| !is_thinking(block));
        }
        blocks
    }

    fn add(&mut self, index: Value, delta: &Value, draft: &mut Draft) {
        let place = self.blocks[self.resumed..].iter().rposition(|(own, _)| *own == index);
        let place = place.map_or(self.blocks.len(), |place| place + self.resumed);
        if place == self.blocks.len() {
            draft.count(size_of::<(Value, Value)>());
            self.blocks
                .push((index, json!({"type": if delta["text"].is_string() { "text" } else { "thinking" }})));
        }
        let block = &mut self.blocks[place].1;
        for (key, value) in delta.as_object().into_iter().flatten().filter(|(key, _)| *key != "type") {
            match (key.as_str(), value) {
                ("text", Value::String(piece)) => draft.text(piece),
                ("thinking", Value::String(piece)) => draft.think(piece),
                _ => draft.count(key.len() + value.as_str().map_or_else(|| json_length(value), str::len)),
            }
            match value {
                Value::String(piece) => append(block, key, piece),
                _ if key == "citation" => push(block, "citations", value.clone()),
                _ => merge(block, json!({key: value})),
            }
        }
    }

    fn count(&mut self, usage: Value, draft: &mut Draft) {
        let Value::Object(mut given) = usage else { return };
        given.retain(|_, count| !count.is_null() && *count != 0);
        merge(&mut self.usage, given.into());
        let mut usage = TokenUsage::default();
        [usage.input, usage.cached, usage.cache_written, usage.output] =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
                .map(|key| count(&self.usage[key]));
        usage.input = usage.input.saturating_add(usage.cached).saturating_add(usage.cache_written);
        usage.reasoning = count(&self.usage["output_tokens_details"]["thinking_tokens"]);
        draft.usage = [self.before_pause, usage].into_iter().sum();
    }
}

/// The field `thinking`, and the effort. An older model takes its effort as a share of the tokens.
fn thinking(outgoing: &Outgoing<'_>, max_tokens: u32) -> (Option<Value>, Option<ReasoningEffort>) {
    let (tuning, tokens) = (&outgoing.request.tuning, max_tokens.min(outgoing.request.max_tokens));
    let budget = match (tuning.thinking_budget, tuning.reasoning_effort) {
        (None, None) => return (None, None),
        (Some(budget), _) => budget,
        (None, effort) if outgoing.model.takes_adaptive_thinking() => {
            return (Some(json!({"type": "adaptive", "display": "summarized"})), effort);
        }
        (None, Some(ReasoningEffort::Low)) => MIN_THINKING_BUDGET,
        (None, Some(ReasoningEffort::High)) => tokens / 4 * 3,
        (None, Some(_)) => tokens / 2,
    };
    (Some(json!({"type": "enabled", "budget_tokens": budget.max(MIN_THINKING_BUDGET)})), None)
}

/// Marks the instructions, the end of the request, and where the request before it ended. The last
/// is for a turn with more blocks than anthropic looks back over.
fn mark_for_cache(system: &mut [Value], messages: &mut [(&str, Vec<Value>)]) {
    let mark = |blocks: &mut [Value]| {
        if let Some(block) = blocks.last_mut().filter(|block| !is_thinking(block)) {
            merge(block, json!({"cache_control": {"type": "ephemeral"}}));
        }
    };
    mark(system);
    let earlier_end =
        messages.iter().rposition(|(role, _)| *role == "assistant").and_then(|reply| reply.checked_sub(1));
    for index in [earlier_end, messages.len().checked_sub(1)].into_iter().flatten() {
        mark(&mut messages[index].1);
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn file_block(file: &File<'_>) -> Result<Value, ModelError> {
    if !file.is_in_reach() || !(file.is_image() || file.media_type == PDF) {
        return Err(file.refusal());
    }
    let source = file.data.map_or_else(
        || json!({"type": "url", "url": file.url}),
        |data| json!({"type": "base64", "media_type": file.media_type, "data": data}),
    );
    Ok(json!({"type": if file.is_image() { "image" } else { "document" }, "source": source}))
}

fn part_of(mut block: Value) -> Part {
    let written =
        Some(take(&mut block, &format!("/{PARTIAL_INPUT}"))).filter(|written| !text(written).is_empty());
    let is_call = block["type"] == "tool_use";
    if let (Some(written), Some(fields)) = (written, block.as_object_mut()) {
        // This API takes arguments back as an object, so their written form is kept only if it is garbled.
        let input = serde_json::from_str(text(&written)).ok().filter(Value::is_object);
        fields.extend(input.or(is_call.then_some(written)).map(|input| ("input".to_owned(), input)));
    }
    match text(&block["type"]) {
        "text" => Part::text_in(block, "/text"),
        _ if is_call => Part::call_in(block, ["/id", "/name", "/input"]),
        _ => Part::Other(block),
    }
}

fn blocks_of(parts: &[Part]) -> Vec<Value> {
    let block = |part: &Part| match part {
        Part::Text { text, block } => (!text.is_empty()).then(|| merged(block.clone(), text_block(text))),
        Part::Call { call, block, .. } => Some(merged(
            block.clone(),
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}),
        )),
        Part::Other(block) => block.is_object().then(|| block.clone()),
    };
    parts.iter().filter_map(block).collect()
}

fn is_thinking(block: &Value) -> bool {
    text(&block["type"]).ends_with("thinking")
}

fn hashed(hash: Sha256, role: &str, blocks: &[Value]) -> Sha256 {
    blocks.iter().fold(hash, |hash, block| hash.chain_update(role).chain_update(block.to_string()))
}

/// A hash of a reply's `blocks` up to its last thinking, and of all before them.
fn binding(prefix: &Sha256, blocks: &[Value]) -> Option<String> {
    let last = blocks.iter().rposition(is_thinking)?;
    Some(hex(&hashed(prefix.clone(), "assistant", &blocks[..=last]).finalize()[..16]))
}
