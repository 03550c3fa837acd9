//! A call that the server makes, for a `Model::server`.

use std::time::Duration;

use conductor_ai::__runtime::{IMAGE_KEY, ModelSpec, ServerModel};
use conductor_ai::provider::{Finish, Request, Response};
use conductor_ai::{Message, ModelError, ModelErrorKind, ModelReply, ToolCall, ToolResult};
use serde_json::{Map, Value, json};

use super::remote::Remote;
use crate::client::whole_seconds;
use crate::engine::conductor::errand::Errand;
use crate::engine::conductor::root::object;
use crate::host::arguments::warn_of_parsed_answer;
use crate::json_length;
use crate::machine::text_of;
use crate::model::failure::{Failure, Sequel};
use crate::protocol::limits::MAX_PAYLOAD_BYTES;
use crate::protocol::model_call::OfferedTool;
use crate::protocol::sealed::{NOTHING, guarded};

const TASK: &str = "LLM_CHAT_COMPLETE";
/// What stands before a status in the reason that one of the server's providers gives.
const BEFORE_STATUS: [&str; 4] = ["status ", "error ", "HTTP ", "Code: "];
/// A reply that is truly empty still has a few tokens, which end the message.
const MAX_TOKENS_OF_EMPTY_REPLY: u64 = 4;

pub(super) async fn ask(
    remote: &Remote,
    model: &ModelSpec,
    request: Request,
    timeout: Duration,
) -> Result<Response, Failure> {
    let (ServerModel { provider, name }, tuning) = (ServerModel::new(&model.name), &request.tuning);
    let tools = request
        .tools
        .iter()
        .map(|tool| OfferedTool::for_server(&tool.name, &tool.description, &tool.input_schema));
    let mut inputs = object(guarded(json!({
        "llmProvider": provider,
        "maxTokens": request.max_tokens,
        "temperature": tuning.temperature,
        "thinkingTokenLimit": tuning.thinking_budget,
        "reasoningEffort": tuning.reasoning_effort,
        "reasoningSummary": tuning.reasoning_effort.map(|_| "auto"),
        "messages": render(&request.messages),
        "tools": (!request.tools.is_empty()).then(|| tools.collect::<Value>()),
    })));
    inputs.retain(|_, value| !value.is_null());
    // The server condenses for the context window that it knows by the name, which it reads before it fills in secrets.
    inputs.insert("model".to_owned(), format!("{NOTHING}{name}").into());
    // It adds no history of its own to a call that continues a response. By the time the call is made, this is null.
    inputs.insert("previousResponseId".to_owned(), NOTHING.into());
    let bytes = json_length(&inputs);
    if bytes > MAX_PAYLOAD_BYTES {
        let problem = format!(
            "the request has {bytes} bytes, and the server's model can be sent {MAX_PAYLOAD_BYTES}; add a `compaction`, or use \
             `Model::hosted`"
        );
        return Err(ModelError::new(ModelErrorKind::ContextTooLong, problem).into());
    }
    let definition = json!({"name": TASK, "retryCount": 1, "responseTimeoutSeconds": whole_seconds(timeout)});
    let errand = Errand::of_type(TASK, "llm_chat_complete", inputs.into()).with("taskDefinition", definition);
    let ended = remote
        .run("model", &errand)
        .await
        .map_err(|error| ModelError::new(ModelErrorKind::BadRequest, error.to_string()))?;
    if !ended.is_completed {
        return Err(failure_of_model(&ended.reason).into());
    }
    let (result, response) =
        (&ended.output["result"], response_of(&ended.output, request.max_tokens.into())?);
    let wants_json = request.answer_schema.is_some() || remote.book.program.runs_plans();
    if (result.is_object() || result.is_null()) && response.reply.tool_calls.is_empty() && !wants_json {
        warn_of_parsed_answer(&remote.book.row.agent);
    }
    Ok(response)
}

fn render(messages: &[Message]) -> Vec<Value> {
    let (mut rendered, mut results) = (Vec::new(), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let mut say = |role, text: &str, media: &[String]| {
            rendered.extend(
                (!text.is_empty() || !media.is_empty())
                    .then(|| json!({"role": role, "message": text, "media": media})),
            );
        };
        match message {
            Message::User { text, media, .. } => say("user", text, media),
            Message::Assistant(ModelReply { text, tool_calls, .. }) => {
                say("assistant", text, &[]);
                let calls: Vec<Value> = tool_calls.iter().map(render_call).collect();
                rendered
                    .extend((!calls.is_empty()).then(|| json!({"role": "tool_call", "toolCalls": calls})));
            }
            Message::Tool { call_id, name, result, .. } => {
                results.push(
                    json!({"name": name, "taskReferenceName": call_id, "output": render_result(result)}),
                );
                let next = messages.get(index + 1);
                // Gemini and bedrock want all the results of a turn in one message.
                if !matches!(next, Some(Message::Tool { .. })) {
                    rendered.push(json!({"role": "tool", "toolCalls": std::mem::take(&mut results)}));
                }
                // The server ends each request with a user message. One of its own would be missing from the next.
                if !matches!(next, Some(Message::Tool { .. } | Message::User { .. })) {
                    rendered.push(json!({"role": "user", "message": "Continue."}));
                }
            }
            other => say("system", other.text().unwrap_or_default(), &[]),
        }
    }
    rendered
}

/// The server would take the tool's name from the `method` key of an object among the arguments.
fn render_call(call: &ToolCall) -> Value {
    let mut arguments = object(call.arguments.clone());
    arguments
        .values_mut()
        .filter(|value| value.get("method").is_some())
        .for_each(|value| *value = value.to_string().into());
    json!({"name": call.name, "taskReferenceName": call.id, "inputParameters": arguments})
}

fn render_result(result: &ToolResult) -> Value {
    match result {
        ToolResult::Error(error) => json!({"error": error}),
        ToolResult::Value(value) => match without_images(value.clone()) {
            value @ Value::Object(_) => value,
            value => json!({"result": value}),
        },
    }
}

/// The server would send an image's bytes as text.
fn without_images(value: Value) -> Value {
    match value {
        Value::Object(entries) if entries.contains_key(IMAGE_KEY) => {
            "[image content, which cannot be shown]".into()
        }
        Value::Object(entries) => {
            entries.into_iter().map(|(key, value)| (key, without_images(value))).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.into_iter().map(without_images).collect(),
        leaf => leaf,
    }
}

/// The server has parsed a reply that is a JSON object, and made a list of one that has several parts.
pub(super) fn reply_text(result: &Value) -> String {
    match result {
        Value::Null => String::new(),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        other => text_of(other),
    }
}

/// The server completes its task whatever the provider has said.
fn response_of(output: &Value, max_tokens: u64) -> Result<Response, Failure> {
    let call = |made: &Value| {
        let mut arguments = object(made["inputParameters"].clone());
        // The server puts the tool's name there.
        arguments.remove("method");
        let [id, name] = ["taskReferenceName", "name"].map(|key| made[key].as_str().unwrap_or_default());
        ToolCall::new(id, name, Value::from(arguments))
    };
    let mut response = Response::new(ModelReply::new(reply_text(&output["result"])));
    response.reply.tool_calls = output["toolCalls"].as_array().into_iter().flatten().map(call).collect();
    let usage = &mut response.usage;
    [usage.input, usage.output, usage.reasoning] =
        ["promptTokens", "completionTokens", "reasoningTokens"].map(|key| output[key].as_u64().unwrap_or(0));

    let usage = *usage;
    let failed = |reason: String| Failure {
        sequel: Sequel::End,
        usage,
        ..Failure::new(ModelErrorKind::Other, reason)
    };
    let word =
        output["finishReason"].as_str().ok_or_else(|| failed("the provider's reply was empty".to_owned()))?;
    let finish = finish_of(word)
        .ok_or_else(|| failed(format!("the provider ended the reply with {}", word.to_uppercase())))?;
    // From openai, the server drops why a reply is incomplete, and all the text of a refusal.
    let is_openais = output["responseId"].as_str().is_some_and(|id| !id.is_empty());
    response.finish = match finish {
        // It calls any reply with a call whole, and gives arguments that it cannot parse as none.
        _ if !response.reply.tool_calls.is_empty() => {
            if usage.output >= max_tokens {
                Finish::TokenLimit
            } else {
                finish
            }
        }
        Finish::TokenLimit if is_openais && usage.output < max_tokens => {
            Finish::Filtered(format!("or else the context window, after {} tokens", usage.output))
        }
        Finish::Whole
            if is_openais
                && output["result"] == ""
                && usage.output.saturating_sub(usage.reasoning) > MAX_TOKENS_OF_EMPTY_REPLY =>
        {
            Finish::Filtered(format!(
                "its {} tokens have no text, which is how the server passes on a refusal",
                usage.output
            ))
        }
        finish => finish,
    };
    Ok(response)
}

/// `None` for a provider's word that we do not know.
pub(super) fn finish_of(word: &str) -> Option<Finish> {
    const FILTERED: [&str; 8] =
        ["FILTER", "REFUSAL", "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED", "SPII", "GUARDRAIL"];
    let word = word.to_uppercase();
    Some(match &*word {
        "" | "STOP" | "STOP_SEQUENCE" | "END_TURN" | "COMPLETE" | "EOS" | "EOS_TOKEN" | "TOOL_CALL"
        | "TOOL_CALLS" | "TOOL_USE" | "FUNCTION_CALL" => Finish::Whole,
        "LENGTH" | "MAX_TOKENS" => Finish::TokenLimit,
        "MODEL_CONTEXT_WINDOW_EXCEEDED" | "MODEL_LENGTH" => Finish::ContextFull,
        _ if FILTERED.iter().any(|part| word.contains(part)) => Finish::Filtered(word),
        _ => return None,
    })
}

/// From the reason for which the server's model task has failed, which is all that it tells.
pub(crate) fn failure_of_model(reason: &str) -> ModelError {
    // The server repeats a cause for each exception around it.
    let cause = reason.trim_start_matches("Task execution failed: ");
    let cause = cause
        .split_once(" — caused by: ")
        .filter(|(outer, inner)| outer.contains(inner))
        .map_or(cause, |(_, inner)| inner);
    match status_in(reason) {
        Some(status) => ModelError::from_status(status, cause),
        None if reason.to_lowercase().contains("no configuration found") => {
            ModelError::new(ModelErrorKind::BadRequest, cause)
        }
        None => ModelError::new(ModelErrorKind::Connection, cause),
    }
}

fn status_in(reason: &str) -> Option<u16> {
    reason.match_indices(['4', '5']).find_map(|(start, _)| {
        let (before, (digits, after)) = (&reason[..start], reason[start..].split_at_checked(3)?);
        let is_announced = BEFORE_STATUS.iter().any(|word| before.ends_with(word))
            && !after.starts_with(|next: char| next.is_ascii_alphanumeric());
        let has_phrase = after
            .strip_prefix(' ')
            .is_some_and(|rest| rest.starts_with(|next: char| next == '-' || next.is_ascii_uppercase()));
        let stands_alone = before.ends_with([':', ' ', '[', '(']) && (after.starts_with(']') || has_phrase);
        digits.parse().ok().filter(|_| is_announced || stands_alone)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn each_providers_failure_has_its_status_and_kind() {
        for case in list(&section("failures")) {
            let error = failure_of_model(text(case, "reason"));
            let found = json!([error.status(), error.kind(), error.kind().is_retryable()]);
            assert_eq!(found, json!([case["status"], case["kind"], case["isPassing"]]), "{case}");
        }
    }
}
