//! Tools that make a run wait for the outside world.

use serde_json::json;

use super::text;
use crate::ToolDef;
use crate::spec::{TaskKind, TaskSpec};

const MAX_BATCH: u8 = 100;

/// How a [`ToolDef::wait_for_message`] takes the messages that are sent to its run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Inbox {
    batch: u8,
    blocking: bool,
}

impl Inbox {
    /// Waits for a message, and takes one.
    pub fn one() -> Self {
        Self::batch(1)
    }

    /// Waits for a message, and takes as many as there are, up to `size`. The most is 100.
    pub fn batch(size: u8) -> Self {
        Self { batch: size, blocking: true }
    }

    /// Returns at once, even with no message.
    pub fn non_blocking(self) -> Self {
        Self { blocking: false, ..self }
    }
}

impl ToolDef {
    /// A tool that puts a `question` to a person, for as long as the answer takes.
    ///
    /// The model gets what the person responds, or `approved` and `reason` if they approve or reject.
    pub fn human(name: impl Into<String>, description: impl Into<String>) -> Self {
        let task = TaskSpec {
            kind: TaskKind::Human,
            settings: json!({}),
            needed: &["question"],
            optional: None,
            problems: Vec::new(),
        };
        task.into_tool(name, description, &json!({"question": text("What to ask.")}))
    }

    /// A tool that returns the messages that a run's handle has sent.
    pub fn wait_for_message(name: impl Into<String>, description: impl Into<String>, inbox: Inbox) -> Self {
        let is_valid = (1..=MAX_BATCH).contains(&inbox.batch);
        let task = TaskSpec {
            kind: TaskKind::Messages,
            settings: json!({"batchSize": inbox.batch, "blocking": inbox.blocking}),
            needed: &[],
            optional: Some(&[]),
            problems: (!is_valid)
                .then(|| format!("a batch is 1 to {MAX_BATCH} messages"))
                .into_iter()
                .collect(),
        };
        task.into_tool(name, description, &json!({}))
    }
}
