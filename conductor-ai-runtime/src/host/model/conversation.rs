//! The conversations of the runs that this worker serves.
//!
//! A task brings only its turn's news. What came before is in this cache, or else in the run's record.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use conductor_ai::{Message, ToolError};
use serde_json::Value;

use crate::client::{Api, Task};
use crate::host::{open, unreadable};
use crate::lock;
use crate::protocol::history::Note;
use crate::protocol::model_call::{ModelInput, OfferedTool, Place};
use crate::protocol::payload::{attachment_index, attachments_in, fill_in_attachments, media_of};
use crate::protocol::record::Entry;

const MAX_BYTES: usize = 64 * 1024 * 1024;
/// What each conversation counts for beside its text, which also bounds their number.
const OVERHEAD_BYTES: usize = 8 * 1024;

/// By the id of their run.
#[derive(Default)]
pub(in crate::host) struct Conversations(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    known: HashMap<String, (Conversation, Instant)>,
    bytes: usize,
}

/// As it stands at the start of a turn. Its text stays sealed, which takes the least memory.
#[derive(Default)]
struct Conversation {
    /// The task that it was put together for.
    task: String,
    /// The opening entries, and then those of each turn that has ended.
    parts: Vec<String>,
    tools: String,
    /// Those of the run's input, once a message has needed them.
    attachments: Vec<Value>,
}

/// What a model is to be sent.
pub(super) struct Turn {
    pub messages: Vec<Message>,
    pub tools: Vec<OfferedTool>,
}

impl Conversations {
    pub(super) async fn turn(
        &self,
        api: &Api,
        task: &Task,
        input: &ModelInput,
        place: &Place,
    ) -> Result<Turn, ToolError> {
        let run = &task.workflow_instance_id;
        let cached = lock(&self.0).take(run).and_then(|known| known.brought_up_to(place.turn, task, input));
        let mut conversation = match (&input.opening, &input.tools, cached) {
            (.., Some(known)) => known,
            (Some(opening), Some(tools), None) => {
                Conversation { parts: vec![opening.clone()], tools: tools.clone(), ..Conversation::default() }
            }
            _ => Conversation::read(api, run, place.turn).await?,
        };
        conversation.task.clone_from(&task.id);

        let replacement = input.replacement.as_ref().filter(|entries| !entries.is_empty());
        let mut messages = Vec::new();
        for part in replacement.map_or(&conversation.parts[..], std::slice::from_ref) {
            messages.extend(open::<Vec<Entry>>(part)?.into_iter().map(|entry| entry.message));
        }
        let has_attachments =
            messages.iter_mut().flat_map(media_of).any(|url| attachment_index(url).is_some());
        if let Some(origin) =
            place.origin.as_ref().filter(|_| has_attachments && conversation.attachments.is_empty())
        {
            conversation.attachments =
                attachments_in(&api.workflow_record(&origin.root).await?["input"]).to_vec();
        }
        fill_in_attachments(&mut messages, &conversation.attachments);

        let tools = open(&conversation.tools)?;
        lock(&self.0).keep(run, conversation);
        Ok(Turn { messages, tools })
    }

    pub(super) fn forget(&self, run: &str) {
        lock(&self.0).take(run);
    }
}

impl Cache {
    fn take(&mut self, run: &str) -> Option<Conversation> {
        let (conversation, _) = self.known.remove(run)?;
        self.bytes -= conversation.bytes();
        Some(conversation)
    }

    /// Makes room by dropping those that have waited longest.
    fn keep(&mut self, run: &str, conversation: Conversation) {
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

impl Conversation {
    /// `None` if another worker has served the run since, so that this may lack a part or have a wrong one.
    fn brought_up_to(mut self, turn: usize, task: &Task, input: &ModelInput) -> Option<Self> {
        let is_previous = input.previous.as_ref() == Some(&self.task);
        if is_previous && self.parts.len() + 1 == turn {
            self.parts.push(input.news.clone()?);
        }
        ((is_previous || self.task == task.id) && self.parts.len() == turn).then_some(self)
    }

    async fn read(api: &Api, run: &str, turn: usize) -> Result<Self, ToolError> {
        let execution = api.execution(run).await?;
        let notes =
            |note: Note| execution.tasks.iter().filter_map(move |task| note.sealed(task).map(str::to_owned));
        let parts: Vec<String> = notes(Note::Opening).chain(notes(Note::News)).take(turn).collect();
        if parts.len() < turn {
            return Err(format!(
                "the run's record has only {} of the {turn} parts of its conversation",
                parts.len()
            )
            .into());
        }
        Ok(Self { parts, tools: notes(Note::Tools).next().ok_or_else(unreadable)?, ..Self::default() })
    }

    fn bytes(&self) -> usize {
        let attachments = self.attachments.iter().filter_map(Value::as_str);
        let texts = self.parts.iter().chain([&self.tools]).map(String::as_str).chain(attachments);
        OVERHEAD_BYTES + texts.map(str::len).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_keeps_the_latest_conversations_that_fit() {
        let mut cache = Cache::default();
        for run in ["a", "b", "a", "c", "d"] {
            cache.keep(run, Conversation { tools: "x".repeat(MAX_BYTES / 4), ..Conversation::default() });
        }
        assert_eq!(["a", "b", "c", "d"].map(|run| cache.take(run).is_some()), [true, false, true, true]);
        assert_eq!(cache.bytes, 0);
    }
}
