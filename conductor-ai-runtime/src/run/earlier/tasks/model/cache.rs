//! The conversations of the runs that this worker serves, up to a number of bytes.

use std::collections::HashMap;
use std::time::Instant;

use super::conversation::Conversation;

const MAX_BYTES: usize = 64 * 1024 * 1024;

/// By the id of their run.
#[derive(Default)]
pub(in crate::run::earlier::tasks) struct Cache {
    known: HashMap<String, (Conversation, Instant)>,
    bytes: usize,
}

impl Cache {
    pub(super) fn take(&mut self, run: &str) -> Option<Conversation> {
        let (conversation, _) = self.known.remove(run)?;
        self.bytes -= conversation.bytes();
        Some(conversation)
    }

    /// Makes room by dropping those that have waited longest.
    pub(super) fn keep(&mut self, run: &str, conversation: Conversation) {
        self.take(run);
        self.bytes += conversation.bytes();
        self.known.insert(run.to_owned(), (conversation, Instant::now()));
        while self.bytes > MAX_BYTES {
            let Some((oldest, _)) = self.known.iter().min_by_key(|(_, (_, kept_at))| *kept_at) else {
                return;
            };
            self.take(&oldest.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::Message;

    use super::*;
    use crate::protocol::sealed::seal;

    #[test]
    fn the_cache_keeps_the_latest_conversations_that_fit() {
        let (mut cache, opening) = (Cache::default(), seal(&[Message::user("x".repeat(MAX_BYTES / 4))]));
        for run in ["a", "b", "a", "c", "d"] {
            cache.keep(run, Conversation::opened(&opening, "[]").unwrap());
        }
        assert_eq!(["a", "b", "c", "d"].map(|run| cache.take(run).is_some()), [true, false, true, true]);
        assert_eq!(cache.bytes, 0);
    }
}
