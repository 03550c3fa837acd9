//! Random schemas, and values that come close to them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const KEYS: [&str; 4] = ["a", "b", "c", "xa"];
const TYPES: [&str; 9] =
    ["string", "integer", "number", "boolean", "array", "array", "object", "object", "object"];

fn pick(rng: &mut Rng, options: &Value) -> Value {
    rng.choice(options.as_array().unwrap()).unwrap().clone()
}

fn scalar_of(rng: &mut Rng, type_name: &str) -> Value {
    let options = match type_name {
        "string" => json!(["", "a", "b", "ab", "ba", "abb", "é🦀", "1", "null"]),
        "integer" => json!([-1, 0, 1, 1.0, 2, 3, 4, 6]),
        "number" => json!([-0.5, 0, 0.3, 1, 1.5, 2.0, 3, 6]),
        "boolean" => json!([true, false]),
        _ => json!([null, true, 1, 2, 1.5, "a", "ab", "1"]),
    };
    pick(rng, &options)
}

/// A schema whose `$defs` has a recursive type, `T`.
pub fn document(rng: &mut Rng) -> Value {
    let mut document = schema(rng, 2);
    let next = json!({"$ref": "#/$defs/T"});
    let tree = json!({"type": "object", "properties": {"a": schema(rng, 0), "b": next}});
    document["$defs"] = json!({"T": tree});
    document
}

fn schema(rng: &mut Rng, depth: u8) -> Value {
    let type_name = TYPES[rng.usize(..if depth == 0 { 4 } else { TYPES.len() })];
    let combinator = ["anyOf", "oneOf", "allOf"][rng.usize(..3)];
    match rng.u8(..if depth == 0 { 8 } else { 14 }) {
        0 => json!({"enum": [scalar_of(rng, type_name), scalar_of(rng, "any")]}),
        1 if rng.bool() => json!({"const": scalar_of(rng, type_name)}),
        8 => json!({"$ref": "#/$defs/T"}),
        9 => json!({["anyOf", "oneOf"][rng.usize(..2)]: [schema(rng, depth - 1), schema(rng, depth - 1)]}),
        10 | 11 => json!({combinator: [typed(rng, type_name, depth), typed(rng, type_name, depth)]}),
        12 | 13 => {
            let mut schema = typed(rng, type_name, depth);
            let mut parts = [limits(rng, type_name, depth), limits(rng, type_name, depth)];
            // An alternative that contradicts the schema around it is left out, with its fields.
            let fields = parts.iter_mut().filter_map(|part| part.get_mut("properties")?.as_object_mut());
            for (key, field) in fields.flatten().filter(|_| combinator != "allOf") {
                *field = schema["properties"].get(key).unwrap_or(field).clone();
            }
            schema[combinator] = json!(parts);
            schema
        }
        _ => typed(rng, type_name, depth),
    }
}

fn typed(rng: &mut Rng, type_name: &str, depth: u8) -> Value {
    let mut schema = limits(rng, type_name, depth);
    schema["type"] = match rng.u8(..8) {
        0 => json!([type_name, "null"]),
        1 if type_name != "boolean" => json!([type_name, "boolean"]),
        _ => json!(type_name),
    };
    if rng.u8(..8) == 0 && TYPES[..4].contains(&type_name) {
        schema["enum"] = (0..3).map(|_| scalar_of(rng, type_name)).collect();
    }
    schema
}

/// Some of the keywords of one type, without `type`.
fn limits(rng: &mut Rng, type_name: &str, depth: u8) -> Value {
    let child = |rng: &mut Rng| schema(rng, depth - 1);
    let child_or_flag = |rng: &mut Rng| if rng.bool() { json!(rng.u8(..3) == 0) } else { child(rng) };
    let options = match type_name {
        "string" => {
            json!({"minLength": [1, 2], "maxLength": [2], "pattern": ["^a", "b$", "^(?!a)", "^(?=.*b).a"]})
        }
        "integer" | "number" => json!({
            "minimum": [0, 1.5], "maximum": [3, 4], "exclusiveMinimum": [0, 1], "exclusiveMaximum": [3, 4.5],
            "multipleOf": [2, 3, 0.5],
        }),
        "array" => json!({
            "items": [child_or_flag(rng), child(rng)], "prefixItems": [[child(rng)], [child(rng), child(rng)]],
            "minItems": [1, 2], "maxItems": [2], "uniqueItems": [true],
        }),
        "object" => json!({
            "additionalProperties": [child_or_flag(rng)], "unevaluatedProperties": [false],
            "patternProperties": [{"^x": child(rng)}], "propertyNames": [{"maxLength": 1}, {"enum": ["a", "b"]}],
            "minProperties": [1, 2], "maxProperties": [2],
        }),
        _ => json!({}),
    };
    let mut options: Vec<_> = options.as_object().unwrap().iter().collect();
    options.sort_by_key(|(keyword, _)| *keyword);
    let mut limits = json!({});
    for (keyword, values) in options {
        if rng.u8(..if type_name == "object" { 5 } else { 3 }) == 0 {
            limits[keyword] = pick(rng, values);
        }
    }
    if type_name == "object" && rng.u8(..4) > 0 {
        // No part forbids what another requires: such parts are read as one object, on purpose.
        let is_closed = limits["additionalProperties"] == false || limits["unevaluatedProperties"] == false;
        let listed: Vec<&str> =
            KEYS[..3].iter().copied().filter(|key| rng.bool() || (is_closed && *key != "c")).collect();
        limits["required"] = listed.iter().copied().filter(|key| *key != "c" && rng.bool()).collect();
        limits["properties"] = listed.into_iter().map(|key| (key, child(rng))).collect();
    } else if let Some(limits) = limits.as_object_mut() {
        limits.retain(|keyword, value| !keyword.ends_with("Properties") || value != false);
    }
    limits
}

/// The schemas, with all those that they apply to the same value.
fn with_parts<'a>(schemas: impl IntoIterator<Item = &'a Value>, root: &'a Value) -> Vec<&'a Value> {
    let mut all: Vec<&Value> = schemas.into_iter().collect();
    let mut next = 0;
    while let Some(&schema) = all.get(next) {
        all.extend(schema.get("$ref").map(|_| &root["$defs"]["T"]));
        all.extend(
            ["allOf", "anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten(),
        );
        next += 1;
    }
    all
}

/// A value in the manner of `schemas`, which may or may not fit them. Unless it is `with_strays`,
/// it has no key that none of them describes.
pub fn value(rng: &mut Rng, schemas: &[&Value], root: &Value, depth: u8, with_strays: bool) -> Value {
    let schemas = with_parts(schemas.iter().copied(), root);
    let mut hints: Vec<Value> = Vec::new();
    for schema in &schemas {
        hints.extend(schema.get("const").map(|value| json!({"value": value})));
        hints.extend(schema["enum"].as_array().into_iter().flatten().map(|value| json!({"value": value})));
        hints.extend(schema["type"].as_array().cloned().unwrap_or_default());
        hints.extend(schema.get("type").filter(|name| name.is_string()).cloned());
    }
    let Some(hint) = rng.choice(hints).filter(|_| depth > 0 && rng.u8(..12) > 0) else {
        return scalar_of(rng, "any");
    };
    match hint.as_str() {
        None => hint["value"].clone(),
        Some("null") => Value::Null,
        Some("array") => (0..rng.usize(..4))
            .map(|index| {
                let items = schemas
                    .iter()
                    .filter_map(|schema| schema["prefixItems"].get(index).or(schema.get("items")));
                value(rng, &items.collect::<Vec<_>>(), root, depth - 1, with_strays)
            })
            .collect(),
        Some("object") => {
            let mut entries = Map::new();
            for key in KEYS {
                let describing = schemas.iter().filter_map(|schema| {
                    let patterned = schema["patternProperties"].get("^x").filter(|_| key.starts_with('x'));
                    let others = schema.get("additionalProperties").or(schema.get("unevaluatedProperties"));
                    schema["properties"].get(key).or(patterned).or(others)
                });
                let describing: Vec<&Value> = describing.filter(|schema| **schema != false).collect();
                let is_given =
                    if describing.is_empty() { with_strays && rng.u8(..3) == 0 } else { rng.u8(..3) > 0 };
                if is_given {
                    entries.insert(key.to_owned(), value(rng, &describing, root, depth - 1, with_strays));
                }
            }
            Value::Object(entries)
        }
        Some(type_name) => scalar_of(rng, type_name),
    }
}
