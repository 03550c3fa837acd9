//! Takes the images out of results. Not every provider has a place for them there, so they follow
//! their turn's results in a user's message.

use conductor_ai::__runtime::{IMAGE_KEY, IMAGE_TYPES, split_data_url};
use conductor_ai::{Message, ToolResult};
use serde_json::Value;

pub(super) fn shown(messages: Vec<Message>) -> Vec<Message> {
    let (mut shown, mut images) = (Vec::new(), Vec::new());
    let mut messages = messages.into_iter().peekable();
    while let Some(mut message) = messages.next() {
        if let Message::Tool { result: ToolResult::Value(value), .. } = &mut message {
            take(value, &mut images);
        }
        shown.push(message);
        if !images.is_empty() && !matches!(messages.peek(), Some(Message::Tool { .. })) {
            let mut message = Message::user("These are the images in the results above, in their order.");
            if let Message::User { media, .. } = &mut message {
                media.append(&mut images);
            }
            shown.push(message);
        }
    }
    shown
}

/// Moves each picture in `value` to `images`, and leaves its number.
pub(super) fn take(value: &mut Value, images: &mut Vec<String>) {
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
