//! Finds a run as it was before one of its calls, or at its end.

use std::collections::BTreeMap;

use conductor_ai::{Message, ToolResult};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::held::Held;
use super::history::{completed_calls, news_of, open_or_compact, unreadable};
use super::leg;
use super::limits::NOT_RUN;
use super::note::Note;
use super::outputs::{changes_of, result_of};
use super::record::{Entry, Progress, Record};
use super::sealed::unseal;
use super::turn::Turn;
use crate::Result;
use crate::client::{Api, Execution, TaskRecord, TaskStatus};

pub(crate) struct Moment {
    /// The agent that made the call.
    pub agent: String,
    /// The conversation as its model had it, without the instructions.
    pub entries: Vec<Entry>,
    pub place: Place,
    /// The reply with the call. Its other calls have the results and the changes to the state that they had.
    pub reply: Record,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Place {
    pub session: Option<String>,
    pub state: Map<String, Value>,
    pub turn: u32,
}

/// Searches a run and all below it. Of several calls with this id, it takes the last.
pub(crate) async fn before_call(api: &Api, execution: &Execution, call_id: &str) -> Result<Option<Moment>> {
    Ok(Search::through(api, execution, Some(call_id)).await?.found)
}

/// A run's conversation as its model would have it next, after any compaction.
pub(crate) async fn at_end(api: &Api, execution: &Execution) -> Result<Vec<Entry>> {
    Ok(Search::through(api, execution, None).await?.entries)
}

struct Search<'a> {
    call_id: Option<&'a str>,
    agent: &'a str,
    entries: Vec<Entry>,
    place: Place,
    found: Option<Moment>,
}

/// What has become of the calls of one turn, by their index.
#[derive(Default)]
struct Outcomes {
    results: BTreeMap<usize, ToolResult>,
    changes: BTreeMap<usize, Vec<Value>>,
}

impl<'a> Search<'a> {
    async fn through(api: &Api, execution: &'a Execution, call_id: Option<&'a str>) -> Result<Self> {
        let (entries, place, found) = Default::default();
        let mut search = Self { call_id, agent: &execution.agent_name, entries, place, found };
        search.read(api, execution).await?;
        Ok(search)
    }

    async fn read(&mut self, api: &Api, execution: &Execution) -> Result<()> {
        let (mut turn, mut outcomes, mut held) = (Turn::default(), Outcomes::default(), Held::default());
        for task in &execution.tasks {
            if let Some(id) = &task.sub_workflow_id {
                if leg::goes_on(task, &execution.agent_name) {
                    Box::pin(self.read(api, &api.execution(id).await?)).await?;
                } else if let Some(call_id) = self.call_id {
                    let found = Box::pin(before_call(api, &api.execution(id).await?, call_id)).await?;
                    self.found = found.or(self.found.take());
                }
            }
            if let Some(ended) = turn.follow(task) {
                let result = result_of(&ended.kind, task).filter(|_| ended.is_final);
                outcomes.results.extend(result.map(|result| (ended.index, result)));
                if ["local", "external"].contains(&&*ended.kind) {
                    outcomes.changes.insert(ended.index, changes_of(task));
                }
            }
            if task.status == TaskStatus::Completed {
                self.add(task, &mut held, &mut outcomes)
                    .map_err(|error| unreadable(&execution.id, &error))?;
            }
            if Note::News.sealed(task).is_some() {
                (turn, outcomes) = Default::default();
            }
        }
        self.consider(turn.reply, &mut outcomes);
        Ok(())
    }

    fn add(&mut self, task: &TaskRecord, held: &mut Held, outcomes: &mut Outcomes) -> serde_json::Result<()> {
        open_or_compact(&mut self.entries, task)?;
        let news = news_of(task, held)?;
        if let Some(Message::Assistant(reply)) = news.first().map(|entry| &entry.message) {
            outcomes.results = completed_calls(&news).map(|call| call.result).enumerate().collect();
            let calls = reply.tool_calls.iter().cloned().map(Progress::from).collect();
            self.consider(
                Record {
                    text: reply.text.clone(),
                    calls,
                    reasoning: reply.reasoning.clone(),
                    ..Record::default()
                },
                outcomes,
            );
        }
        self.entries.extend(news);
        if let Some(context) = Note::Context.sealed(task) {
            self.place = unseal(context)?;
        }
        Ok(())
    }

    /// Takes this moment if `reply` has the call.
    fn consider(&mut self, mut reply: Record, outcomes: &mut Outcomes) {
        let Some(chosen) = reply.calls.iter().rposition(|made| Some(&*made.call.id) == self.call_id) else {
            return;
        };
        let mut changes = Vec::new();
        for (index, call) in reply.calls.iter_mut().enumerate().filter(|(index, _)| *index != chosen) {
            if let Some(result) = outcomes
                .results
                .remove(&index)
                .filter(|result| *result != ToolResult::Error(NOT_RUN.to_owned()))
            {
                (call.result, call.kept) = (Some(result), true);
                changes.extend(outcomes.changes.remove(&index).unwrap_or_default());
            }
        }
        reply.rest.insert("changes".to_owned(), changes.into());
        let is_instructions =
            |entry: &&Entry| entry.private && matches!(entry.message, Message::System { .. });
        let entries = self.entries.iter().filter(|entry| !is_instructions(entry)).cloned().collect();
        self.found = Some(Moment { agent: self.agent.to_owned(), entries, place: self.place.clone(), reply });
    }
}
