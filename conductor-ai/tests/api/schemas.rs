//! The portable form of each kind of type.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::taking;

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speed {
    /// Takes a week.
    Slow,
    /// Takes a day.
    Fast,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
pub enum Internal {
    Move { to: i32, note: Option<String> },
    Say { to: String },
    Stop,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tree {
    pub label: String,
    pub children: Vec<Tree>,
}

fn schema<T: serde::de::DeserializeOwned + Serialize + JsonSchema>() -> Value {
    taking::<T>().input_schema()["properties"]["x"].clone()
}

#[test]
fn numbers_have_no_format_and_unsigned_ones_keep_their_minimum() {
    assert_eq!(
        [schema::<u32>(), schema::<usize>()],
        [(); 2].map(|()| json!({"type": "integer", "minimum": 0}))
    );
    assert_eq!(schema::<f64>(), json!({"type": "number"}));
}

#[test]
fn an_option_has_one_type_and_is_not_required() {
    assert_eq!(
        taking::<Option<String>>().input_schema(),
        &json!({"type": "object", "properties": {"x": {"type": "string"}}})
    );
}

#[test]
fn a_unit_enum_is_one_string_enum_with_its_docs() {
    let description = "- \"slow\": Takes a week.\n- \"fast\": Takes a day.";
    assert_eq!(
        schema::<Speed>(),
        json!({"type": "string", "enum": ["slow", "fast"], "description": description})
    );
}

#[test]
fn a_tagged_enum_is_one_object() {
    let schema = schema::<Internal>();
    assert_eq!((&schema["type"], &schema["required"]), (&json!("object"), &json!(["kind"])));
    assert_eq!(schema["properties"]["kind"]["enum"], json!(["Move", "Say", "Stop"]));
    assert!(
        schema["description"].as_str().unwrap().contains("- kind = \"Move\", note (optional), to"),
        "{schema}"
    );
}

#[test]
fn a_tuple_of_one_type_is_a_bounded_array_and_formats_go_in_the_description() {
    assert_eq!(
        schema::<(f64, f64)>(),
        json!({"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2})
    );
    assert_eq!(schema::<HashSet<bool>>(), json!({"type": "array", "items": {"type": "boolean"}}));
    assert_eq!(schema::<uuid::Uuid>(), json!({"type": "string", "description": "Format: uuid."}));
    assert_eq!(schema::<chrono::NaiveDate>(), json!({"type": "string", "description": "Format: date."}));
}

#[test]
fn what_the_portable_form_cannot_say_is_json_text() {
    for (schema, form) in [
        (schema::<Value>(), "any"),
        (schema::<BTreeMap<String, Value>>(), "{<key>: any, ...}"),
        (schema::<(String, bool)>(), "[string, boolean]"),
        (
            schema::<Tree>()["properties"]["children"]["items"].clone(),
            r#"Tree, where Tree is {"children": [Tree, ...], "label": string}"#,
        ),
    ] {
        assert_eq!(
            schema,
            json!({"type": "string", "description": format!("JSON text of the form: {form}")})
        );
    }
}
