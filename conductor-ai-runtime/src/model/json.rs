//! Working on JSON that a provider has sent, or is to be sent. Nothing here depends on its shape.

use serde::{Serialize, Serializer};
use serde_json::Value;

/// Objects are merged, a `null` removes a field, and anything else takes the place of what was there.
pub(super) fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    target.remove(&key);
                } else {
                    merge(target.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

pub(super) fn merged(mut target: Value, patch: Value) -> Value {
    merge(&mut target, patch);
    target
}

/// Unlike `json!`, it moves its values and copies none.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

/// Removes the value at `pointer`, and gives it.
pub(super) fn take(object: &mut Value, pointer: &str) -> Value {
    let (above, key) = pointer.rsplit_once('/').unwrap_or_default();
    object
        .pointer_mut(above)
        .and_then(Value::as_object_mut)
        .and_then(|entries| entries.remove(key))
        .unwrap_or_default()
}

/// Adds `piece` to the text under `key`.
pub(super) fn append(object: &mut Value, key: &str, piece: &str) {
    match object.as_object_mut().map(|entries| entries.entry(key).or_insert(Value::Null)) {
        Some(Value::String(text)) => text.push_str(piece),
        Some(other) => *other = piece.into(),
        None => {}
    }
}

/// Adds `item` to the list under `key`.
pub(super) fn push(object: &mut Value, key: &str, item: Value) {
    match object.as_object_mut().map(|entries| entries.entry(key).or_insert(Value::Null)) {
        Some(Value::Array(items)) => items.push(item),
        Some(other) => *other = vec![item].into(),
        None => {}
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The object without its fields that are `null` or an empty list, which stand for settings that are not made.
pub(super) fn without_unset(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    }
    object
}

/// Writes the `properties` of each schema in the order of its `required`, which is the order in which a model
/// that is held to the schema must write them.
pub(super) struct InOrder<'a>(pub &'a Value, pub &'a [Value]);

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, order) = *self;
        match value {
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| InOrder(item, &[]))),
            Value::Object(entries) => {
                let order_of = |key: &str| if key == "properties" { list(&value["required"]) } else { &[] };
                let entries = entries.iter().map(|(key, inner)| (key, InOrder(inner, order_of(key))));
                if order.is_empty() {
                    return serializer.collect_map(entries);
                }
                let mut entries: Vec<_> = entries.collect();
                entries.sort_by_cached_key(|(key, _)| {
                    order.iter().position(|name| name == *key).unwrap_or(usize::MAX)
                });
                serializer.collect_map(entries)
            }
            leaf => leaf.serialize(serializer),
        }
    }
}
