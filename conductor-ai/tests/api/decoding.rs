//! What is made of sloppy and rewritten arguments.

use std::collections::BTreeMap;

use conductor_ai::{ToolContext, ToolDef, tool};
use serde_json::{Value, json};

use crate::schemas::{Internal, Speed, Tree};
use crate::{call, taking};

#[test]
fn whatever_has_one_meaning_is_accepted() {
    for (tool, sent, meant) in [
        (taking::<u8>(), json!("5"), json!(5)),
        (taking::<u8>(), json!(5.0), json!(5)),
        (taking::<f64>(), json!(" 1.5 "), json!(1.5)),
        (taking::<bool>(), json!("True"), json!(true)),
        (taking::<Option<u32>>(), json!(null), json!(null)),
        (taking::<Option<u32>>(), json!(""), json!(null)),
        (taking::<Vec<String>>(), json!("[\"a\"]"), json!(["a"])),
        (taking::<String>(), json!({"a": [1]}), json!("{\"a\":[1]}")),
        (taking::<String>(), json!(12345), json!("12345")),
        (taking::<Speed>(), json!("FAST"), json!("fast")),
        (taking::<Value>(), json!("{\"a\": 1}"), json!({"a": 1})),
        (taking::<Value>(), json!("plain"), json!("plain")),
        (taking::<BTreeMap<String, Value>>(), json!({"a": "5"}), json!({"a": "5"})),
        (
            taking::<Internal>(),
            json!({"kind": "Move", "to": "3", "note": null}),
            json!({"kind": "Move", "to": 3, "note": null}),
        ),
        (taking::<Internal>(), json!({"kind": "Stop", "to": null, "note": null}), json!({"kind": "Stop"})),
    ] {
        assert_eq!(call(&tool, json!({"x": sent})), Ok(meant), "{sent}");
    }
}

#[test]
fn a_string_that_was_meant_as_one_is_never_altered() {
    for text in ["", " padded ", "null", "5", "true", "\"quoted\"", "{ \"a\" : 1 }", "[1,", "${HOME}"] {
        assert_eq!(call(&taking::<Option<String>>(), json!({"x": text})), Ok(json!(text)));
    }
}

#[test]
fn whatever_would_lose_information_is_refused_with_its_path() {
    let tree = json!({"label": "a", "children": [{"label": "b", "children": [{"children": []}]}]});
    for (tool, sent, message) in [
        (taking::<u32>(), json!(-1), "`x`: expected an integer (at least 0), got -1"),
        (taking::<f64>(), json!("five"), "`x`: expected a number, got \"five\""),
        (taking::<i64>(), json!(1.5), "`x`: expected an integer, got 1.5"),
        (taking::<i32>(), json!(1_u64 << 40), "`x`: 1099511627776 is too large for this parameter"),
        (taking::<f32>(), json!(1e300), "`x`: 1e+300 is too large for this parameter"),
        (taking::<bool>(), json!(2), "`x`: expected true or false, got 2"),
        (taking::<String>(), json!(null), "`x`: expected a string, got null"),
        (taking::<Speed>(), json!("warp"), "`x`: expected one of \"slow\", \"fast\", got \"warp\""),
        (
            taking::<Vec<u8>>(),
            json!([1, "a"]),
            "`x[1]`: expected an integer (at least 0, at most 255), got \"a\"",
        ),
        (taking::<Tree>(), tree, "`x.children[0].children[0].label`: missing; expected a string"),
    ] {
        let error = pollster::block_on(tool.call(json!({"x": sent}), ToolContext::default())).unwrap_err();
        assert_eq!((error.to_string(), error.is_terminal()), (format!("Invalid arguments: {message}"), true));
    }
    let error = call(&taking::<uuid::Uuid>(), json!({"x": "nope"})).unwrap_err();
    assert!(error.starts_with("Invalid arguments: `x`: ") && error.ends_with("got \"nope\""), "{error}");
}

/// Book.
#[tool]
fn book(
    #[schemars(length(min = 2, max = 3), regex(pattern = r"^\d+$"))] room: String,
    #[schemars(length(max = 1))] guests: Vec<String>,
    method: Option<String>,
    check_in: Option<String>,
) -> Value {
    json!([room, guests, method, check_in])
}

#[test]
fn lengths_and_patterns_are_enforced_and_all_problems_are_listed() {
    for room in ["1", "1234", "ab", "١٢"] {
        assert!(
            call(&book::tool(), json!({"room": room, "guests": []}))
                .unwrap_err()
                .contains("`room`: expected a string (2 to 3")
        );
    }
    assert!(
        call(&book::tool(), json!({"room": "12", "guests": ["a", "b"]}))
            .unwrap_err()
            .contains("at most 1 items")
    );
    let error = call(&book::tool(), json!({})).unwrap_err();
    assert!(error.contains("`room`: missing") && error.contains("`guests`: missing"), "{error}");
}

#[test]
fn names_are_matched_where_they_have_one_meaning() {
    assert!(book::tool().input_schema()["properties"]["method_"].is_object());
    let sent = json!({"room": "12", "guests": [], "method_": "card", "checkIn": "noon", "_agent_state": {}});
    assert_eq!(call(&book::tool(), sent), Ok(json!(["12", [], "card", "noon"])));
    let typo = call(&book::tool(), json!({"room": "12", "guests": [], "chek_in": "noon"})).unwrap_err();
    assert!(typo.contains("did you mean `check_in`?"), "{typo}");
}

#[test]
fn arguments_past_the_limits_are_refused() {
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    let refusal = |tool: ToolDef, sent| call(&tool, json!({"x": sent})).unwrap_err();
    assert!(refusal(taking::<Value>(), deep).contains("nested more than 64 levels"));
    assert!(refusal(taking::<String>(), json!("x".repeat(1 << 20))).contains("over 1048576 bytes"));
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
enum Operation {
    Create { name: String },
    Delete { id: u8 },
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Change {
    user: u8,
    #[serde(flatten)]
    operation: Operation,
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "t", content = "c")]
pub enum Shared {
    Set { v: Value },
    Count(u32),
    Name(String),
}

#[test]
fn variants_that_are_offered_as_one_object_are_told_apart() {
    let sent = json!({"x": {"user": 1, "Create": null, "Delete": {"id": 2}}});
    assert_eq!(call(&taking::<Change>(), sent), Ok(json!({"user": 1, "Delete": {"id": 2}})));
    for content in [json!(r#"{"v": "123"}"#), json!({"v": "123"})] {
        assert_eq!(
            call(&taking::<Shared>(), json!({"x": {"t": "Set", "c": content}})),
            Ok(json!({"t": "Set", "c": {"v": "123"}}))
        );
    }
}

#[test]
fn the_model_is_told_of_a_key_that_a_written_schema_does_not_list() {
    let properties = json!({
        "a": {"properties": {"b": {"type": "integer"}}},
        "list": {"items": {"anyOf": [{"properties": {"c": {"type": "integer"}}}, {"type": "boolean"}]}},
        "free": {"type": "object"},
        "open": {"properties": {"b": {"type": "integer"}}, "additionalProperties": true},
    });
    let tool = ToolDef::from_blocking_fn("t", "Do.", |arguments: Value, _| Ok(arguments))
        .with_input_schema(json!({"type": "object", "properties": properties}));
    for (sent, path) in [
        (json!({"admin": true}), "admin"),
        (json!({"a": {"b": 1, "admin": true}}), "a.admin"),
        (json!({"list": [{"c": 1, "admin": []}]}), "list[0].admin"),
    ] {
        assert_eq!(
            call(&tool, sent),
            Err(format!("Invalid arguments: `{path}`: no such field; leave it out"))
        );
    }
    let kept = json!({"free": {"any": 1}, "open": {"b": 1, "any": 1}});
    assert_eq!(call(&tool, kept.clone()), Ok(kept));
    assert_eq!(call(&tool, json!({"a": {"b": 1, "note": null}, "other": ""})), Ok(json!({"a": {"b": 1}})));
}

#[test]
fn a_rust_type_ignores_a_key_that_it_does_not_have() {
    assert_eq!(call(&taking::<u8>(), json!({"x": 1, "admin": true})), Ok(json!(1)));
}
