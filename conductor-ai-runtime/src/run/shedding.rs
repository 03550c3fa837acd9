//! Makes a conversation fit a start, so that one turn with large results or files does not end it for good.

use conductor_ai::__runtime::split_data_url;
use conductor_ai::Message;

use crate::protocol::compaction::clear;
use crate::protocol::limits::stored_size;
use crate::protocol::sealed::seal;

const FILE_REMOVED: &str = "\n[A file was attached here, and has been removed to save room.]";

/// Clears results and removes files, oldest first, until the text takes `max_text` bytes at most, and with half the
/// files `max_total`. Says whether that was enough.
pub(super) fn make_room(messages: &mut [Message], max_text: usize, max_total: usize) -> bool {
    let sizes: Vec<_> = messages.iter().map(sizes_of).collect();
    let (mut text, mut files) = sizes.iter().fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
    let fits = |text, files| text <= max_text && text + files / 2 <= max_total;
    if !fits(text, files) {
        tracing::warn!(
            "a conversation is over what a run can begin with, so its oldest results and files are left out"
        );
    }
    for (message, old) in messages.iter_mut().zip(sizes) {
        if fits(text, files) {
            break;
        }
        clear(message);
        if let Message::User { text, media, .. } = message
            && old.1 > 0
        {
            media.retain(|url| split_data_url(url).is_none());
            text.push_str(FILE_REMOVED);
        }
        let new = sizes_of(message);
        (text, files) = (text + new.0 - old.0, files + new.1 - old.1);
    }
    fits(text, files)
}

/// The bytes of its text as stored, and those of its files from memory.
fn sizes_of(message: &Message) -> (usize, usize) {
    let media = if let Message::User { media, .. } = message { &media[..] } else { &[] };
    let files: usize = media.iter().filter(|url| split_data_url(url).is_some()).map(String::len).sum();
    // A file leaves a reference behind.
    (stored_size(&seal(message)).saturating_sub(files) + 40 * media.len(), files)
}
