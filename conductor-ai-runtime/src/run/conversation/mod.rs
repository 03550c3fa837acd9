//! Runs that each go on from the one before.

mod branch;
mod next;

use std::fmt;

use conductor_ai::Message;

use super::{RunHandle, files};
use crate::Result;
use crate::engine::Engine;
use crate::engine::conductor::numbering::{Numbering, hashed};
use crate::error::if_found;
use crate::journal::Opening;

/// The runs of one agent, in one domain, that were started with one [conversation id](crate::RunInput::conversation).
///
/// ```no_run
/// use conductor_ai_runtime::RunInput;
///
/// # async fn example(client: conductor_ai_runtime::AgentClient) -> conductor_ai_runtime::Result<()> {
/// for prompt in ["I am Ann.", "Who am I?"] {
///     client.start_deployed("support", RunInput::new(prompt).conversation("chat-7")).await?.result().await?;
/// }
/// assert_eq!(client.conversation("support", "chat-7").messages().await?.len(), 4);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Conversation {
    engine: Engine,
    agent: String,
    id: String,
}

/// A run, with what it has added to its conversation.
#[cfg_attr(not(feature = "ui"), expect(dead_code, reason = "only a front end reads more than the messages"))]
pub(crate) struct Exchange {
    pub run: RunHandle,
    /// A run without a journal has none.
    pub opening: Option<Opening>,
    pub messages: Vec<Message>,
    /// Whether it only holds the messages that a branch begins with.
    pub is_inherited: bool,
}

impl Conversation {
    pub(super) fn new(engine: &Engine, agent: &str, id: &str) -> Self {
        Self { engine: engine.clone(), agent: agent.trim().to_owned(), id: id.to_owned() }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// All its runs, oldest first, whether they have answered or been replaced. Those of a branch begin after the messages that it
    /// has inherited.
    pub async fn runs(&self) -> Result<Vec<RunHandle>> {
        let mut runs: Vec<RunHandle> = self.run_ids().await?.into_iter().map(|id| self.handle(id)).collect();
        if let Some(first) = runs.first()
            && first.journal().await?.is_some_and(|journal| journal.run.branched.is_some())
        {
            runs.remove(0);
        }
        Ok(runs)
    }

    /// The messages of the runs that have ended, as they were before any compaction.
    pub async fn messages(&self) -> Result<Vec<Message>> {
        let mut all = Vec::new();
        for Exchange { mut messages, .. } in self.exchanges().await? {
            files::fill_in_small(&mut messages, &self.engine).await?;
            all.append(&mut messages);
        }
        Ok(all)
    }

    /// [Deletes](RunHandle::delete) all its runs, unless one has not ended. Its id then begins afresh.
    pub async fn delete(&self) -> Result<()> {
        #[cfg(feature = "embedded")]
        if let Engine::Embedded(embedded) = &self.engine {
            return embedded.delete_conversation(&self.agent, &self.id).await;
        }
        // From the last, so that a delete which breaks off leaves no gap.
        for id in self.run_ids().await?.into_iter().rev() {
            if_found(self.handle(id).delete().await)?;
        }
        Ok(())
    }

    /// Oldest first, without those whose place a later one has taken.
    pub(crate) async fn exchanges(&self) -> Result<Vec<Exchange>> {
        self.exchanges_of(&self.run_ids().await?).await
    }

    async fn exchanges_of(&self, ids: &[String]) -> Result<Vec<Exchange>> {
        let mut all: Vec<(usize, Exchange)> = Vec::new();
        for (index, id) in ids.iter().enumerate() {
            let run = self.handle(id.clone());
            let journal = run.journal().await?;
            let opening = journal.as_ref().and_then(|journal| Some(journal.run.root()?.opening.clone()));
            if let Some(first) = opening.as_ref().and_then(|opening| opening.replaces.as_ref()) {
                let first = ids.iter().position(|id| id == first).unwrap_or(0);
                all.retain(|(index, _)| *index < first);
            }
            let is_first = all.iter().all(|(_, earlier)| earlier.messages.is_empty());
            let messages = match (&journal, run.earlier().await?) {
                (Some(journal), _) => journal.run.addition(journal.env(), is_first),
                (None, Some(earlier)) => Box::pin(earlier.addition(is_first)).await?,
                (None, None) => Vec::new(),
            };
            let is_inherited = journal.is_some_and(|journal| journal.run.branched.is_some());
            all.push((index, Exchange { run, opening, messages, is_inherited }));
        }
        Ok(all.into_iter().map(|(_, exchange)| exchange).collect())
    }

    /// Oldest first.
    pub(crate) async fn run_ids(&self) -> Result<Vec<String>> {
        match &self.engine {
            Engine::Conductor(conductor) => {
                let numbering = Numbering { api: &conductor.api, agent: &self.agent, key: &self.key() };
                Ok(numbering.numbers(&conductor.seen).await?.map(|number| numbering.run_id(number)).collect())
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(embedded) => embedded.runs_of_conversation(&self.agent, &self.id).await,
        }
    }

    fn handle(&self, id: String) -> RunHandle {
        RunHandle::new(&self.engine, id)
    }

    fn key(&self) -> String {
        hashed(&format!("{}:{}", self.engine.site().domain(), self.id))
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Conversation").field("agent", &self.agent).finish_non_exhaustive()
    }
}
