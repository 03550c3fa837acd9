//! Seeded property tests of schema, rewriting and decoding together.

use std::collections::BTreeMap;
use std::fmt::Debug;

use conductor_ai::ToolDef;
use conductor_ai::testing::check_schemas;
use fastrand::Rng;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::schemas::{Internal, Speed, Tree};
use crate::{call, taking};

const CASES: u64 = 200;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
enum External {
    Unit,
    Newtype(i64),
    Tuple(String, bool),
    Struct { speed: Speed },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Text(String),
    Numbers(Vec<f64>),
    Nothing,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Number(i64),
    Text(String),
    Pair { left: bool, right: bool },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Flattened {
    id: u64,
    #[serde(flatten)]
    action: Internal,
    #[serde(flatten)]
    inner: Inner,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Inner {
    speed: Option<Speed>,
    tags: Vec<String>,
}

fn text(rng: &mut Rng) -> String {
    const TEXTS: [&str; 12] =
        ["", " ", "null", "5", "-1.50", "true", "\"q\"", "{\"a\":1}", "[1,\"b\"]", "{", "é\n🦀", "${HOME}"];
    if rng.bool() {
        TEXTS[rng.usize(..TEXTS.len())].to_owned()
    } else {
        (0..rng.usize(1..6)).map(|_| rng.alphanumeric()).collect()
    }
}

fn float(rng: &mut Rng) -> f64 {
    [0.0, 1.0, -2.5, 1e300, 5e-324, rng.f64()][rng.usize(..6)]
}

fn several<T>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..3)).map(|_| make(rng)).collect()
}

fn speed(rng: &mut Rng) -> Speed {
    if rng.bool() { Speed::Slow } else { Speed::Fast }
}

fn internal(rng: &mut Rng) -> Internal {
    match rng.u8(..3) {
        0 => Internal::Move { to: rng.i32(..), note: rng.bool().then(|| text(rng)) },
        1 => Internal::Say { to: text(rng) },
        _ => Internal::Stop,
    }
}

fn tree(rng: &mut Rng, depth: u8) -> Tree {
    Tree {
        label: text(rng),
        children: if depth == 0 { Vec::new() } else { several(rng, |rng| tree(rng, depth - 1)) },
    }
}

fn any_json(rng: &mut Rng, depth: u8) -> Value {
    const KEYS: [&str; 10] = ["x", "kind", "to", "label", "children", "t", "c", "Tuple", "id", ""];
    match rng.u8(..if depth == 0 { 6 } else { 9 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!([i64::MIN, -1, 0, rng.i64(..)][rng.usize(..4)]),
        3 => json!(rng.f64() + 0.5),
        4 => json!(["Move", "Text", "Unit", "slow"][rng.usize(..4)]),
        5 => json!(text(rng)),
        6 => json!(several(rng, |rng| any_json(rng, depth - 1))),
        _ => Value::Object(
            (0..rng.usize(..4))
                .map(|_| (KEYS[rng.usize(..KEYS.len())].to_owned(), any_json(rng, depth - 1)))
                .collect(),
        ),
    }
}

/// What a model sends for `value`, if it follows `schema` to the letter.
pub fn as_offered(value: &Value, schema: &Value) -> Value {
    let says =
        |words: &str| schema["description"].as_str().is_some_and(|description| description.contains(words));
    match value {
        Value::String(_) if says("Plain text for a string") => value.clone(),
        _ if says("JSON text") => json!(value.to_string()),
        Value::Array(items) => {
            let is_offered = |index: u64| schema["maxItems"].as_u64().is_none_or(|max| index < max);
            let item = |(index, item)| {
                as_offered(item, if is_offered(index) { &schema["items"] } else { &Value::Null })
            };
            (0..).zip(items).map(item).collect()
        }
        Value::Object(entries) => {
            let is_required = |key: &String| {
                schema["required"].as_array().is_some_and(|required| required.contains(&json!(key)))
            };
            let entry = |(key, item): (&String, &Value)| match item {
                Value::Null if !is_required(key) => (key.clone(), Value::Null),
                _ => (key.clone(), as_offered(item, &schema["properties"][key])),
            };
            entries.iter().map(entry).collect()
        }
        _ => value.clone(),
    }
}

/// What the server makes of arguments: it parses any string that holds an object or a list, and
/// drops the fraction of a whole number.
fn rewritten(value: Value) -> Value {
    match value {
        Value::String(text) => serde_json::from_str(&text)
            .ok()
            .filter(|_| text.starts_with(['{', '[']))
            .map_or(json!(text), rewritten),
        Value::Number(number) => number
            .to_string()
            .strip_suffix(".0")
            .and_then(|whole| whole.parse().ok())
            .unwrap_or(json!(number)),
        Value::Array(items) => items.into_iter().map(rewritten).collect(),
        Value::Object(entries) => Value::Object(
            entries.into_iter().map(|(key, item)| (key, rewritten(item))).collect::<Map<_, _>>(),
        ),
        other => other,
    }
}

pub fn assert_passes_every_rule(tool: ToolDef) {
    let directory = tempfile::tempdir().unwrap();
    // Where `CI` is set the missing snapshot is reported, which happens only once all rules are kept.
    if let Err(error) = check_schemas(tool, directory.path().join("none.json")) {
        assert!(matches!(error.problems(), [only] if only.contains("none.json")), "{error}");
    }
}

fn survives<T: Debug + Serialize + DeserializeOwned + JsonSchema>(make: impl Fn(&mut Rng) -> T) {
    let tool = taking::<T>();
    assert_passes_every_rule(tool.clone());
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let value = json!(make(rng));
        let offered = as_offered(&json!({"x": value}), tool.input_schema());
        assert_eq!(call(&tool, offered.clone()), Ok(value.clone()), "seed {seed}: {offered}");
        // Where any JSON is allowed, a string that the server has parsed cannot be told from its value.
        let decoded = call(&tool, rewritten(offered.clone()))
            .unwrap_or_else(|error| panic!("seed {seed}: {offered}: {error}"));
        let is_open = tool.input_schema().to_string().contains("any");
        assert!(
            decoded == value || (is_open && rewritten(decoded.clone()) == rewritten(value)),
            "seed {seed}: {offered}: {decoded}"
        );

        let arbitrary = [json!({"x": any_json(rng, 4)}), any_json(rng, 3)];
        for error in arbitrary.into_iter().filter_map(|arguments| call(&tool, arguments).err()) {
            assert!(error.starts_with("Invalid arguments: "), "seed {seed}: {error}");
        }
    }
}

#[test]
fn scalars_and_collections_survive() {
    survives(text);
    survives(float);
    survives(|rng| (rng.u64(..), rng.i64(..), text(rng)));
    survives(|rng| [rng.u8(..), rng.u8(..)]);
    survives(|rng| rng.bool().then(|| text(rng)));
    survives(|rng| several(rng, |rng| rng.bool().then(|| text(rng))));
    survives(|rng| {
        several(rng, |rng| (text(rng), several(rng, text))).into_iter().collect::<BTreeMap<_, _>>()
    });
    survives(|rng| several(rng, |rng| (rng.u32(..), rng.bool())).into_iter().collect::<BTreeMap<_, _>>());
    survives(|rng| uuid::Uuid::from_u128(rng.u128(..)));
    survives(|rng| chrono::DateTime::from_timestamp(rng.i64(0..1 << 32), 0));
    survives(|rng| std::time::Duration::from_nanos(rng.u64(..)));
    survives(|rng| any_json(rng, 3));
}

#[test]
fn enums_of_every_representation_survive() {
    survives(speed);
    survives(internal);
    survives(|rng| match rng.u8(..4) {
        0 => External::Unit,
        1 => External::Newtype(rng.i64(..)),
        2 => External::Tuple(text(rng), rng.bool()),
        _ => External::Struct { speed: speed(rng) },
    });
    survives(|rng| match rng.u8(..3) {
        0 => Adjacent::Text(text(rng)),
        1 => Adjacent::Numbers(several(rng, float)),
        _ => Adjacent::Nothing,
    });
    survives(|rng| match rng.u8(..3) {
        0 => Untagged::Number(rng.i64(..)),
        1 => Untagged::Text(text(rng)),
        _ => Untagged::Pair { left: rng.bool(), right: rng.bool() },
    });
}

#[test]
fn recursive_and_flattened_types_survive() {
    survives(|rng| tree(rng, 3));
    survives(|rng| Flattened {
        id: rng.u64(..),
        action: internal(rng),
        inner: Inner { speed: rng.bool().then(|| speed(rng)), tags: several(rng, text) },
    });
}

#[test]
fn arbitrary_json_as_a_schema_never_panics() {
    const KEYWORDS: [&str; 10] =
        ["type", "properties", "items", "$ref", "allOf", "oneOf", "enum", "required", "minimum", "p"];
    fn schema(rng: &mut Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 2 } else { 6 }) {
            0 => json!(["object", "array", "string", "integer", "#", "#/properties/p", "p"][rng.usize(..7)]),
            1 => any_json(rng, 0),
            2 => json!(several(rng, |rng| schema(rng, depth - 1))),
            _ => Value::Object(
                several(rng, |rng| (KEYWORDS[rng.usize(..10)].to_owned(), schema(rng, depth - 1)))
                    .into_iter()
                    .collect(),
            ),
        }
    }
    let mut built = 0;
    for seed in 0..10 * CASES {
        let rng = &mut Rng::with_seed(seed);
        let tool = ToolDef::from_blocking_fn("t", "Do.", |arguments: Value, _| Ok(arguments));
        let tool = tool.with_input_schema(json!({"type": "object", "properties": {"p": schema(rng, 4)}}));
        built += u64::from(crate::building::agent().tool(tool.clone()).build().is_ok());
        drop(call(&tool, json!({"p": any_json(rng, 3)})));
    }
    assert!((CASES..9 * CASES).contains(&built), "{built} of the schemas were valid");
}
