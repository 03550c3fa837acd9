//! The one form in which anything of ours is stored on a server: JSON text that the server finds nothing in.
//!
//! The server fills in `${workflow.secrets.NAME}` wherever it stands in a task's input, and reads every number as it
//! likes. PostgreSQL refuses a NUL. Inside one string, and escaped, all of these stay as they are.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn encode(value: &impl Serialize) -> String {
    // The client would take the second for part of its stand-in for a NUL.
    serde_json::to_string(value).unwrap_or_default().replace('$', "\\u0024").replace('\u{fdd0}', "\\ufdd0")
}

/// Serde's own message could quote a run's text.
pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(text).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn encoded_text_holds_nothing_that_a_server_would_change_and_decodes_to_the_same() {
        let value =
            json!({"${a}": ["${workflow.secrets.A}", "\\$", "\0\u{2400}\u{fdd0}", 1.0, u64::MAX, i64::MIN]});
        let text = encode(&value);
        assert!(!text.contains(['$', '\0', '\u{fdd0}']), "{text}");
        assert_eq!(decode::<Value>(&text).unwrap().to_string(), value.to_string());
    }
}
