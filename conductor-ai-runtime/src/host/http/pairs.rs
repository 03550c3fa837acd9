//! The names and values that an argument becomes in a query or a form.

use conductor_ai::__runtime::layout::Style;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Null gives none.
pub(crate) fn pairs(name: &str, value: &Value, style: Option<Style>) -> Vec<(String, Value)> {
    let own = |value: Value| vec![(name.to_owned(), value)];
    match (style, value) {
        (_, Value::Null) => Vec::new(),
        (Some(Style::Json), _) => own(value.to_string().into()),
        (Some(Style::Joined(separator)), _) => own(joined(value, separator).into()),
        (Some(Style::Deep), Value::Array(items)) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| pairs(&format!("{name}[{index}]"), item, style))
            .collect(),
        (Some(Style::Deep), Value::Object(entries)) => {
            sorted(entries).flat_map(|(key, entry)| pairs(&format!("{name}[{key}]"), entry, style)).collect()
        }
        (Some(Style::Exploded), Value::Object(entries)) => {
            sorted(entries).flat_map(|(key, entry)| pairs(key, entry, None)).collect()
        }
        (_, Value::Array(items)) => {
            items.iter().filter(|item| !item.is_null()).flat_map(|item| own(item.clone())).collect()
        }
        _ => own(value.clone()),
    }
}

/// As one value, for a path or a header.
pub(crate) fn single(value: &Value, style: Option<Style>) -> String {
    match style {
        Some(Style::Joined(separator)) => joined(value, separator),
        Some(Style::Json) => value.to_string(),
        _ => as_text(value),
    }
}

/// `name=value`, encoded. A comma that separates values stays as it is.
pub(super) fn encoded_pairs(name: &str, value: &Value, style: Option<Style>) -> impl Iterator<Item = String> {
    pairs(name, value, style)
        .into_iter()
        .map(move |(name, value)| format!("{}={}", encoded(&name, None), encoded(&as_text(&value), style)))
}

pub(super) fn encoded(text: &str, style: Option<Style>) -> String {
    let encoded = utf8_percent_encode(text, ENCODED).to_string();
    if style == Some(Style::Joined(',')) { encoded.replace("%2C", ",") } else { encoded }
}

pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn sorted(entries: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let mut entries: Vec<_> = entries.iter().filter(|(_, value)| !value.is_null()).collect();
    entries.sort_by_key(|(key, _)| *key);
    entries.into_iter()
}

fn joined(value: &Value, separator: char) -> String {
    // Such a list is offered as a string, and one that a model gives anyway has been made JSON text.
    let list = value.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_array);
    let parts: Vec<String> = match list.as_ref().unwrap_or(value) {
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(as_text).collect(),
        Value::Object(entries) => {
            sorted(entries).flat_map(|(key, entry)| [key.clone(), as_text(entry)]).collect()
        }
        other => vec![as_text(other)],
    };
    parts.join(separator.encode_utf8(&mut [0; 4]))
}
