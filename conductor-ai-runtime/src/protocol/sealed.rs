//! Keeps text as text, and numbers exact, on their way through a workflow.
//!
//! The server fills in `${workflow.secrets.NAME}` wherever it stands in a task's input, and the
//! scripts of earlier formats hold every number as a float. So values travel sealed: as JSON text without a `$`, in
//! which the numbers that a float would change are tagged.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Number, Value, json};

pub(super) const NUMBER_TAG: &str = "conductor-ai:number";
const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;

/// A reference to a secret that no server has, which it replaces with nothing.
pub(crate) const NOTHING: &str = "${workflow.secrets.CONDUCTOR_AI_NOTHING}";

pub(crate) fn seal(value: &impl Serialize) -> String {
    tagged(json!(value)).to_string().replace('$', "\\u0024")
}

pub(crate) fn unseal<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    // The client gives a NUL back where it had sent a stand-in, which JSON wants escaped.
    let escaped = text.contains('\0').then(|| text.replace('\0', "\\u0000"));
    serde_json::from_value(untagged(serde_json::from_str(escaped.as_deref().unwrap_or(text))?))
}

pub(crate) fn tagged(value: Value) -> Value {
    let is_safe = |number: &Number| match number.as_i128() {
        Some(integer) => integer.unsigned_abs() <= MAX_SAFE_INTEGER,
        None => number.as_f64().is_some_and(|float| float.fract() != 0.0),
    };
    match value {
        Value::Number(number) if !is_safe(&number) => json!({NUMBER_TAG: number.to_string()}),
        other => map_children(other, tagged),
    }
}

pub(crate) fn untagged(value: Value) -> Value {
    let tag =
        value.as_object().filter(|entries| entries.len() == 1).and_then(|entries| entries.get(NUMBER_TAG));
    match tag.and_then(Value::as_str).and_then(|digits| digits.parse().ok()) {
        Some(number) => Value::Number(number),
        None => map_children(value, untagged),
    }
}

/// For a workflow that would fill in what a text names. A word joiner stands between each `$` and `{`.
pub(crate) fn to_inert(text: &str) -> String {
    let mut parts = text.split('$');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        text + if part.trim_start_matches('\u{2060}').starts_with('{') { "$\u{2060}" } else { "$" } + part
    })
}

/// Takes that out again.
pub(crate) fn from_inert(text: &str) -> String {
    let mut parts = text.split("$\u{2060}");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        text + if part.trim_start_matches('\u{2060}').starts_with('{') { "$" } else { "$\u{2060}" } + part
    })
}

/// Makes every string come out of the server's pass for secrets as it is.
pub(crate) fn guarded(value: Value) -> Value {
    // That pass removes this marker and nothing else.
    map_texts(value, &|text| text.replace("${workflow.secrets.", &format!("${{workflow.{NOTHING}secrets.")))
}

pub(crate) fn map_texts(value: Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(&text).into(),
        other => map_children(other, |child| map_texts(child, change)),
    }
}

fn map_children(value: Value, change: impl Fn(Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(change).collect(),
        Value::Object(entries) => entries.into_iter().map(|(key, value)| (key, change(value))).collect(),
        leaf => leaf,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn a_sealed_value_has_its_stored_form() {
        for case in list(&section("sealing")) {
            let value: Value = serde_json::from_str(text(case, "json")).unwrap();
            assert_eq!(seal(&value), text(case, "sealed"));
            assert_eq!(unseal::<Value>(text(case, "sealed")).unwrap().to_string(), text(case, "json"));
        }
    }

    #[test]
    fn guarded_text_has_nothing_to_fill_in() {
        for case in list(&section("guarding")) {
            assert_eq!(guarded(case["text"].clone()), case["guarded"]);
        }
    }

    #[test]
    fn inert_text_has_its_stored_form() {
        for case in list(&section("inert")) {
            assert_eq!(from_inert(text(case, "inert")), text(case, "text"));
        }
    }

    #[test]
    fn sealed_text_has_no_dollar_and_opens_to_the_same_value() {
        let value = json!({"$": ["${workflow.secrets.A}", "\\$", 1.0, -0.0, 0.1, u64::MAX, i64::MIN, 7]});
        let sealed = seal(&value);
        assert!(!sealed.contains('$'), "{sealed}");
        assert_eq!(unseal::<Value>(&sealed).unwrap().to_string(), value.to_string());
    }
}
