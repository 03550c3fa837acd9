//! How much a run may hold.

use serde_json::{Value, json};

/// The largest result of one tool call, as JSON.
pub(crate) const MAX_RESULT_BYTES: usize = 256 * 1024;

/// The server moves a payload of 3 MiB out of its database, by default to a place that a restart loses.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 3_000_000;

/// The most that a run may begin with, of which its first steps hold two copies beside the instructions.
pub(crate) const MAX_INPUT_BYTES: usize = (MAX_PAYLOAD_BYTES - 100_000) / 2;

/// What is passed on of a tool's error, and of a note of its progress.
pub(crate) const MAX_ERROR_CHARS: usize = 8000;
pub(crate) const MAX_PROGRESS_CHARS: usize = 2000;

pub(crate) const NO_ROOM: &str =
    "The call has run, but the results of this turn are too large together. Make fewer calls at a time.";

/// The result of a call in a turn that ended the run before its calls began.
pub(crate) const NOT_RUN: &str = "The call was not run.";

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
    Value::from(text).to_string().len() + 8 * text.chars().filter(|c| c.len_utf16() > 1).count()
}

/// The error is for the model.
pub(crate) fn check_result(result: &Value) -> Result<(), String> {
    if conductor_ai::__runtime::is_too_deep(result, MAX_RESULT_DEPTH) {
        return Err(format!("The result is nested more than {MAX_RESULT_DEPTH} levels deep."));
    }
    match result.to_string().len() {
        ..=MAX_RESULT_BYTES => Ok(()),
        bytes => Err(format!(
            "The result is {bytes} bytes, and the limit is {MAX_RESULT_BYTES}. Ask for less at a time."
        )),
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
            assert_eq!(check_result(&result).err().as_deref(), case["error"].as_str());
        }
    }
}
