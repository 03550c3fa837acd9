//! What the loop of a workflow can hold.

/// A larger result is [held](super::held) by its task.
pub(crate) const MAX_INLINE_BYTES: usize = 1024;

/// What all the copies of a reply may take of a loop, which an earlier turn may have filled in part.
pub(crate) const REPLY_ROOM: usize = 2_250_000;

/// The largest reply that takes a shortcut, of which a loop holds three copies at most.
pub(crate) const MAX_SHORTCUT_BYTES: usize = REPLY_ROOM / 3;

/// The largest text that a later hook may return: a reply, an answer, or all the messages for the server's model.
pub(crate) const MAX_HOOK_BYTES: usize = REPLY_ROOM / 2;
