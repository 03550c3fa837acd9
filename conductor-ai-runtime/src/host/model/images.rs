//! Takes the images out of results. Not every provider has a place for them there, so they follow
//! their turn's results in a user's message.

use conductor_ai::{Message, ToolResult};

use crate::protocol::images::take;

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
