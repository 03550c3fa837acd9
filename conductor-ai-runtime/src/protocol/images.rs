//! The pictures in a tool's result.

use conductor_ai::__runtime::{IMAGE_KEY, IMAGE_TYPES, split_data_url};
use serde_json::Value;

/// Moves each picture in `value` to `images`, and leaves its number.
pub(crate) fn take(value: &mut Value, images: &mut Vec<String>) {
    let is_image =
        |url: &&str| split_data_url(url).is_some_and(|(media_type, _)| IMAGE_TYPES.contains(&media_type));
    if let Some(url) = value.get(IMAGE_KEY).and_then(Value::as_str).filter(is_image) {
        images.push(url.to_owned());
        *value = format!("[image {}, shown below]", images.len()).into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| take(item, images)),
        Value::Object(entries) => entries.values_mut().for_each(|item| take(item, images)),
        _ => {}
    }
}
