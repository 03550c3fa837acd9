//! Runs that each go on from the one before.
//!
//! The server makes a run's id of its idempotency key, and starts each id once. So the key is the run's number in its
//! conversation: any process can find the last, and of two that start the next, only one does.

use std::fmt;

use conductor_ai::Message;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::keys::run_id;
use super::reading::ended_run;
use super::refusals::busy;
use super::result::{addition_of, conversation_after};
use super::{AgentClient, RunHandle, RunInput};
use crate::client::{Api, Execution, WorkflowStatus};
use crate::error::{if_found, not_last};
use crate::machine::Env;
use crate::protocol::nonce;
use crate::protocol::payload::{InConversation, Starter, attachments_in, fill_in_attachments};
use crate::{Error, Result, hex, random_id};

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
    client: AgentClient,
    agent: String,
    key: String,
    #[cfg(feature = "embedded")]
    embedded: Option<super::embedded::EmbeddedConversation>,
}

impl AgentClient {
    /// The conversation with this id of the agent with this name, in this client's domain. One that nobody has begun is empty.
    pub fn conversation(&self, agent: &str, id: &str) -> Conversation {
        let key = hashed(&format!("{}:{id}", self.config.domain.as_deref().unwrap_or_default()));
        Conversation {
            client: self.clone(),
            agent: agent.trim().to_owned(),
            key,
            #[cfg(feature = "embedded")]
            embedded: self.embedded.as_ref().map(|embedded| embedded.conversation(agent, id)),
        }
    }
}

impl Conversation {
    /// All its runs, oldest first, whether they have answered or not. Only the last can be open.
    pub async fn runs(&self) -> Result<Vec<RunHandle>> {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return Ok(embedded.run_ids().await?.into_iter().map(|id| self.client.handle(id)).collect());
        }
        Ok((0..self.count().await?).map(|number| self.client.handle(self.run_id(number))).collect())
    }

    /// The messages of the runs that have answered, as they were before any compaction.
    pub async fn messages(&self) -> Result<Vec<Message>> {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return Box::pin(embedded.messages()).await;
        }
        let (api, mut messages) = (&self.client.api, Vec::new());
        for run in self.runs().await? {
            let execution = api.execution(run.execution_id()).await?;
            if execution.status == WorkflowStatus::Completed {
                let run = ended_run(api, &execution.id, &execution).await?;
                let mut added = addition_of(&run, Env::unknown(), messages.is_empty());
                fill_in_attachments(&mut added, attachments_in(&execution.input));
                messages.extend(added);
            }
        }
        Ok(messages)
    }

    /// [Deletes](RunHandle::delete) all its runs, unless one has not ended. Its id then begins afresh.
    pub async fn delete(&self) -> Result<()> {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return embedded.delete().await;
        }
        // From the last, so that a delete which breaks off leaves no gap.
        for run in self.runs().await?.iter().rev() {
            if_found(run.delete().await)?;
        }
        Ok(())
    }

    /// Has `start` make its next run.
    pub(super) async fn go_on<Fut: Future<Output = Result<RunHandle>>>(
        &self,
        mut input: RunInput,
        start: impl Fn(RunInput) -> Fut,
    ) -> Result<RunHandle> {
        let (api, count) = (&self.client.api, self.count().await?);
        let own =
            hashed(&input.idempotency_key.clone().filter(|key| !key.is_empty()).unwrap_or_else(random_id));
        input.own_key = Some(format!("{}-{own}", self.key));
        let last = match count.checked_sub(1) {
            Some(number) => Some(api.execution(&self.run_id(number)).await?),
            None => None,
        };
        let mut starts = last.as_ref().and_then(place_of).map(|place| place.starts).unwrap_or_default();
        if let Some(number) =
            starts.iter().rev().position(|start| *start == own).and_then(|back| count.checked_sub(back + 1))
        {
            return start(input.idempotency_key(run_key(&self.key, number))).await;
        }
        if let Some(last) = last.as_ref().filter(|last| !last.status.has_ended()) {
            return Err(busy(&last.id));
        }
        let seen = last.as_ref().map(|last| (last.id.clone(), last.status));
        let (messages, state) = self.last_answer(last, count).await?;
        starts.push(own.clone());
        starts.drain(..starts.len().saturating_sub(REMEMBERED_STARTS));
        let place =
            InConversation { key: self.key.clone(), number: count, nonce: nonce::new(), seeded: 0, starts };
        let handle =
            start(input.after(place, messages, state)?.idempotency_key(run_key(&self.key, count))).await?;

        let id = handle.execution_id();
        let started = Starter::of(&api.workflow_record(id).await?["input"]).conversation;
        if started.is_none_or(|place| place.starts.last() != Some(&own)) {
            handle.hosting.iter().for_each(|hosting| hosting.release());
            return Err(busy(id));
        }
        // The one before may have been retried or deleted at the same moment.
        if let Some((before, status)) = seen
            && status_of(api, &before).await? != Some(status)
        {
            api.cancel(id, "The run before it has changed.").await?;
            handle.delete().await?;
            return Err(busy(&before));
        }
        Ok(handle)
    }

    /// What the next run begins with. `last` is the one before the run with this `number`.
    async fn last_answer(
        &self,
        last: Option<Execution>,
        number: usize,
    ) -> Result<(Vec<Message>, Map<String, Value>)> {
        let (api, mut earlier) = (&self.client.api, (0..number.saturating_sub(1)).rev());
        let has_answered = |status| status == WorkflowStatus::Completed;
        let mut found = last.filter(|last| has_answered(last.status));
        while found.is_none()
            && let Some(id) = earlier.next().map(|number| self.run_id(number))
        {
            if has_answered(api.standing(&id).await?.status) {
                found = Some(api.execution(&id).await?);
            }
        }
        let Some(execution) = found else { return Ok(Default::default()) };
        let run = ended_run(api, &execution.id, &execution).await?;
        let mut messages = conversation_after(&run, Env::unknown());
        fill_in_attachments(&mut messages, attachments_in(&execution.input));
        Ok((messages, run.root().map(|root| root.state.clone()).unwrap_or_default()))
    }

    /// By doubling and then halving, so that it takes two requests more for twice the runs.
    async fn count(&self) -> Result<usize> {
        let exists =
            async |number| Ok::<_, Error>(status_of(&self.client.api, &self.run_id(number)).await?.is_some());
        let (mut at_least, mut at_most) = (0, 0);
        while exists(at_most).await? {
            (at_least, at_most) = (at_most + 1, 2 * at_most + 1);
        }
        while at_least < at_most {
            let middle = at_least.midpoint(at_most);
            if exists(middle).await? { at_least = middle + 1 } else { at_most = middle }
        }
        Ok(at_least)
    }

    fn run_id(&self, number: usize) -> String {
        run_id(&self.agent, &run_key(&self.key, number))
    }
}

/// The id that the run after this one has, or will have, if it is part of a conversation.
pub(super) fn next_run(execution: &Execution) -> Option<String> {
    let place = place_of(execution)?;
    Some(run_id(&execution.agent_name, &run_key(&place.key, place.number.saturating_add(1))))
}

/// Fails if there is such a `next` run.
pub(super) async fn check_is_last(api: &Api, next: Option<&str>, verb: &str) -> Result<()> {
    match next {
        Some(next) if status_of(api, next).await?.is_some() => Err(not_last(verb)),
        _ => Ok(()),
    }
}

async fn status_of(api: &Api, id: &str) -> Result<Option<WorkflowStatus>> {
    Ok(if_found(api.standing(id).await)?.map(|run| run.status))
}

fn place_of(execution: &Execution) -> Option<InConversation> {
    Starter::of(&execution.input).conversation.filter(|place| !place.key.is_empty())
}

fn run_key(conversation: &str, number: usize) -> String {
    format!("conductor-ai-conversation-{conversation}-{number}")
}

fn hashed(text: &str) -> String {
    hex(&Sha256::digest(text)[..16])
}

impl fmt::Debug for Conversation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Conversation").field("agent", &self.agent).finish_non_exhaustive()
    }
}
