//! How much a run may hold.

use serde_json::{Value, json};

use super::images;
use crate::json_length;

/// The largest result of one tool call, and the largest attached file.
pub(crate) const MAX_RESULT_BYTES: usize = 32 * 1024 * 1024;
/// For the keys and the other fields around a text or a picture of that size.
const WRAPPING_BYTES: usize = 64 * 1024;

/// The largest result that a model is sent whole, and that a turn's record holds, as JSON.
pub(crate) const MAX_WHOLE_BYTES: usize = 256 * 1024;

/// The server moves a payload of 3 MiB out of its database, by default to a place that a restart loses.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 3_000_000;

/// Of a prompt, a history and a plan, each.
pub(crate) const MAX_PROMPT_BYTES: usize = 1024 * 1024;

/// The most that a run may begin with, of which its first steps hold two copies beside the instructions.
pub(crate) const MAX_INPUT_BYTES: usize = (MAX_PAYLOAD_BYTES - 100_000) / 2;

/// What is passed on of a tool's error, and of a note of its progress.
pub(crate) const MAX_ERROR_CHARS: usize = 8000;
pub(crate) const MAX_PROGRESS_CHARS: usize = 2000;

pub(crate) const NO_ROOM: &str =
    "The call has run, but the results of this turn are too large together. Make fewer calls at a time.";

/// The result of a call in a turn that ended the run before its calls began.
pub(crate) const NOT_RUN: &str = "The call was not run.";

/// How the result of a call begins that an approver has denied.
pub(crate) const DENIED: &str = "The call was denied.";

/// That of one whose hooks and guardrails had yet to see it.
pub(crate) const UNCHECKED: &str = "The call has run, but the run ended before its result was passed on.";

/// With the layers that it is wrapped in, a deeper result could not be read back.
pub(crate) const MAX_RESULT_DEPTH: usize = 100;

/// The same for an answer or a message.
pub(crate) const MAX_MAIL_DEPTH: usize = MAX_RESULT_DEPTH - 10;

/// How often a task whose worker went silent is handed to another. A failure of the tool itself is
/// retried by the worker, and does not count.
pub(crate) const REDELIVERIES: u32 = 10;

/// A task with no definition takes that of its name, and so the lease of any worker's tool that is called the same.
pub(crate) fn no_lease() -> Value {
    json!({"name": "conductor_ai_wait", "retryCount": 0, "responseTimeoutSeconds": 0})
}

/// The largest reply of a hosted model, as JSON, with its calls and its reasoning.
pub(crate) const MAX_REPLY_BYTES: usize = 1024 * 1024;

pub(crate) const OUT_OF_TOKENS: &str = "the reply reached the token limit; raise `max_tokens`";

pub(crate) fn reply_too_large() -> conductor_ai::ModelError {
    let message = format!("the reply is over {MAX_REPLY_BYTES} bytes; lower `max_tokens`");
    conductor_ai::ModelError::new(conductor_ai::ModelErrorKind::Other, message)
}

/// As the server stores it: in JSON, with two escapes for each character past the basic plane.
pub(crate) fn stored_size(text: &str) -> usize {
    json_length(&text) + 8 * text.chars().filter(|c| c.len_utf16() > 1).count()
}

/// The error is for the model.
pub(crate) fn check_result(result: &Value) -> Result<(), String> {
    if conductor_ai::__runtime::is_too_deep(result, MAX_RESULT_DEPTH) {
        return Err(format!("The result is nested more than {MAX_RESULT_DEPTH} levels deep."));
    }
    match weight(result, usize::MAX) {
        bytes if bytes <= MAX_RESULT_BYTES + WRAPPING_BYTES => Ok(()),
        bytes => Err(too_large(bytes, MAX_RESULT_BYTES)),
    }
}

/// The same for a result that cannot be stored apart from its turn.
pub(crate) fn check_whole_result(result: &Value) -> Result<(), String> {
    check_result(result)?;
    match json_length(result) {
        ..=MAX_WHOLE_BYTES => Ok(()),
        bytes => Err(too_large(bytes, MAX_WHOLE_BYTES)),
    }
}

fn too_large(bytes: usize, limit: usize) -> String {
    format!("The result is {bytes} bytes, and the limit is {limit}. Ask for less at a time.")
}

/// At most its size as JSON: nothing is escaped, a picture counts as its file, and a text up to `longest`.
pub(crate) fn weight(value: &Value, longest: usize) -> usize {
    if let Some(url) = images::url_of(value) {
        return url.len() / 4 * 3;
    }
    match value {
        Value::String(text) => text.len().min(longest) + 2,
        Value::Array(items) => items.iter().map(|item| weight(item, longest) + 1).sum(),
        Value::Object(entries) => {
            entries.iter().map(|(key, item)| key.len() + weight(item, longest) + 4).sum()
        }
        other => json_length(other),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn text_is_measured_as_the_server_stores_it() {
        for case in list(&section("sizes")) {
            assert_eq!(stored_size(text(case, "text")), case["stored"], "{case}");
        }
    }

    #[test]
    fn a_result_past_a_limit_is_an_error_for_the_model() {
        for case in list(&section("limits")) {
            let count = |field| usize::try_from(case[field].as_u64().unwrap()).unwrap();
            let innermost = json!(text(case, "text").repeat(count("times")));
            let result = (0..count("depth")).fold(innermost, |inner, _| json!([inner]));
            assert_eq!(check_whole_result(&result).err().as_deref(), case["error"].as_str());
        }
    }
}
