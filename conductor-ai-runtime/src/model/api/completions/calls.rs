//! Puts the calls of a stream together.
//!
//! Endpoints count them from 1, give every call the same index, leave it out after the first piece, or repeat a
//! call whole after its pieces. Each must still run once.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::json_length;
use crate::model::json::{merge, take, text, without_unset};
use crate::model::original::says_nothing;
use crate::model::part::Part;

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    index: Value,
    id: String,
    name: String,
    arguments: String,
    /// Whatever else its pieces have held, such as a signature.
    rest: Value,
}

impl Calls {
    /// Says how many bytes that has added.
    pub fn add(&mut self, piece: &Value) -> usize {
        let mut rest = piece.clone();
        let [index, id, name, arguments] = ["/index", "/id", "/function/name", "/function/arguments"]
            .map(|pointer| take(&mut rest, pointer));
        let arguments =
            if arguments.is_object() { arguments.to_string() } else { text(&arguments).to_owned() };
        let piece = Call { index, id: text(&id).to_owned(), name: text(&name).to_owned(), arguments, rest };
        let is_known = |own: &Value, other: &Value| own.is_null() || other.is_null() || own == other;
        let in_place = |call: &Call| is_known(&call.index, &piece.index);
        let by_id =
            self.0.iter().rposition(|call| !piece.id.is_empty() && call.id == piece.id && in_place(call));
        let place = by_id
            .or_else(|| self.0.iter().rposition(in_place))
            .filter(|&place| self.0[place].goes_on_in(&piece));
        let extra = if says_nothing(&piece.rest) { 0 } else { json_length(&piece.rest) };
        let bytes = piece.arguments.len() + extra;
        let Some(place) = place else {
            let bytes = bytes + size_of::<Call>() + piece.id.len() + piece.name.len();
            self.0.push(piece);
            return bytes;
        };
        self.0[place].add(piece);
        bytes
    }

    pub fn finish(&mut self) -> impl Iterator<Item = Part> {
        // A piece with neither is padding.
        self.0.drain(..).filter(|call| !call.name.is_empty() || !call.arguments.is_empty()).map(|mut call| {
            merge(
                &mut call.rest,
                json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}),
            );
            Part::call_in(call.rest, ["/id", "/function/name", "/function/arguments"])
        })
    }
}

impl Call {
    fn goes_on_in(&self, piece: &Self) -> bool {
        let differs = |own: &str, other: &str| !own.is_empty() && !other.is_empty() && own != other;
        if piece.name.is_empty() {
            return true;
        }
        if differs(&self.id, &piece.id) || differs(&self.name, &piece.name) {
            return false;
        }
        // A name after whole arguments begins a call, unless an id shows that this one is only repeated.
        let parsed = |text| serde_json::from_str::<Value>(text).ok();
        let is_repeated = || {
            piece.arguments.is_empty()
                || self.arguments == "{}"
                || parsed(&self.arguments) == parsed(&piece.arguments)
        };
        !self.is_whole() || (!self.id.is_empty() && is_repeated())
    }

    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    fn add(&mut self, piece: Self) {
        if piece.arguments.trim_start().starts_with('{') && self.is_whole() {
            // Some end every call with an empty object.
            if piece.arguments.trim() != "{}" {
                self.arguments = piece.arguments;
            }
        } else {
            self.arguments.push_str(&piece.arguments);
        }
        for (own, given) in [(&mut self.id, piece.id), (&mut self.name, piece.name)] {
            if own.is_empty() {
                *own = given;
            }
        }
        merge(&mut self.rest, without_unset(piece.rest));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(index: impl Into<Value>, id: &str, name: &str, arguments: &str) -> Value {
        json!({"index": index.into(), "id": id, "function": {"name": name, "arguments": arguments}})
    }

    #[test]
    fn two_calls_are_two_however_an_endpoint_numbers_their_pieces() {
        const A: &str = r#"{"n":{"n":1}}"#;
        let (start, end) = (r#"{"n":"#, r#"{"n":1}}"#);
        let in_turn = |first: Value, later: Value, second: Value| {
            vec![piece(first, "x", "a", start), piece(later, "", "", end), piece(second, "y", "a", "{}")]
        };
        let then = |first: &[Value]| [first, &[piece(1, "y", "a", ""), piece((), "", "", "{}")]].concat();
        for pieces in [
            in_turn(json!(0), json!(0), json!(1)),
            in_turn(json!(1), json!(1), json!(u32::MAX)),
            in_turn(json!(0), json!(0), json!(0)),
            in_turn(json!(null), json!(null), json!(null)),
            in_turn(json!(0), json!(null), json!(1)),
            vec![
                piece(0, "x", "a", start),
                piece(1, "y", "a", "{"),
                piece(0, "x", "a", end),
                piece(1, "z", "", "}"),
            ],
            vec![
                piece((), "x", "a", start),
                piece((), "y", "a", "{"),
                piece((), "x", "", end),
                piece((), "y", "", "}"),
            ],
            vec![piece(-1, "", "a", A), json!({"index": -1, "function": {"name": "a", "arguments": {}}})],
            vec![piece(0, "0", "a", A), piece(0, "0", "a", "{}")],
            then(&[piece(0, "x", "a", start), piece(0, "", "", end), piece(0, "", "", A)]),
            then(&[piece(0, "x", "a", start), piece(0, "", "", end), piece(0, "x", "a", A)]),
            then(&[piece(0, "x", "a", "{}"), piece(0, "", "", start), piece(0, "", "", end)]),
            then(&[piece(0, "x", "a", A), piece(0, "", "", "{}")]),
        ] {
            let mut calls = Calls::default();
            for piece in &pieces {
                calls.add(piece);
            }
            let arguments =
                |part| if let Part::Call { call, .. } = part { call.arguments } else { Value::Null };
            assert_eq!(
                calls.finish().map(arguments).collect::<Value>(),
                json!([{"n": {"n": 1}}, {}]),
                "{pieces:?}"
            );
        }
    }
}
