//! A hand-written schema as it was given, for the check that has the last word on a call.

use std::collections::BTreeMap;

use serde_json::Value;

use super::matcher::Matcher;

#[derive(Debug)]
pub(crate) struct Source {
    pub document: Value,
    /// Each of its patterns, by its text.
    pub matchers: BTreeMap<String, Matcher>,
    /// The schemas whose parts forbid each other's required fields, which is how zod spells one
    /// object with the fields of all. Read to the letter, they would refuse every call.
    pub merged: Vec<Value>,
}

/// What a `$ref` within `document` points to.
pub fn target<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    document.pointer(&pointer.decode_utf8_lossy())
}

/// The keywords for the leading items of a list and for the others, which draft 7 names otherwise.
pub(crate) fn item_keywords(items: Option<&Value>) -> (&'static str, &'static str) {
    if items.is_some_and(Value::is_array) { ("items", "additionalItems") } else { ("prefixItems", "items") }
}
