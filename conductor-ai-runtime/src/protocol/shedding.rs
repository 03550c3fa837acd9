//! Makes a conversation fit a start, so that one turn with large results does not end it for good.

use conductor_ai::Message;

use super::compaction::clear;
use super::limits::MAX_PROMPT_BYTES;
use crate::json_length;

/// Clears results, oldest first, until the `messages` fit a history and that `room`.
pub(crate) fn make_room(messages: &mut [Message], room: usize) -> Result<(), &'static str> {
    let (size_of, room) = (|message: &Message| json_length(message) + 1, room.min(MAX_PROMPT_BYTES));
    let mut bytes = 1 + messages.iter().map(size_of).sum::<usize>();
    if bytes > room {
        tracing::warn!(
            "a conversation is over what a run can begin with, so its oldest results are left out"
        );
    }
    for message in messages {
        if bytes <= room {
            break;
        }
        bytes -= size_of(message);
        clear(message);
        bytes += size_of(message);
    }
    if bytes > room {
        return Err(
            "the conversation has grown past what a run can begin with; begin another, and give an agent that is no team a `compaction`",
        );
    }
    Ok(())
}
