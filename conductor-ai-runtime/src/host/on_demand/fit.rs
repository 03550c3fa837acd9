//! Shortens a schema that would fill a model's context. Arguments are still checked against all of it.

use serde_json::{Value, json};

use crate::json_length;

const MAX_BYTES: usize = 24 * 1024;
const MAX_LEVELS: usize = 16;
const MAX_BRIEF_CHARS: usize = 200;
const MAX_FORM_CHARS: usize = 1000;
/// What the portable form says of a string that holds JSON, which a model cannot do without.
const JSON_TEXT: &str = "JSON text";

/// How deep a schema keeps its descriptions, and its structure.
#[derive(Clone, Copy)]
struct Cut {
    described: usize,
    levels: usize,
}

/// For a schema in the portable form. The deepest descriptions go first, and then the deepest fields.
pub(super) fn fitted(schema: &Value) -> Value {
    let descriptions = [MAX_LEVELS, 4, 3, 2].map(|described| Cut { described, levels: MAX_LEVELS });
    let structure = (1..=10).rev().map(|levels| Cut { described: 1, levels });
    let mut fitted = schema.clone();
    for cut in descriptions.into_iter().chain(structure) {
        if json_length(&fitted) <= MAX_BYTES {
            break;
        }
        shorten(&mut fitted, 0, cut);
    }
    fitted
}

pub(super) fn clipped(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn shorten(schema: &mut Value, level: usize, cut: Cut) {
    let fields = schema["properties"].as_object().filter(|_| level >= cut.levels);
    if let Some(names) = fields.map(|fields| fields.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
    {
        *schema = json!({"type": "string", "description": format!("{JSON_TEXT} of an object. Its fields: {names}")});
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::String(description)) = keywords.remove("description") {
        let kept = |(index, line): (usize, &str)| {
            let form = line.contains(JSON_TEXT).then(|| clipped(line, MAX_FORM_CHARS));
            form.or_else(|| (index == 0 && level <= cut.described).then(|| clipped(line, MAX_BRIEF_CHARS)))
        };
        let lines: Vec<_> = description.lines().enumerate().filter_map(kept).collect();
        keywords.extend((!lines.is_empty()).then(|| ("description".to_owned(), lines.join("\n").into())));
    }
    if let Some(items) = keywords.get_mut("items") {
        shorten(items, level, cut);
    }
    for field in keywords
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut())
    {
        shorten(field, level + 1, cut);
    }
}
