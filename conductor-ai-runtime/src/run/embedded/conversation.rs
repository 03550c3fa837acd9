//! Runs that each go on from the one before. The database takes a next run only if the last is still as it was read.

use std::sync::Arc;

use conductor_ai::Message;

use crate::embedded::{Draft, Engine, RunRow};
use crate::error::still_running;
use crate::protocol::payload::InConversation;
use crate::run::refusals::busy;
use crate::run::result::{addition_of, conversation_after};
use crate::{Deployment, Result, RunInput};

#[derive(Clone)]
pub(in crate::run) struct EmbeddedConversation {
    engine: Arc<Engine>,
    /// Its agent, its domain and its id.
    name: [String; 3],
}

impl EmbeddedConversation {
    pub(super) fn new(engine: &Arc<Engine>, agent: &str, id: &str) -> Self {
        Self { name: [agent.trim().to_owned(), engine.domain(), id.to_owned()], engine: Arc::clone(engine) }
    }

    /// The latest first.
    async fn rows(&self, limit: usize) -> Result<Vec<RunRow>> {
        let name = self.name.clone();
        self.engine
            .database
            .read(move |store| store.runs_of_conversation(name.each_ref().map(|part| &**part), limit))
            .await
    }

    pub async fn run_ids(&self) -> Result<Vec<String>> {
        Ok(self.rows(usize::MAX).await?.into_iter().rev().map(|row| row.id).collect())
    }

    pub async fn messages(&self) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for id in self.run_ids().await? {
            let journal = self.engine.load_current(&id).await?;
            messages.extend(addition_of(&journal.run, journal.env(), messages.is_empty()));
        }
        Ok(messages)
    }

    /// All its runs at once, or none.
    pub async fn delete(&self) -> Result<()> {
        let name = self.name.clone();
        let deleting = self.engine.database.erase(move |store| {
            let runs = store.runs_of_conversation(name.each_ref().map(|part| &**part), usize::MAX)?;
            if let Some(open) = runs.iter().find(|run| run.standing.ended.is_none()) {
                return Ok(Err(still_running(&open.id, "deleted")));
            }
            runs.iter().try_for_each(|run| store.delete(run.number)).map(Ok)
        });
        deleting.await?
    }

    /// Its next run. One whose key is known needs nothing else, since the start only finds that.
    pub(super) async fn next(&self, input: RunInput, deployment: &Deployment) -> Result<Draft> {
        let (name, key) = (self.name.clone(), input.idempotency_key.clone());
        let reading = self.engine.database.read(move |store| {
            let name = name.each_ref().map(|part| &**part);
            let is_known = key.map(|key| store.run_with_key(name, &key)).transpose()?.flatten().is_some();
            Ok(store.runs_of_conversation(name, 1)?.pop().filter(|_| !is_known))
        });
        let Some(last) = reading.await? else { return input.to_draft(deployment) };
        let last = self.engine.load_current(&last.id).await?;
        if last.run.ending().is_none() {
            return Err(busy(&last.row.id));
        }
        let input = input.after(
            InConversation::alone(),
            conversation_after(&last.run, last.env()),
            last.run.latest_state(),
        )?;
        Ok(Draft { after: Some((last.row.number, last.run.length)), ..input.to_draft(deployment)? })
    }
}
