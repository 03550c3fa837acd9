//! Values and results as text.

use conductor_ai::ToolResult;
use serde_json::{Value, json};

pub(super) const UNANSWERED: &str = "Nobody has answered in time.";

pub(crate) fn of_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn of_result(result: &ToolResult) -> String {
    match result {
        ToolResult::Value(value) => of_value(value),
        ToolResult::Error(error) => error.clone(),
    }
}

/// A message that is no object arrives inside one.
pub(super) fn as_message(message: Value) -> Value {
    if message.is_object() { message } else { json!({"message": message}) }
}
