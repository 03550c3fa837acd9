//! The calls in a stream of Chat Completions.
//!
//! `genai` puts each piece at its `index`. Endpoints that copy the API count from 1, leave that
//! out, or give every call the same, and their calls would run twice or not at all.

use conductor_ai::ToolCall;
use serde_json::Value;

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// Of all that has been added.
    pub bytes: usize,
}

#[derive(Default)]
struct Call {
    index: Value,
    id: String,
    name: String,
    arguments: String,
}

impl Calls {
    pub fn add(&mut self, piece: &Value) {
        let text = |pointer| piece.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (id, name) = (text("/id"), text("/function/name"));
        let arguments = match &piece["function"]["arguments"] {
            whole @ Value::Object(_) => whole.to_string(),
            _ => text("/function/arguments").to_owned(),
        };
        self.bytes += arguments.len() + name.len() + id.len();

        let latest = self.calls.iter_mut().rfind(|call| call.index == piece["index"]);
        let continues = |call: &&mut Call| match (id, name) {
            (_, "") => true,
            // Without ids, only a name after whole arguments shows that a call is new.
            ("", _) => serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_err(),
            _ => call.id == id,
        };
        if let Some(call) = latest.filter(continues) {
            call.arguments.push_str(&arguments);
            if call.name.is_empty() {
                name.clone_into(&mut call.name);
            }
        } else {
            self.calls.push(Call {
                index: piece["index"].clone(),
                id: id.to_owned(),
                name: name.to_owned(),
                arguments,
            });
        }
    }

    pub fn finish(self) -> Vec<ToolCall> {
        self.calls.into_iter().map(|call| ToolCall::new(call.id, call.name, call.arguments.into())).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn piece(index: impl Into<Value>, id: &str, name: &str, arguments: &str) -> Value {
        json!({"index": index.into(), "id": id, "function": {"name": name, "arguments": arguments}})
    }

    #[test]
    fn two_calls_are_two_however_an_endpoint_numbers_their_pieces() {
        let in_turn = |first: Value, second: Value| {
            vec![
                piece(first.clone(), "x", "a", "{"),
                piece(first, "", "", "}"),
                piece(second, "y", "b", "{}"),
            ]
        };
        for pieces in [
            in_turn(json!(0), json!(1)),
            in_turn(json!(1), json!(u32::MAX)),
            in_turn(json!(0), json!(0)),
            in_turn(json!(null), json!(null)),
            vec![
                piece(0, "x", "a", "{"),
                piece(1, "y", "b", "{"),
                piece(0, "x", "a", "}"),
                piece(1, "z", "", "}"),
            ],
            vec![piece(-1, "", "a", "{}"), json!({"index": -1, "function": {"name": "b", "arguments": {}}})],
        ] {
            let mut calls = Calls::default();
            for piece in &pieces {
                calls.add(piece);
            }
            let found: Value = calls.finish().iter().map(|call| json!([call.name, call.arguments])).collect();
            assert_eq!(found, json!([["a", "{}"], ["b", "{}"]]), "{pieces:?}");
        }
    }
}
