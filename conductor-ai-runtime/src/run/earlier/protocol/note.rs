//! What a script leaves in its output, sealed, for those who read the run.

use serde::de::DeserializeOwned;

use crate::client::TaskRecord;
use crate::protocol::sealed::unseal;

#[derive(Clone, Copy)]
pub(crate) enum Note {
    /// The first entries of the log.
    Opening,
    /// The tools that a hosted model is offered.
    Tools,
    /// The entries that a turn has added.
    News,
    /// The context from then on.
    Context,
    /// What has been done with each call of a turn.
    Plan,
    /// The answer of each member, by name.
    Answers,
    /// A compaction for the server's model.
    Compacted,
}

impl Note {
    /// `None` if the task has no such note.
    pub fn read<T: DeserializeOwned>(self, task: &TaskRecord) -> Option<serde_json::Result<T>> {
        self.sealed(task).map(unseal)
    }

    pub fn sealed(self, task: &TaskRecord) -> Option<&str> {
        let returned = &task.output_data["result"];
        let note = match self {
            // For the server's model, it has the form in which the loop holds a turn.
            Self::Opening => returned.get("opening").unwrap_or(&returned["first"]["result"]["news"]),
            Self::Tools => &returned["tools"],
            Self::News => &returned["news"],
            Self::Context => &returned["context"],
            Self::Plan => &returned["plan"],
            Self::Answers => &returned["answers"],
            Self::Compacted => &returned["compacted"],
        };
        note.as_str().filter(|_| task.task_type == "INLINE")
    }
}
