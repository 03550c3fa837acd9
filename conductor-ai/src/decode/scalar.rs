//! Booleans, numbers, strings and fixed choices.

use serde_json::{Number, Value};

use crate::schema::shape::{Choice, Kind, Numeric};
use crate::schema::values::{compare, is_same, whole};

pub(super) fn conform(kind: &Kind, value: &Value) -> Option<Value> {
    match kind {
        Kind::Boolean => boolean(value).map(Value::Bool),
        Kind::Number(numeric) => {
            number(numeric.integer, value).filter(|n| numeric.allows(n)).map(Value::Number)
        }
        Kind::Text(text) => string(value).filter(|string| text.allows(string)).map(Value::String),
        Kind::Choice(choices) => choice(choices, value).cloned(),
        _ => None,
    }
}

/// Whether a number keeps the declared bounds but not those of its Rust type.
pub(super) fn overflows(numeric: &Numeric, value: &Value) -> bool {
    let (Some((min, max)), Some(number)) = (&numeric.capacity, number(numeric.integer, value)) else {
        return false;
    };
    numeric.allows(&number) && (compare(&number, min).is_lt() || compare(&number, max).is_gt())
}

fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.trim().to_ascii_lowercase().parse().ok())
}

fn number(integer: bool, value: &Value) -> Option<Number> {
    let number: Number = match value {
        Value::Number(number) => number.clone(),
        Value::String(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    if integer { whole(&number) } else { Some(number) }
}

fn string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // A fraction's spelling is gone: version 1.10 has arrived as 1.1.
        Value::Null => None,
        Value::Number(number) if number.is_f64() => None,
        // The server parses any string that looks like a JSON object or array.
        other => Some(other.to_string()),
    }
}

fn choice<'a>(choices: &'a [Choice], value: &Value) -> Option<&'a Value> {
    let values = || choices.iter().map(|choice| &choice.value);
    values().find(|choice| is_same(choice, value)).or_else(|| {
        let mut alike = values().filter(|choice| is_alike(choice, value));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Equal but for quotes, letter case and surrounding spaces.
pub(super) fn is_alike(left: &Value, right: &Value) -> bool {
    let spelling =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => compare(left, right).is_eq(),
        (Value::Array(_) | Value::Object(_), _) | (_, Value::Array(_) | Value::Object(_)) => false,
        _ => spelling(left) == spelling(right),
    }
}
