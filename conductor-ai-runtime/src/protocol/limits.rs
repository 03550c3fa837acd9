//! The limits that both our worker and the scripts keep.

use serde_json::Value;

/// The largest result of one tool call, as JSON.
pub(crate) const MAX_RESULT_BYTES: usize = 256 * 1024;

/// With the layers that it is wrapped in, a deeper result could not be read back.
pub(crate) const MAX_RESULT_DEPTH: usize = 100;

/// How often a task whose worker went silent is handed to another. A failure of the tool itself is
/// retried by the worker, and does not count.
pub(crate) const REDELIVERIES: u32 = 10;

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
