//! Renders an answer's type in the subset of JSON Schema that providers can enforce.
//!
//! That has no maps, tuples or recursion. Bounds and patterns are left to the decoder.

use serde_json::{Map, Value, json};

use super::shape::{Choice, Kind, Node, Object};

/// `None` unless it is a struct, all of whose parts can be said.
pub(crate) fn render(root: &Node) -> Option<Value> {
    root.as_object().filter(|_| !root.nullable).and_then(|_| node(root))
}

fn node(node: &Node) -> Option<Value> {
    let mut variants: Vec<Value> = match &node.kind {
        Kind::Union(union) => union.variants.iter().map(self::node).collect::<Option<_>>()?,
        other => vec![kind(other)?],
    };
    variants.extend(node.nullable.then(|| json!({"type": "null"})));
    let mut schema = if variants.len() == 1 { variants.remove(0) } else { json!({"anyOf": variants}) };
    if let Some(description) = &node.description {
        schema["description"] = json!(description);
    }
    Some(schema)
}

fn kind(kind: &Kind) -> Option<Value> {
    Some(match kind {
        Kind::Null => json!({"type": "null"}),
        Kind::Boolean => json!({"type": "boolean"}),
        Kind::Number(number) => json!({"type": if number.integer { "integer" } else { "number" }}),
        Kind::Text(_) => json!({"type": "string"}),
        Kind::Choice(choices) => words(choices)?,
        Kind::List(list) => json!({"type": "array", "items": node(&list.item)?}),
        Kind::Object(Object { fields, rest: None, .. }) if !fields.is_empty() => {
            let properties = fields.iter().map(|field| Some((field.name.clone(), node(&field.node)?)));
            let properties: Map<String, Value> = properties.collect::<Option<_>>()?;
            let required: Vec<&String> = properties.keys().collect();
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
        }
        _ => return None,
    })
}

fn words(choices: &[Choice]) -> Option<Value> {
    let words: Vec<&str> = choices.iter().map(|choice| choice.value.as_str()).collect::<Option<_>>()?;
    Some(json!({"type": "string", "enum": words}))
}
