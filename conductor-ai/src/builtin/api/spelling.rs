//! YAML takes `01234`, `1.10` and `True` for numbers and booleans. Where a document means text, they stay as written.

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::operation::has_type;

/// The keywords that hold values of their schema's type.
const OF_ITS_TYPE: [&str; 5] = ["enum", "const", "default", "example", "examples"];
const NUMERIC: [&str; 7] =
    ["minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"];

/// What the document says that a value is.
#[derive(Clone, Copy, PartialEq)]
enum Meant {
    Text,
    Number,
    Unsaid,
}

pub(super) fn read(text: &str, parse: fn(&str) -> Result<Value, String>) -> Result<Value, String> {
    let mut document = parse(text)?;
    let quoted = quoted(text);
    let written = if quoted.len() == text.len() { Value::Null } else { parse(&quoted)? };
    restore(&mut document, &written, Meant::Unsaid);
    Ok(document)
}

/// The text with quotes around each scalar whose spelling a parse would lose.
fn quoted(text: &str) -> String {
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar(scalar, ScalarStyle::Plain, _, None) = event
            && is_respelled(&scalar)
            && let Some(place) = span.byte_range().filter(|place| text.get(place.clone()) == Some(&scalar))
            && let Some(before) = text.get(copied..place.start)
        {
            quoted.extend([before, "'", &scalar, "'"]);
            copied = place.end;
        }
    }
    quoted + &text[copied..]
}

fn is_respelled(scalar: &str) -> bool {
    let may_be_typed = scalar.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        || ["true", "false"].iter().any(|word| scalar.eq_ignore_ascii_case(word));
    let spelling = |value: Value| (value.is_number() || value.is_boolean()).then(|| value.to_string());
    may_be_typed
        && serde_json::from_str(scalar).ok().and_then(spelling).is_none_or(|spelling| spelling != scalar)
        && serde_saphyr::from_str(scalar).ok().and_then(spelling).is_some()
}

/// `written` is the same place of the quoted text.
fn restore(value: &mut Value, written: &Value, meant: Meant) {
    match value {
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| restore(item, &written[index], meant));
        }
        Value::Object(_) => restore_entries(value, written, type_of(value)),
        Value::Number(_) | Value::Bool(_) => {
            let spelling = written.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let is_padded = matches!(spelling.as_bytes(), [b'0', b'0'..=b'9', ..]);
            if meant == Meant::Text || (meant == Meant::Unsaid && is_padded) {
                *value = spelling.into();
            } else if let Ok(whole) = spelling.parse::<i64>() {
                *value = whole.into();
            }
        }
        Value::Null | Value::String(_) => {}
    }
}

fn restore_entries(object: &mut Value, written: &Value, own_type: Meant) {
    let is_server = object["url"].is_string();
    for (key, entry) in object.as_object_mut().into_iter().flatten() {
        match (key.as_str(), entry) {
            ("variables", Value::Object(variables)) if is_server => {
                for (name, variable) in variables.iter_mut().filter(|(_, variable)| variable.is_object()) {
                    restore_entries(variable, &written[key][name], Meant::Text);
                }
            }
            (key, entry) if OF_ITS_TYPE.contains(&key) => restore(entry, &written[key], own_type),
            (key, entry) if NUMERIC.contains(&key) => restore(entry, &written[key], Meant::Number),
            (key, entry) => restore(entry, &written[key], Meant::Unsaid),
        }
    }
}

fn type_of(schema: &Value) -> Meant {
    if has_type(schema, "integer") || has_type(schema, "number") {
        Meant::Number
    } else if has_type(schema, "string") && !has_type(schema, "boolean") {
        Meant::Text
    } else {
        Meant::Unsaid
    }
}
