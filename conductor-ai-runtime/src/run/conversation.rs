//! Runs that each go on from the one before.

use std::fmt;

use conductor_ai::Message;

use super::refusals::busy;
use super::result::{addition_of, conversation_after};
use super::{RunHandle, RunInput};
use crate::engine::conductor::Conductor;
use crate::engine::conductor::numbering::{Numbering, hashed};
use crate::engine::{Draft, Engine};
use crate::error::if_found;
use crate::protocol::nonce;
use crate::protocol::payload::{InConversation, Starter};
use crate::{Deployment, Result, random_id};

/// How many of the latest starts a repeated idempotency key is looked for in.
const REMEMBERED_STARTS: usize = 100;

/// The runs of one agent, in one domain, that were started with one [conversation id](RunInput::conversation).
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

impl Conversation {
    pub(super) fn new(engine: &Engine, agent: &str, id: &str) -> Self {
        Self { engine: engine.clone(), agent: agent.trim().to_owned(), id: id.to_owned() }
    }

    /// All its runs, oldest first, whether they have answered or not. Only the last can be open.
    pub async fn runs(&self) -> Result<Vec<RunHandle>> {
        let ids: Vec<String> = match &self.engine {
            Engine::Conductor(conductor) => {
                let numbering = Numbering { api: &conductor.api, agent: &self.agent, key: &self.key() };
                numbering.numbers().await?.map(|number| numbering.run_id(number)).collect()
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(embedded) => embedded.runs_of_conversation(&self.agent, &self.id).await?,
        };
        Ok(ids.into_iter().map(|id| RunHandle::new(&self.engine, id)).collect())
    }

    /// The messages of the runs that have ended, as they were before any compaction.
    pub async fn messages(&self) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for run in self.runs().await? {
            messages.extend(if let Some(earlier) = run.earlier().await? {
                Box::pin(earlier.addition(messages.is_empty())).await?
            } else {
                let journal = self.engine.load(run.execution_id()).await?;
                addition_of(&journal.run, journal.env(), messages.is_empty())
            });
        }
        Ok(messages)
    }

    /// [Deletes](RunHandle::delete) all its runs, unless one has not ended. Its id then begins afresh.
    pub async fn delete(&self) -> Result<()> {
        #[cfg(feature = "embedded")]
        if let Engine::Embedded(embedded) = &self.engine {
            return embedded.delete_conversation(&self.agent, &self.id).await;
        }
        // From the last, so that a delete which breaks off leaves no gap.
        for run in self.runs().await?.iter().rev() {
            if_found(run.delete().await)?;
        }
        Ok(())
    }

    /// Its next run.
    pub(super) async fn next(&self, input: RunInput, deployment: &Deployment) -> Result<Draft> {
        match &self.engine {
            Engine::Conductor(conductor) => Box::pin(self.next_on_server(conductor, input, deployment)).await,
            #[cfg(feature = "embedded")]
            Engine::Embedded(embedded) => {
                match embedded
                    .last_of_conversation(&self.agent, &self.id, input.idempotency_key.clone())
                    .await?
                {
                    Some(last) => self.after(&last.id, input, deployment).await,
                    None => input.to_draft(deployment),
                }
            }
        }
    }

    /// The run that goes on from the `last`, which has a journal.
    async fn after(&self, last: &str, input: RunInput, deployment: &Deployment) -> Result<Draft> {
        let last = self.engine.load(last).await?;
        if last.run.ending().is_none() {
            return Err(busy(&last.row.id));
        }
        let input = input.after(conversation_after(&last.run, last.env()), last.run.latest_state())?;
        Ok(Draft { after: Some(last.row), ..input.to_draft(deployment)? })
    }

    async fn next_on_server(
        &self,
        conductor: &Conductor,
        input: RunInput,
        deployment: &Deployment,
    ) -> Result<Draft> {
        let key = self.key();
        let numbering = Numbering { api: &conductor.api, agent: &self.agent, key: &key };
        let numbers = numbering.numbers().await?;
        let own = hashed(&input.idempotency_key.clone().unwrap_or_else(random_id));
        let last = match numbers.clone().next_back() {
            Some(number) => conductor.api.brief_record(&numbering.run_id(number)).await?,
            None => None,
        };
        let place = last.as_ref().and_then(|last| Starter::of(&last.input).conversation);
        let mut starts = place.map(|place| place.starts).unwrap_or_default();
        let known = starts.iter().rev().position(|start| *start == own).filter(|back| *back < numbers.len());
        let (number, mut draft) = if let Some(back) = known {
            // The start will only find that run.
            starts.truncate(starts.len() - back);
            (numbers.end - back - 1, input.to_draft(deployment)?)
        } else {
            starts.push(own);
            starts.drain(..starts.len().saturating_sub(REMEMBERED_STARTS));
            let ids = numbers.clone().rev().map(|number| numbering.run_id(number));
            (numbers.end, self.after_latest(ids, input, deployment).await?)
        };
        draft.key = Some(numbering.run_key(number));
        draft.place = Some(InConversation {
            key,
            number,
            nonce: nonce::new(),
            seeded: draft.opening.history.len(),
            starts,
        });
        Ok(draft)
    }

    /// A run without a journal leaves nothing unless it has answered.
    async fn after_latest(
        &self,
        ids: impl Iterator<Item = String>,
        input: RunInput,
        deployment: &Deployment,
    ) -> Result<Draft> {
        for id in ids {
            let Some(earlier) = RunHandle::new(&self.engine, id.clone()).earlier().await? else {
                return self.after(&id, input, deployment).await;
            };
            if earlier.status().await? != crate::Status::Ended {
                return Err(busy(&id));
            }
            if let Some((messages, state)) = earlier.left_behind().await? {
                return input.after(messages, state)?.to_draft(deployment);
            }
        }
        input.to_draft(deployment)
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
