//! The result in the output of a call's task, for a reader who cannot wait for the end of the turn.
//!

use conductor_ai::ToolResult;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::held::Held;
use super::payload::{ANSWER_ID, output};
use crate::client::{TaskRecord, TaskStatus};
use crate::protocol::limits::check_whole_result;
use crate::protocol::sealed::{from_inert, unseal, untagged};

/// The `OwnOutcome` of `scripts/records.d.ts`.
#[derive(Deserialize)]
struct OwnOutcome {
    result: ToolResult,
    at: Option<String>,
    #[serde(default)]
    changes: Vec<Value>,
}

/// That of a `task` that has ended. `kind` is the `ToolKind` of `scripts/records.d.ts`.
pub(crate) fn result_of(kind: &str, task: &TaskRecord) -> Option<ToolResult> {
    if let Some(OwnOutcome { result, at, .. }) = own_outcome(task).filter(|_| kind == "local") {
        let mut held = Held::default();
        held.add_from(task).ok()?;
        return at.map_or(Some(result), |at| held.take(&at).ok());
    }
    let mut result = match task.status {
        TaskStatus::Completed => read(kind, &task.output_data)?,
        _ if kind == "mcp" => return None,
        _ => failure(task)?,
    };
    let content = match &mut result {
        ToolResult::Value(value) => {
            as_in_scripts(value);
            value
        }
        ToolResult::Error(message) => &json!(message),
    };
    check_whole_result(content).is_ok().then_some(result)
}

/// A script makes 1 of 1.0.
fn as_in_scripts(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok());
            *number = whole.map_or_else(|| number.clone(), Into::into);
        }
        Value::Array(items) => items.iter_mut().for_each(as_in_scripts),
        Value::Object(entries) => entries.values_mut().for_each(as_in_scripts),
        _ => {}
    }
}

/// The `StateChanges` of the call that a worker has completed in `task`.
pub(crate) fn changes_of(task: &TaskRecord) -> Vec<Value> {
    let given = task.output_data.as_object().filter(|_| task.status == TaskStatus::Completed);
    own_outcome(task).map_or_else(
        || given.map(|given| untagged(changes_in(given))).into_iter().collect(),
        |own| own.changes,
    )
}

/// Does with `state` what the end of the turn will.
pub(crate) fn apply_changes(state: &mut Map<String, Value>, all: impl IntoIterator<Item = Value>) {
    for changes in all {
        state.retain(|key, _| {
            !changes["removals"].as_array().is_some_and(|removed| removed.contains(&json!(key)))
        });
        state.extend(changes["updates"].as_object().cloned().unwrap_or_default());
    }
}

/// The changes in the output itself, with its numbers tagged.
pub(crate) fn changes_in(given: &Map<String, Value>) -> Value {
    let updates = given.get(output::UPDATES).and_then(Value::as_object).cloned().unwrap_or_default();
    let removals = given.get(output::REMOVALS).and_then(Value::as_array).cloned().unwrap_or_default();
    json!({"updates": updates, "removals": removals})
}

fn own_outcome(task: &TaskRecord) -> Option<OwnOutcome> {
    unseal(task.output_data[output::OUTCOME].as_str()?).ok()
}

fn failure(task: &TaskRecord) -> Option<ToolResult> {
    let given = &task.output_data;
    if let Some(end) = given["end"].as_str().filter(|_| task.task_type == "SUB_WORKFLOW") {
        let end: Value = unseal(end).ok()?;
        let (kind, reason) =
            (end["kind"].as_str()?.replace('_', " "), end["reason"].as_str().unwrap_or_default());
        return Some(ToolResult::Error(format!("The agent gave no answer ({kind}). {reason}")));
    }
    let reason = match &given["error"] {
        Value::Null => given["response"].as_str().or(task.reason_for_incompletion.as_deref()),
        error => error.as_str(),
    };
    Some(ToolResult::Error(reason?.to_owned()))
}

fn read(kind: &str, given: &Value) -> Option<ToolResult> {
    // An output that the server has moved looks empty.
    let entries = given.as_object().filter(|entries| !entries.is_empty())?;
    let items = |key: &str| given[key].as_array().into_iter().flatten();
    let value = match kind {
        "local" | "external" => {
            let is_internal =
                |key: &str| key.starts_with("_agent_") || [output::UPDATES, output::REMOVALS].contains(&key);
            alone_or_all(entries, "result", is_internal)
        }
        "hosted_mcp" => return from_mcp(&given["result"]),
        "mcp" => return items("content").next().and_then(|_| from_mcp(given)),
        "http" => from_http(&given["response"])?,
        "human" => alone_or_all(entries, "response", |key| key == ANSWER_ID),
        "agent" => given.get("result")?.clone(),
        "foreign_agent" => serde_json::from_str(&from_inert(&given["result"].to_string())).ok()?,
        "messages" => {
            json!({"messages": items("messages").map(|message| &message["payload"]).collect::<Vec<_>>()})
        }
        "index" => json!("The document is indexed."),
        "search" => {
            items("result").map(|found| only(found, &["docId", "text", "score", "metadata"])).collect()
        }
        "media" | "video" => {
            let files =
                items("media").map(|file| json!({"location": file["location"], "type": file["mimeType"]}));
            json!({"files": files.collect::<Value>()})
        }
        _ => return None,
    };
    Some(ToolResult::Value(value))
}

/// The value of `key` if no other entry counts, and otherwise all that do.
fn alone_or_all(entries: &Map<String, Value>, key: &str, is_internal: impl Fn(&str) -> bool) -> Value {
    let mut entries = entries.clone();
    entries.retain(|key, _| !is_internal(key));
    if entries.len() == 1 && entries.contains_key(key) { entries[key].take() } else { entries.into() }
}

fn only(object: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, object.get(key)?.clone()))).collect()
}

/// What becomes of anything but text depends on the model.
fn from_mcp(given: &Value) -> Option<ToolResult> {
    let items = given["content"].as_array().into_iter().flatten();
    let text = items.map(|item| item["text"].as_str()).collect::<Option<Vec<_>>>()?.join("\n");
    Some(match &given["structuredContent"] {
        _ if given["isError"] == true => ToolResult::Error(text),
        Value::Null => ToolResult::Value(text.into()),
        structured if text.is_empty() => ToolResult::Value(structured.clone()),
        // The scripts of older workflows drop the text.
        _ => return None,
    })
}

/// The server may have cut plain text short, which the script tells by its length.
fn from_http(response: &Value) -> Option<Value> {
    let header = |wanted: &str| {
        let mut headers = response["headers"].as_object().into_iter().flatten();
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).and_then(|(_, values)| values[0].as_str())
    };
    let body = &response["body"];
    let is_json = header("content-type").is_some_and(|kind| kind.to_lowercase().contains("json"));
    let length = header("content-length").and_then(|length| length.parse::<usize>().ok());
    let is_whole = match body {
        Value::String(text) => length.is_none_or(|length| length <= text.len()),
        _ => !body.is_number(),
    };
    (is_json || is_whole).then(|| json!({"status": response["statusCode"], "body": body}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn we_read_outputs_as_the_scripts_do() {
        for case in list(&section("outputs")) {
            let status = if case["hasFailed"] == true { "COMPLETED_WITH_ERRORS" } else { "COMPLETED" };
            let task = json!({
                "taskType": if case["kind"] == "agent" { "SUB_WORKFLOW" } else { "SIMPLE" },
                "referenceTaskName": "call_1_0",
                "status": status,
                "outputData": case["output"],
                "reasonForIncompletion": case["reason"],
            });
            let found = result_of(text(case, "kind"), &serde_json::from_str(&task.to_string()).unwrap());
            let expected = if case["isLeftToScript"] == true { &Value::Null } else { &case["result"] };
            assert_eq!(&json!(found), expected, "{case}");
        }
    }
}
