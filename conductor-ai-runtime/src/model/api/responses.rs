//! The Responses API of openai.

use conductor_ai::{ModelError, ModelErrorKind};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Codec, Outgoing};
use crate::hex;
use crate::model::concession::Concession;
use crate::model::draft::Draft;
use crate::model::json::{append, count, list, merge, merged, take, text, without_unset};
use crate::model::part::{Part, arguments_text};
use crate::model::turns::{File, Turn};

#[derive(Default)]
pub(super) struct Responses {
    items: Vec<Item>,
    /// Remarks that are text beside a call, but only reasoning before a final answer. They wait for what follows.
    commentary: String,
}

struct Item {
    index: Value,
    value: Value,
    /// The pieces of a message.
    said: String,
    is_done: bool,
}

impl Codec for Responses {
    fn write(&mut self, outgoing: &Outgoing<'_>) -> Result<Value, ModelError> {
        let tuning = &outgoing.request.tuning;
        if !tuning.stop_sequences.is_empty() {
            let problem =
                "its API takes no `stop_sequences`; drop them, or choose `ModelApi::ChatCompletions`";
            return Err(ModelError::new(ModelErrorKind::BadRequest, problem));
        }
        let first = outgoing.request.messages.first().and_then(|message| message.text()).unwrap_or_default();
        let mut body = without_unset(json!({
            "model": outgoing.endpoint.model,
            "stream": true,
            "store": false,
            "include": (!outgoing.concedes(&Concession::NoEncryption)).then_some(["reasoning.encrypted_content"]),
            "max_output_tokens": outgoing.max_tokens,
            // Without `strict`, openai would make every field required.
            "tools": outgoing.tools(|name, description, schema| {
                json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false})
            }),
            "tool_choice": outgoing.openai_tool_choice(|name| json!({"type": "function", "name": name})),
            "temperature": tuning.temperature,
            "top_p": tuning.top_p,
            // Not every account may ask for a summary, so only an agent that sets an effort does.
            "reasoning": tuning.reasoning_effort.map(|effort| json!({"effort": effort, "summary": "auto"})),
            "text": outgoing.answer_schema().map(|schema| json!({"format": {"type": "json_schema", "name": "answer", "strict": true, "schema": schema}})),
            // The same for requests that begin alike, which then meet the same cache.
            "prompt_cache_key": outgoing.endpoint.is_openais.then(|| hex(&Sha256::digest(first)[..16])),
        }));
        body["input"] = input(outgoing.turns())?.into();
        Ok(body)
    }

    fn read(&mut self, mut event: Value, bytes: usize, draft: &mut Draft) {
        let kind = take(&mut event, "/type");
        let piece = text(&event["delta"]);
        match text(&kind).trim_start_matches("response.") {
            stage @ ("output_item.added" | "output_item.done") => {
                draft.count(bytes);
                let (mut item, is_done) = (take(&mut event, "/item"), stage.ends_with("done"));
                if let Some(fields) = item.as_object_mut().filter(|_| !is_done) {
                    fields.retain(|_, field| !field.is_null());
                }
                self.put(take(&mut event, "/output_index"), item, is_done, draft);
            }
            "output_text.delta" => {
                let index = self.find(&event, "message").unwrap_or_else(|| {
                    draft.count(bytes);
                    self.push(event["output_index"].clone(), json!({"type": "message"}))
                });
                self.say(index, piece, draft);
            }
            "function_call_arguments.delta" => {
                draft.count(piece.len());
                if let Some(index) = self.find(&event, "function_call") {
                    append(&mut self.items[index].value, "arguments", piece);
                }
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.think(piece),
            "refusal.delta" => draft.refuse(piece),
            end @ ("completed" | "incomplete" | "failed") => {
                self.end(end, take(&mut event, "/response"), draft)
            }
            _ => {}
        }
    }

    fn finish(&mut self, draft: &mut Draft) -> Vec<Part> {
        if draft.reasoning.is_empty() {
            let thoughts = self.items.iter().filter(|item| item.value["type"] == "reasoning");
            for passage in thoughts
                .flat_map(|item| list(&item.value["summary"]).iter().chain(list(&item.value["content"])))
            {
                draft.think(text(&passage["text"]));
            }
        }
        let is_aside = |place: usize| {
            let mut later = self.items[place + 1..].iter().map(|item| &item.value);
            let next = later.find(|value| value["type"] == "function_call" || is_answer(value));
            self.items[place].value["phase"] == "commentary" && next.is_some_and(is_answer)
        };
        let asides: Vec<bool> = (0..self.items.len()).map(is_aside).collect();
        self.items.drain(..).zip(asides).map(|(item, is_aside)| item.into_part(is_aside, draft)).collect()
    }
}

impl Responses {
    /// The open item of this `kind` that an event is about. Not every endpoint gives its index, or its id.
    fn find(&self, event: &Value, kind: &str) -> Option<usize> {
        let last = |is_it: &dyn Fn(&Item) -> bool| {
            self.items.iter().rposition(|item| !item.is_done && item.value["type"] == kind && is_it(item))
        };
        let (index, id) = (&event["output_index"], &event["item_id"]);
        last(&|item| !id.is_null() && (item.value["id"] == *id || item.value["call_id"] == *id))
            .or_else(|| last(&|item| index.is_null() || item.index.is_null() || item.index == *index))
    }

    fn push(&mut self, index: Value, value: Value) -> usize {
        self.items.push(Item { index, value, said: String::new(), is_done: false });
        self.items.len() - 1
    }

    /// Takes in an item that begins, or one that is whole.
    fn put(&mut self, index: Value, value: Value, is_done: bool, draft: &mut Draft) {
        let agrees = |own: &Value, other: &Value| own.is_null() || other.is_null() || own == other;
        let is_same = |item: &Item| {
            let has_same_id =
                ["call_id", "id"].iter().any(|key| !value[key].is_null() && item.value[key] == value[key]);
            let has_same_place =
                item.index == index && (!index.is_null() || agrees(&item.value["id"], &value["id"]));
            !item.is_done
                && item.value["type"] == value["type"]
                && agrees(&item.value["call_id"], &value["call_id"])
                && (has_same_id || has_same_place || item.value["id"].is_null())
        };
        let place = self
            .items
            .iter()
            .position(is_same)
            .filter(|_| is_done)
            .unwrap_or_else(|| self.push(index, Value::Null));
        if is_answer(&value) && !self.commentary.is_empty() {
            draft.think(&std::mem::take(&mut self.commentary));
        } else if value["type"] == "function_call" {
            draft.text(&std::mem::take(&mut self.commentary));
        }
        let item = &mut self.items[place];
        let unsaid = said_in(&value).filter(|_| is_done && item.said.is_empty());
        merge(&mut item.value, value);
        item.is_done = is_done;
        self.say(place, &unsaid.unwrap_or_default(), draft);
    }

    fn say(&mut self, index: usize, piece: &str, draft: &mut Draft) {
        self.items[index].said.push_str(piece);
        if self.items[index].value["phase"] == "commentary" {
            draft.count(piece.len());
            self.commentary.push_str(piece);
        } else {
            draft.text(piece);
        }
    }

    fn end(&mut self, how: &str, mut response: Value, draft: &mut Draft) {
        let usage = &response["usage"];
        [
            draft.usage.input,
            draft.usage.output,
            draft.usage.cached,
            draft.usage.cache_written,
            draft.usage.reasoning,
        ] = [
            &usage["input_tokens"],
            &usage["output_tokens"],
            &usage["input_tokens_details"]["cached_tokens"],
            &usage["input_tokens_details"]["cache_write_tokens"],
            &usage["output_tokens_details"]["reasoning_tokens"],
        ]
        .map(count);
        let is_cut = how == "incomplete" || response["status"] == "incomplete";
        let reason = response["incomplete_details"]["reason"].as_str().unwrap_or("max_output_tokens");
        (draft.ending, draft.is_whole) = (Some(if is_cut { reason } else { how }.to_owned()), true);
        // Some endpoints list the items only here, and some only before.
        if let Value::Array(output) = take(&mut response, "/output")
            && output.len() > self.items.iter().filter(|item| item.is_done).count()
        {
            for value in output {
                let is_known = |item: &Item| {
                    item.is_done && ["type", "id", "call_id"].iter().all(|key| item.value[key] == value[key])
                };
                if !self.items.iter().any(is_known) {
                    self.put(Value::Null, value, true, draft);
                }
            }
        }
    }
}

impl Item {
    /// It `is_aside` if it is commentary that an answer has followed.
    fn into_part(self, is_aside: bool, draft: &mut Draft) -> Part {
        let mut block = self.value;
        match text(&block["type"]) {
            "function_call" => Part::call_in(block, ["/call_id", "/name", "/arguments"]),
            "message" => {
                let content = list(&block["content"]);
                let annotations: Vec<Value> =
                    content.iter().flat_map(|passage| list(&passage["annotations"])).cloned().collect();
                for note in &annotations {
                    draft.cite(&note["url"], &note["title"]);
                }
                if draft.refusal.is_none() {
                    for passage in content {
                        draft.refuse(text(&passage["refusal"]));
                    }
                }
                let said = said_in(&block).filter(|said| !said.is_empty()).unwrap_or(self.said);
                let passage = content.first().cloned().unwrap_or_default();
                let passage =
                    merged(passage, json!({"type": "output_text", "text": said, "annotations": annotations}));
                merge(&mut block, json!({"content": [passage]}));
                if is_aside { Part::Other(block) } else { Part::text_in(block, "/content/0/text") }
            }
            _ => Part::Other(block),
        }
    }
}

fn is_answer(item: &Value) -> bool {
    item["type"] == "message" && item["phase"] != "commentary"
}

fn said_in(item: &Value) -> Option<String> {
    (item["type"] == "message")
        .then(|| list(&item["content"]).iter().map(|passage| text(&passage["text"])).collect())
}

fn input(turns: Vec<Turn<'_>>) -> Result<Vec<Value>, ModelError> {
    let message = |role, content: Value| {
        Value::from_iter([("type", "message".into()), ("role", Value::from(role)), ("content", content)])
    };
    let mut items = Vec::new();
    for turn in turns {
        match turn {
            Turn::System(text) => items.push(message("system", text.into())),
            Turn::User { text, files } if files.is_empty() => items.push(message("user", text.into())),
            Turn::User { text, files } => {
                let said = (!text.is_empty()).then(|| Ok(json!({"type": "input_text", "text": text})));
                items.push(message(
                    "user",
                    files.iter().map(file_part).chain(said).collect::<Result<_, _>>()?,
                ));
            }
            Turn::Reply(reply) => items.extend(reply.parts.into_iter().filter_map(item_of)),
            Turn::Result { id, text, .. } => {
                items.push(json!({"type": "function_call_output", "call_id": id, "output": text}))
            }
        }
    }
    Ok(items)
}

fn item_of(part: Part) -> Option<Value> {
    Some(match part {
        // The reasoning before a message with an id needs that message, even an empty one.
        Part::Text { text, block } if text.is_empty() && block["id"].is_null() => return None,
        Part::Text { text, block } => {
            // Without an id it is no output, but a message of the user's making.
            let content = match block["content"].get(0).filter(|_| !block["id"].is_null()) {
                Some(passage) => json!([merged(passage.clone(), json!({"text": text}))]),
                None => text.into(),
            };
            merged(block, json!({"type": "message", "role": "assistant", "content": content}))
        }
        Part::Call { call, written, block } => {
            let arguments = arguments_text(&call, written.as_ref());
            merged(
                block,
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}),
            )
        }
        Part::Other(block) => Some(block).filter(Value::is_object)?,
    })
}

fn file_part(file: &File<'_>) -> Result<Value, ModelError> {
    Ok(match file.data {
        _ if !file.is_in_reach() => return Err(file.refusal()),
        _ if file.is_image() => json!({"type": "input_image", "detail": "auto", "image_url": file.url}),
        Some(_) => json!({"type": "input_file", "filename": "attachment.pdf", "file_data": file.url}),
        None => json!({"type": "input_file", "file_url": file.url}),
    })
}
