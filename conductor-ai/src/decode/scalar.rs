//! Booleans, numbers, strings and fixed choices.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use crate::schema::shape::{Choice, Kind, Numeric, Text, compare};

/// Up to here an `f64` holds every integer.
const MAX_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;

pub(super) fn conform(kind: &Kind, value: &Value) -> Option<Value> {
    match kind {
        Kind::Boolean => boolean(value).map(Value::Bool),
        Kind::Number(numeric) => {
            number(numeric.integer, value).filter(|n| is_within(numeric, n)).map(Value::Number)
        }
        Kind::Text(text) => string(value).filter(|string| fits(text, string)).map(Value::String),
        Kind::Choice(choices) => choice(choices, value).cloned(),
        _ => None,
    }
}

/// Whether a number keeps the declared bounds but not those of its Rust type.
pub(super) fn overflows(numeric: &Numeric, value: &Value) -> bool {
    let (Some((min, max)), Some(number)) = (&numeric.capacity, number(numeric.integer, value)) else {
        return false;
    };
    is_within(numeric, &number) && (compare(&number, min).is_lt() || compare(&number, max).is_gt())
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
    if !integer || number.as_i128().is_some() {
        return Some(number);
    }
    let float = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT_FLOAT)?;
    #[expect(clippy::cast_possible_truncation, reason = "it is whole and within range")]
    Some((float as i64).into())
}

fn is_within(numeric: &Numeric, number: &Number) -> bool {
    numeric.min.as_ref().is_none_or(|min| min.allows(number, Ordering::Greater))
        && numeric.max.as_ref().is_none_or(|max| max.allows(number, Ordering::Less))
        && numeric.multiple_of.as_ref().is_none_or(|step| is_multiple(number, step))
}

fn is_multiple(number: &Number, step: &Number) -> bool {
    if let Some((number, step)) = number.as_i128().zip(step.as_i128()) {
        return number % step == 0;
    }
    // 0.3 is meant as a multiple of 0.1, which binary floats miss by a hair.
    let quotient = number.as_f64().zip(step.as_f64()).map(|(number, step)| number / step);
    quotient.is_some_and(|quotient| (quotient - quotient.round()).abs() < 1e-9)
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

fn fits(text: &Text, string: &str) -> bool {
    text.length.allows(string.chars().count())
        && text.pattern.as_ref().is_none_or(|pattern| pattern.regex.is_match(string))
}

fn choice<'a>(choices: &'a [Choice], value: &Value) -> Option<&'a Value> {
    let values = || choices.iter().map(|choice| &choice.value);
    values().find(|choice| *choice == value).or_else(|| {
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
