//! A large result is held by the task that made it. Records and entries only say where it is.

use std::collections::HashMap;

use conductor_ai::{Message, ToolResult};
use serde::de::Error;
use serde_json::{Value, json};

use super::payload::output;
use super::record::Entry;
use crate::client::TaskRecord;
use crate::protocol::sealed::{seal, unseal};

/// What a worker or a handle says that knows nothing of held results.
pub(crate) fn placeholder() -> ToolResult {
    ToolResult::Error("This version of conductor-ai cannot read so large a result; update it.".to_owned())
}

/// The output with which the task `reference` holds `result`.
pub(crate) fn holding(reference: &str, result: &ToolResult) -> String {
    seal(&json!({reference: result}))
}

/// The results of one turn, by the references of their tasks.
#[derive(Default)]
pub(crate) struct Held(HashMap<String, ToolResult>);

impl Held {
    pub fn of(sealed: &[String]) -> serde_json::Result<Self> {
        let mut held = Self::default();
        sealed.iter().try_for_each(|sealed| held.add(sealed))?;
        Ok(held)
    }

    pub fn add_from(&mut self, task: &TaskRecord) -> serde_json::Result<()> {
        // Any other worker's output may have this key too.
        let sealed = task.output_data[output::HELD]
            .as_array()
            .filter(|_| task.output_data[output::OUTCOME].is_string());
        sealed.into_iter().flatten().filter_map(Value::as_str).try_for_each(|sealed| self.add(sealed))
    }

    pub fn take(&mut self, at: &str) -> serde_json::Result<ToolResult> {
        self.0.remove(at).ok_or_else(|| Error::custom(format!("the result of the step `{at}` is missing")))
    }

    /// Opens the news of the turn, with each result in its place.
    pub fn fill_in(mut self, news: &str) -> serde_json::Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = unseal(news)?;
        for entry in &mut entries {
            if let (Some(at), Message::Tool { result, .. }) = (entry.at.take(), &mut entry.message) {
                *result = self.take(&at)?;
            }
        }
        Ok(entries)
    }

    fn add(&mut self, sealed: &str) -> serde_json::Result<()> {
        self.0.extend(unseal::<HashMap<_, _>>(sealed)?);
        Ok(())
    }
}
