//! The parts of a reply, in their order, as a codec reads them and writes them back.

use conductor_ai::ToolCall;
use serde_json::Value;

use super::json::take;

/// A `block` is what the part came in, without what the other fields hold. One that we make has `null`.
#[derive(Clone)]
pub(super) enum Part {
    Text {
        text: String,
        block: Value,
    },
    Call {
        call: ToolCall,
        written: Option<String>,
        block: Value,
    },
    /// Reasoning, the work of the provider's own tools, or a block that we do not know.
    Other(Value),
}

impl Part {
    /// Takes the text at `pointer` out of `block`.
    pub fn text_in(mut block: Value, pointer: &str) -> Self {
        Self::Text { text: string(take(&mut block, pointer)), block }
    }

    /// Takes the id, the name and the arguments at these pointers out of `block`. Arguments may be JSON text.
    pub fn call_in(mut block: Value, pointers: [&str; 3]) -> Self {
        let [id, name, arguments] = pointers.map(|pointer| take(&mut block, pointer));
        let parsed = match &arguments {
            Value::Null => Some(Value::Object([].into_iter().collect())),
            Value::String(text) => {
                serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).ok()
            }
            _ => None,
        };
        let (arguments, written) = match parsed.filter(Value::is_object) {
            Some(parsed) => (parsed, arguments.as_str().map(str::to_owned)),
            None => (arguments, None),
        };
        Self::Call { call: ToolCall::new(string(id), string(name), arguments), written, block }
    }
}

fn string(value: Value) -> String {
    if let Value::String(text) = value { text } else { String::new() }
}

/// The arguments of a call, for an API that has them as text.
pub(super) fn arguments_text(call: &ToolCall, written: Option<&String>) -> String {
    written.cloned().unwrap_or_else(|| call.arguments.to_string())
}
