//! The `generateContent` API of gemini.

use std::collections::HashSet;

use conductor_ai::{ModelError, ReasoningEffort, ToolChoice};
use serde_json::{Value, json};

use super::{Codec, NO_SIGNATURE, Outgoing};
use crate::json_length;
use crate::model::catalog::Host;
use crate::model::concession::Concession;
use crate::model::draft::Draft;
use crate::model::json::{append, count, list, merge, merged, push, take, text, without_unset};
use crate::model::original::says_nothing;
use crate::model::part::Part;
use crate::model::turns::{File, Turn};

const SIGNATURE: &str = "thoughtSignature";

#[derive(Default)]
pub(super) struct Gemini {
    parts: Vec<Value>,
}

impl Codec for Gemini {
    fn write(&mut self, outgoing: &Outgoing<'_>) -> Result<Value, ModelError> {
        let (request, turns) = (outgoing.request, outgoing.turns());
        let system = turns.iter().filter_map(|turn| {
            if let Turn::System(text) = turn { Some(json!({"text": text})) } else { None }
        });
        let system: Vec<Value> = system.collect();
        let mut tools = outgoing.tools(|name, description, schema| json!({"name": name, "description": description, "parametersJsonSchema": schema}));
        let own: Vec<Value> = tools.drain(..request.tools.len()).collect();
        // Only with this does google's own API take its tools beside ours.
        let is_mixed = !own.is_empty() && !tools.is_empty() && outgoing.endpoint.row.host != Host::Vertex;
        tools.splice(0..0, (!own.is_empty()).then(|| json!({"functionDeclarations": own})));
        let choice = request.tuning.tool_choice.as_ref().map(|choice| match choice {
            ToolChoice::Tool(name) => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
            ToolChoice::None => json!({"mode": "NONE"}),
            _ => json!({"mode": "ANY"}),
        });
        let schema = outgoing.answer_schema();
        let mut body = without_unset(json!({
            "systemInstruction": (!system.is_empty()).then(|| json!({"parts": system})),
            "tools": tools,
            "toolConfig": (choice.is_some() || is_mixed).then(|| {
                without_unset(json!({"functionCallingConfig": choice, "includeServerSideToolInvocations": is_mixed.then_some(true)}))
            }),
            "generationConfig": without_unset(json!({
                "maxOutputTokens": outgoing.max_tokens,
                "temperature": request.tuning.temperature,
                "topP": request.tuning.top_p,
                "stopSequences": request.tuning.stop_sequences,
                "thinkingConfig": thinking(outgoing),
                "responseMimeType": schema.map(|_| "application/json"),
                "responseJsonSchema": schema,
            })),
        }));
        body["contents"] =
            contents(turns, !outgoing.is_old_gemini() || outgoing.concedes(&Concession::StandInSignature))?
                .into();
        Ok(body)
    }

    fn read(&mut self, mut event: Value, _: usize, draft: &mut Draft) {
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        if usage["promptTokenCount"].is_number() {
            let sum = |keys: [&str; 2]| count(&usage[keys[0]]).saturating_add(count(&usage[keys[1]]));
            draft.usage.input = sum(["promptTokenCount", "toolUsePromptTokenCount"]);
            draft.usage.output = sum(["candidatesTokenCount", "thoughtsTokenCount"]);
            draft.usage.cached = count(&usage["cachedContentTokenCount"]);
            draft.usage.reasoning = count(&usage["thoughtsTokenCount"]);
        }
        draft.refuse(text(&event["promptFeedback"]["blockReason"]));
        draft.ending = candidate["finishReason"].as_str().map(str::to_owned).or(draft.ending.take());
        for chunk in list(&candidate["groundingMetadata"]["groundingChunks"]) {
            draft.cite(&chunk["web"]["uri"], &chunk["web"]["title"]);
        }
        if let Value::Array(parts) = take(&mut event, "/candidates/0/content/parts") {
            for part in parts {
                self.add(part, draft);
            }
        }
    }

    fn finish(&mut self, _: &mut Draft) -> Vec<Part> {
        let part_of = |mut block: Value| match () {
            () if block["functionCall"].is_object() => {
                // An id goes back only if the provider has given one.
                if let Some(id) = block["functionCall"]["id"].as_str().map(str::to_owned) {
                    merge(&mut block, json!({"id": id}));
                }
                Part::call_in(block, ["/id", "/functionCall/name", "/functionCall/args"])
            }
            () if block["text"].is_string() && block["thought"] != true => Part::text_in(block, "/text"),
            () => Part::Other(block),
        };
        self.parts.drain(..).map(part_of).collect()
    }
}

impl Gemini {
    /// Pieces of text are joined, but a part with a signature stays by itself.
    fn add(&mut self, part: Value, draft: &mut Draft) {
        let is_only_text = |part: &Value| {
            part["text"].is_string() && part.as_object().is_some_and(|fields| fields.len() == 1)
        };
        let piece = text(&part["text"]);
        if part["thought"] == true {
            draft.think(piece);
            // It is only a summary. The signature stands for the thoughts themselves.
            if part[SIGNATURE].is_null() {
                return;
            }
        } else {
            draft.text(piece);
        }
        match self.parts.last_mut() {
            Some(last) if is_only_text(last) && is_only_text(&part) => append(last, "text", piece),
            _ if is_only_text(&part) && piece.is_empty() => {}
            _ => {
                draft.count(json_length(&part));
                self.parts.push(part);
            }
        }
    }
}

fn thinking(outgoing: &Outgoing<'_>) -> Option<Value> {
    let tuning = &outgoing.request.tuning;
    let (level, tokens) = match (tuning.thinking_budget, tuning.reasoning_effort) {
        (None, None) => return None,
        (Some(budget), _) => (None, budget),
        (None, Some(ReasoningEffort::Low)) => (Some("LOW"), 1000),
        (None, Some(ReasoningEffort::High)) => (Some("HIGH"), 24_000),
        (None, Some(_)) => (Some("MEDIUM"), 8000),
    };
    Some(match level.filter(|_| !outgoing.is_old_gemini()) {
        Some(level) => json!({"includeThoughts": true, "thinkingLevel": level}),
        None => json!({"includeThoughts": true, "thinkingBudget": tokens}),
    })
}

fn contents(turns: Vec<Turn<'_>>, needs_signatures: bool) -> Result<Vec<Value>, ModelError> {
    let content = |role: &str, parts: Vec<Value>| {
        Value::from_iter([("role", Value::from(role)), ("parts", parts.into())])
    };
    let (mut contents, mut known_ids) = (Vec::<Value>::new(), HashSet::new());
    for turn in turns {
        match turn {
            Turn::System(_) => {}
            Turn::User { text, files } => {
                let said = (!text.is_empty()).then(|| Ok(json!({"text": text})));
                contents.push(content(
                    "user",
                    files.iter().map(file_part).chain(said).collect::<Result<_, _>>()?,
                ));
            }
            Turn::Reply(reply) => {
                let mut parts: Vec<Value> = reply.parts.into_iter().filter_map(block_of).collect();
                known_ids.extend(
                    parts.iter().filter_map(|part| Some(part["functionCall"]["id"].as_str()?.to_owned())),
                );
                let first_call = parts.iter_mut().find(|part| part["functionCall"].is_object());
                if let Some(call) = first_call.filter(|call| needs_signatures && call[SIGNATURE].is_null()) {
                    append(call, SIGNATURE, NO_SIGNATURE);
                }
                contents.push(content("model", parts));
            }
            Turn::Result { id, name, text, is_error } => {
                let response = if is_error {
                    serde_json::from_str(&text).unwrap_or_default()
                } else {
                    json!({"output": text})
                };
                let result = json!({"id": known_ids.get(&id), "name": name, "response": response});
                let part = json!({"functionResponse": without_unset(result)});
                match contents.last_mut().filter(|last| last["parts"][0]["functionResponse"].is_object()) {
                    Some(results) => push(results, "parts", part),
                    None => contents.push(content("user", vec![part])),
                }
            }
        }
    }
    Ok(contents)
}

fn block_of(part: Part) -> Option<Value> {
    match part {
        Part::Text { text, block } => {
            (!text.is_empty() || !says_nothing(&block)).then(|| merged(block, json!({"text": text})))
        }
        Part::Call { call, block, .. } => {
            let id = block["functionCall"]["id"].is_string().then_some(call.id);
            Some(merged(
                block,
                json!({"functionCall": without_unset(json!({"id": id, "name": call.name, "args": call.arguments}))}),
            ))
        }
        Part::Other(block) => Some(block).filter(Value::is_object),
    }
}

fn file_part(file: &File<'_>) -> Result<Value, ModelError> {
    match file.data {
        Some(data) => Ok(json!({"inlineData": {"mimeType": file.media_type, "data": data}})),
        None if file.is_in_reach() || file.url.starts_with("gs://") => {
            Ok(json!({"fileData": {"mimeType": file.media_type, "fileUri": file.url}}))
        }
        None => Err(file.refusal()),
    }
}
