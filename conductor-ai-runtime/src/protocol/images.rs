//! The pictures in a tool's result.

use conductor_ai::__runtime::{IMAGE_KEY, IMAGE_TYPES};
use serde_json::Value;

use super::reference::describe;

/// `None` unless `value` is a picture.
pub(crate) fn url_of(value: &Value) -> Option<&str> {
    let is_image =
        |url: &&str| describe(url).is_some_and(|(media_type, _)| IMAGE_TYPES.contains(&media_type));
    value.get(IMAGE_KEY)?.as_str().filter(is_image)
}

/// Moves each picture in `value` to `images`, and leaves its number.
pub(crate) fn take(value: &mut Value, images: &mut Vec<String>) {
    for image in all_in(value) {
        if let Value::String(url) = image[IMAGE_KEY].take() {
            images.push(url);
        }
        *image = format!("[image {}, shown below]", images.len()).into();
    }
}

pub(crate) fn urls_in(value: &mut Value) -> impl Iterator<Item = &mut String> {
    all_in(value).into_iter().filter_map(|image| match &mut image[IMAGE_KEY] {
        Value::String(url) => Some(url),
        _ => None,
    })
}

fn all_in(value: &mut Value) -> Vec<&mut Value> {
    if url_of(value).is_some() {
        return vec![value];
    }
    match value {
        Value::Array(items) => items.iter_mut().flat_map(all_in).collect(),
        Value::Object(entries) => entries.values_mut().flat_map(all_in).collect(),
        _ => Vec::new(),
    }
}
