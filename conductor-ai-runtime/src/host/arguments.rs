//! The arguments of a call, as its tool takes them.

use conductor_ai::__runtime::{Form, ToolSpec};
use conductor_ai::ToolError;
use serde_json::{Map, Value};

pub(crate) fn form(is_decoded: bool) -> Form {
    if is_decoded { Form::Decoded } else { Form::Offered }
}

/// Warns of what the server has done to a string before we see it, which cannot be undone.
pub(crate) fn decode_arguments(
    tool: &ToolSpec,
    arguments: Value,
    is_decoded: bool,
) -> Result<Value, ToolError> {
    if is_decoded {
        return tool.decode(arguments, Form::Decoded);
    }
    let mut values = arguments.as_object().into_iter().flat_map(Map::values);
    if values.any(|value| value.is_array() || value.is_object()) && tool.guide().finds_parsed_text(&arguments)
    {
        warn_of_parsed_argument(&tool.name);
    }
    tool.decode(arguments, Form::Offered)
}

pub(crate) fn warn_of_parsed_argument(tool: &str) {
    tracing::warn!(
        tool,
        "the server parsed a string argument as JSON, so its spacing, its order and any text after the first value are lost"
    );
}

pub(crate) fn warn_of_parsed_answer(agent: &str) {
    tracing::warn!(agent, "the server parsed an answer as JSON, so any text after the first value is lost");
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::tool_spec;
    use conductor_ai::ToolDef;

    use super::*;
    use crate::protocol::cases::{list, section};

    #[test]
    fn arguments_are_decoded_by_their_schema() {
        for case in list(&section("decoding")) {
            let tool = ToolDef::external("tool", "A tool.").with_input_schema(case["schema"].clone());
            let tool = tool_spec(&tool);
            for call in list(&case["calls"]) {
                let decoded = decode_arguments(tool, call["given"].clone(), false);
                if let Some(error) = call["error"].as_str() {
                    let found = decoded.unwrap_err().to_string();
                    assert!(found.contains(error), "{call}: {found}");
                } else {
                    assert_eq!(decoded.unwrap(), call["decoded"]);
                    assert_eq!(tool.guide().finds_parsed_text(&call["given"]), call["parsed"], "{call}");
                }
            }
        }
    }
}
