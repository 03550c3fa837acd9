//! What a running step says before it has finished. It is kept for a short while, and is no part of the journal.

use serde::{Deserialize, Serialize};

use super::Millis;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bulletin {
    /// More of a reply's text and of its reasoning, each after its offset.
    Wrote { attempt: String, pieces: [(usize, String); 2] },
    /// With a number that rises from one to the next, also in a later attempt.
    Progress(u64, String),
    /// A model call waits for its `requests_per_minute` until then.
    Queued(Millis),
}

/// What has been heard of a reply.
#[derive(Default)]
pub(crate) struct Writing {
    attempt: String,
    /// Its text and its reasoning.
    pub written: [String; 2],
    /// Whether an earlier attempt has been heard too.
    pub is_another: bool,
}

impl Writing {
    pub fn add(&mut self, attempt: &str, pieces: &[(usize, String); 2]) {
        if self.attempt != attempt {
            *self =
                Self { attempt: attempt.to_owned(), is_another: !self.attempt.is_empty(), ..Self::default() };
        }
        for (written, (offset, content)) in self.written.iter_mut().zip(pieces) {
            // After a piece that was lost, the rest comes with the whole reply.
            if written.is_char_boundary(*offset) {
                written.replace_range(offset.., content);
            }
        }
    }
}
