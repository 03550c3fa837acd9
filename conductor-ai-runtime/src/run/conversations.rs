//! Finding conversations.

use std::collections::HashSet;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::listing::summaries;
use super::{AgentClient, RunQuery, RunSummary};
use crate::Result;

/// A stream of an agent's conversations, the one with the newest message first.
#[must_use]
pub struct Conversations {
    client: AgentClient,
    agent: String,
    session: Option<String>,
    /// From its first read on.
    found: Option<BoxStream<'static, Result<ConversationSummary>>>,
}

/// A conversation in a list. [`AgentClient::conversation`] gives the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConversationSummary {
    /// Its id.
    pub id: String,
    /// Its latest run, of those that the list is about.
    pub latest: RunSummary,
}

impl AgentClient {
    /// The conversations of the agent with this name, in this client's domain.
    ///
    /// ```no_run
    /// use futures_util::TryStreamExt;
    ///
    /// # async fn example(client: conductor_ai_runtime::AgentClient) -> conductor_ai_runtime::Result<()> {
    /// let mut chats = client.conversations("support").session("ann");
    /// while let Some(chat) = chats.try_next().await? {
    ///     println!("{} at {:?}", chat.id, chat.latest.started);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn conversations(&self, agent: &str) -> Conversations {
        Conversations { client: self.clone(), agent: agent.trim().to_owned(), session: None, found: None }
    }
}

impl Conversations {
    /// Only those in which a run has this [session id](crate::RunInput::session_id), such as a user's.
    pub fn session(self, id: impl Into<String>) -> Self {
        Self { session: Some(id.into()), found: None, ..self }
    }

    fn find(&self) -> BoxStream<'static, Result<ConversationSummary>> {
        let query = RunQuery::agent(&self.agent).domain(self.client.engine.site().domain());
        let query = self.session.iter().fold(query, RunQuery::session);
        let runs = match self.client.engine.conductor().cloned().zip(self.session.clone()) {
            Some((engine, session)) => {
                let (own, agent) = (Arc::clone(&engine), self.agent.clone());
                let ids = stream::once(async move { own.latest_of_session(&agent, &session).await });
                summaries(engine, ids.map_ok(|ids| stream::iter(ids).map(Ok)).try_flatten(), query)
            }
            None => self.client.runs(query).boxed(),
        };
        let mut seen = HashSet::new();
        let first_of_each = move |latest: RunSummary| {
            let id = latest.conversation.clone().filter(|id| seen.insert(id.clone()));
            std::future::ready(Ok(id.map(|id| ConversationSummary { id, latest })))
        };
        runs.try_filter_map(first_of_each).boxed()
    }
}

impl Stream for Conversations {
    type Item = Result<ConversationSummary>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let found = self.found.take().unwrap_or_else(|| self.find());
        self.found.insert(found).poll_next_unpin(context)
    }
}

impl fmt::Debug for Conversations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Conversations").field("agent", &self.agent).finish_non_exhaustive()
    }
}
