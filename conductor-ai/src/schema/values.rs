//! Equality, order and arithmetic of JSON values, as JSON Schema defines them.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde_json::{Map, Number, Value};

/// Up to here an `f64` holds every integer.
const MAX_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;

/// Orders integers exactly, where `f64` would round them.
pub(crate) fn compare(left: &Number, right: &Number) -> Ordering {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal),
    }
}

/// By their keys, so that nothing depends on the `preserve_order` feature of `serde_json`.
pub(crate) fn sorted_entries(object: Option<&Map<String, Value>>) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = object.into_iter().flatten().collect();
    entries.sort_by_key(|(key, _)| *key);
    entries
}

/// The integer that `number` is, unless it has a fraction or may have been rounded.
pub(crate) fn whole(number: &Number) -> Option<Number> {
    if number.as_i128().is_some() {
        return Some(number.clone());
    }
    let float = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT_FLOAT)?;
    #[expect(clippy::cast_possible_truncation, reason = "it is whole and within range")]
    Some((float as i64).into())
}

/// Equal, where `1.0` is `1`.
pub(crate) fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => compare(left, right).is_eq(),
        (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_)) => {
            canonical(left) == canonical(right)
        }
        _ => left == right,
    }
}

/// The first item that is the same as an earlier one.
pub(crate) fn repeated(items: &[Value]) -> Option<&Value> {
    let mut seen = HashSet::new();
    items.iter().find(|item| !seen.insert(canonical(item)))
}

fn canonical(value: &Value) -> Value {
    match value {
        Value::Number(number) => whole(number).map_or_else(|| value.clone(), Value::Number),
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), canonical(item))).collect(),
        _ => value.clone(),
    }
}

/// Works on decimal digits, since as binary floats 0.3 is no multiple of 0.1.
pub(crate) fn is_multiple(number: &Number, step: &Number) -> bool {
    let (Some((digits, exponent)), Some((step @ 1.., step_exponent))) = (decimal(number), decimal(step))
    else {
        return false;
    };
    let shift = exponent.abs_diff(step_exponent);
    if exponent >= step_exponent {
        return (0..shift).fold(digits % step, |remainder, _| remainder * 10 % step) == 0;
    }
    let step = 10_u128.checked_pow(shift).and_then(|scale| scale.checked_mul(step));
    step.map_or(digits, |step| digits % step) == 0
}

/// A number's size, as digits and a power of ten.
fn decimal(number: &Number) -> Option<(u128, i32)> {
    if let Some(integer) = number.as_i128() {
        return Some((integer.unsigned_abs(), 0));
    }
    let scientific = format!("{:e}", number.as_f64()?.abs());
    let (mantissa, exponent) = scientific.split_once('e')?;
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Some((
        mantissa.replace('.', "").parse().ok()?,
        exponent.parse::<i32>().ok()? - i32::try_from(places).ok()?,
    ))
}
