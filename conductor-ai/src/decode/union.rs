//! Enums: which variant a value is.

use serde_json::{Map, Value};

use super::object::find;
use super::scalar::is_alike;
use super::{At, Decoder, parse};
use crate::schema::shape::{Node, Object, Union};

impl Decoder<'_> {
    pub(super) fn union(&mut self, union: &Union, value: &Value, at: &At<'_>) -> Option<Value> {
        let parsed = value.as_str().and_then(parse);
        let entries = parsed.as_ref().unwrap_or(value).as_object();
        let is_named =
            |variant: &&Node| variant.as_object().zip(entries).is_some_and(|(o, entries)| names(entries, o));
        let named: Vec<&Node> = union.variants.iter().filter(is_named).collect();
        // With the variant known, its own problems tell the model more than "none of these fits".
        if let ([variant], true) = (named.as_slice(), union.tagged) {
            return Some(self.parsed(variant, value, at));
        }
        let attempts = union.variants.iter().map(|variant| self.attempt(variant, value, at));
        let fitting = attempts.filter(|(_, findings)| findings.problems.is_empty());
        let best = fitting.min_by_key(|(_, findings)| (findings.unused, findings.converted))?;
        Some(self.adopt(best))
    }
}

/// Whether `entries` hold the variant's tag, or the key that an externally tagged variant is under.
fn names(entries: &Map<String, Value>, variant: &Object) -> bool {
    let given =
        |field| find(variant, field, entries).map(|(_, value)| value).filter(|value| !value.is_null());
    let mut tags = variant.fields.iter().filter_map(|field| Some((field, field.tag()?))).peekable();
    match variant.fields.as_slice() {
        _ if tags.peek().is_some() => {
            tags.all(|(field, tag)| given(field).is_some_and(|value| is_alike(tag, value)))
        }
        [only] => given(only).is_some(),
        _ => false,
    }
}
