//! A run's conversation, as its model is to be sent it.
//!
//! A task brings only the news of the pass before. A worker that lacks more reads it from the run's record.

use conductor_ai::{Message, ToolError};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::{Api, TaskRecord};
use crate::protocol::compaction::{self, Compacted};
use crate::run::earlier::protocol::held::Held;
use crate::run::earlier::protocol::leg;
use crate::run::earlier::protocol::model_call::{ModelInput, OfferedTool, Part, Place};
use crate::run::earlier::protocol::note::Note;
use crate::run::earlier::protocol::payload::{
    attachment_index, attachments_in, fill_in_attachments, media_of,
};
use crate::run::earlier::protocol::record::Entry;
use crate::run::earlier::tasks::{of_server, open, unreadable};

/// What each counts for beside its text, which also bounds their number.
const OVERHEAD_BYTES: usize = 8 * 1024;

/// As it stands at the start of a pass.
#[derive(Default)]
pub(super) struct Conversation {
    /// As in the [`Place`] of that pass.
    passes: usize,
    part: Option<String>,
    entries: Vec<Entry>,
    /// The memory that those take, roughly.
    entry_bytes: usize,
    tools: String,
    /// Those of the run's input, once a message has needed them.
    attachments: Vec<Value>,
}

impl Conversation {
    pub fn opened(opening: &str, tools: &str) -> Result<Self, ToolError> {
        let mut conversation = Self { tools: tools.to_owned(), ..Self::default() };
        conversation.extend(open(opening)?);
        Ok(conversation)
    }

    /// That of a task in `execution`. It reads only what the `known` one lacks.
    pub async fn at(
        api: &Api,
        execution: &str,
        input: &ModelInput,
        place: &Place,
        known: Option<Self>,
    ) -> Result<Self, ToolError> {
        let run = leg::run_of(place.leg.as_ref(), execution);
        if let Some(mut known) = known.filter(|known| known.passes < place.passes || known.is_at(place)) {
            if input.latest.news.is_some() && known.precedes(place, &input.latest) {
                let held = Held::of(input.held.as_deref().unwrap_or_default()).map_err(|_| unreadable())?;
                known.add(&input.latest, held, place)?;
            }
            let leg = place.leg.as_ref();
            let before = leg.filter(|leg| known.passes < leg.passes).map(|leg| leg.previous.as_str());
            for id in before.into_iter().chain([execution]).chain(leg.map(|_| run)) {
                known.read(api, id, place.passes).await?;
            }
            // Otherwise the run has been set back to an earlier step since.
            if known.is_at(place) {
                return Ok(known);
            }
        }
        if let (Some(opening), Some(tools)) = (&input.opening, &input.tools) {
            return Self::opened(opening, tools);
        }
        let mut fresh = Self::default();
        fresh.read(api, run, place.passes).await?;
        if !fresh.is_at(place) {
            let (found, passes) = (fresh.passes, place.passes);
            return Err(format!(
                "the run's record has only {found} of the {passes} parts of its conversation"
            )
            .into());
        }
        Ok(fresh)
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.entries.clone()
    }

    pub fn tools(&self) -> Result<Vec<OfferedTool>, ToolError> {
        open(&self.tools)
    }

    /// Puts the files of the run `root` in place of the references to them.
    pub async fn attach(&mut self, api: &Api, root: &str, messages: &mut [Message]) -> Result<(), ToolError> {
        let has_attachments =
            messages.iter_mut().flat_map(media_of).any(|url| attachment_index(url).is_some());
        if has_attachments && self.attachments.is_empty() {
            self.attachments = attachments_in(&api.workflow_record(root).await?["input"]).to_vec();
        }
        fill_in_attachments(messages, &self.attachments);
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let attachments = self.attachments.iter().filter_map(Value::as_str);
        OVERHEAD_BYTES + self.entry_bytes + self.tools.len() + attachments.map(str::len).sum::<usize>()
    }

    fn is_at(&self, place: &Place) -> bool {
        self.passes == place.passes && self.part == place.part
    }

    /// Whether `part`, which leads to `place`, is the next.
    fn precedes(&self, place: &Place, part: &Part) -> bool {
        self.passes + 1 == place.passes && self.part == part.after
    }

    fn add(&mut self, part: &Part, held: Held, place: &Place) -> Result<(), ToolError> {
        if let Some(Compacted { from, summary, .. }) = part.compaction.as_deref().map(open).transpose()? {
            let entries = compaction::compacted(std::mem::take(&mut self.entries), from, summary.as_deref());
            self.entry_bytes = 0;
            self.extend(entries);
        }
        self.extend(held.fill_in(part.news.as_deref().unwrap_or_default())?);
        (self.passes, self.part) = (place.passes, place.part.clone());
        Ok(())
    }

    fn extend(&mut self, entries: Vec<Entry>) {
        self.entry_bytes += bytes_in(&json!(entries));
        self.entries.extend(entries);
    }

    /// Adds what follows in the execution `id` and in those in which it goes on, until it has `passes`.
    async fn read(&mut self, api: &Api, id: &str, passes: usize) -> Result<(), ToolError> {
        if self.passes >= passes {
            return Ok(());
        }
        let execution = api.execution(id).await.map_err(|error| of_server(&error))?;
        let mut turn_start = 0;
        for (index, task) in execution.tasks.iter().enumerate() {
            let returned = &task.output_data["result"];
            let place = || returned["context"].as_str().map(open::<Place>).transpose();
            if let Some((opening, tools)) = Note::Opening.sealed(task).zip(Note::Tools.sealed(task))
                && self.tools.is_empty()
            {
                *self = Self::opened(opening, tools)?;
            } else if let Some(below) =
                task.sub_workflow_id.as_ref().filter(|_| leg::goes_on(task, &execution.agent_name))
            {
                if place()?.is_none_or(|end| end.passes > self.passes) {
                    Box::pin(self.read(api, below, passes)).await?;
                }
            } else if Note::News.sealed(task).is_some() {
                let (part, place) = (Part::deserialize(returned)?, place()?.ok_or_else(unreadable)?);
                if self.passes < passes && self.precedes(&place, &part) {
                    self.add(&part, held_by(&execution.tasks[turn_start..index])?, &place)?;
                }
                turn_start = index;
            }
        }
        Ok(())
    }
}

fn held_by(tasks: &[TaskRecord]) -> serde_json::Result<Held> {
    let mut held = Held::default();
    tasks.iter().try_for_each(|task| held.add_from(task))?;
    Ok(held)
}

/// A result of many small values takes far more memory than its text.
fn bytes_in(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes_in).sum(),
        Value::Object(entries) => {
            entries.iter().map(|(key, item)| size_of::<String>() + key.len() + bytes_in(item)).sum()
        }
        _ => 0,
    };
    size_of::<Value>() + inside
}
