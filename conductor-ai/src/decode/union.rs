//! Enums: which variant a value is.

use serde_json::{Map, Value};

use super::object::find;
use super::scalar::is_alike;
use super::{At, Decoder, parse};
use crate::schema::shape::{Node, Object, Origin, Union};

impl Decoder<'_> {
    pub(super) fn union(&mut self, union: &Union, value: &Value, at: &At<'_>) -> Option<Value> {
        let parsed = value.as_str().and_then(parse);
        let entries = parsed.as_ref().unwrap_or(value).as_object();
        let holds = |variant: &Node, test: fn(&Map<String, Value>, &Object) -> bool| {
            variant.as_object().zip(entries).is_some_and(|(object, entries)| test(entries, object))
        };
        let mut named = union.variants.iter().filter(|variant| union.tagged && holds(variant, names));
        let named = named.next().filter(|_| named.next().is_none());
        // A Rust value is of one variant. Any other may have fields of several.
        let is_rust = self.shape.origin == Origin::RustType;
        let others = union.variants.iter().filter(|_| !is_rust);
        let siblings: Vec<&Node> = others.chain(at.siblings.iter().copied()).collect();
        let at = &At { siblings: &siblings, ..*at };
        let mut attempts = Vec::new();
        let mut refusal = None;
        for variant in &union.variants {
            let is_named = named.is_some_and(|named| std::ptr::eq(named, variant));
            if !is_named && ((is_rust && named.is_some()) || holds(variant, names_another)) {
                continue;
            }
            let attempt = self.attempt(variant, value, at);
            if attempt.1.problems.is_empty() {
                attempts.push(attempt);
            } else if is_named {
                // Its own problems tell the model more than "none of these fits".
                refusal = Some(attempt);
            }
        }
        let best =
            attempts.into_iter().min_by_key(|(_, found)| (found.unused, found.converted, found.adjusted));
        Some(self.adopt(best.or(refusal)?))
    }
}

/// Whether `entries` hold a tag that is not the variant's.
fn names_another(entries: &Map<String, Value>, variant: &Object) -> bool {
    variant.fields.iter().any(|field| {
        // Any other tag may come as JSON text, which only decoding can judge.
        let tag = field.tag().filter(|tag| tag.is_string());
        let given = tag.and_then(|_| find(variant, field, entries)).map(|(_, value)| value);
        tag.zip(given).is_some_and(|(tag, value)| value.is_string() && !is_alike(tag, value))
    })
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
