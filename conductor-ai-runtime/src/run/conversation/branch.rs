//! Begins a conversation from a moment of another.

use super::Conversation;
use super::next::Past;
use crate::engine::{Draft, Started, Version};
use crate::journal::{Fact, Opening};
use crate::run::refusals::busy;
use crate::run::{files, finding};
use crate::{Deployment, Error, Result};

impl Conversation {
    /// Makes a conversation with the id `new_id`, which has the messages and the state that this one had before one of
    /// its [`runs`](Self::runs). This one stays as it is, and either can be deleted without the other.
    ///
    /// Send the branch [that run's input](crate::RunInput::instead_of) to regenerate its answer, or another to edit it.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::RunInput;
    ///
    /// # async fn example(client: conductor_ai_runtime::AgentClient, execution_id: &str) -> conductor_ai_runtime::Result<()> {
    /// let edited = client.conversation("support", "chat-7").branch_before(execution_id, "chat-7b").await?;
    /// client.start_deployed("support", RunInput::new("I meant the kettle.").conversation(edited.id())).await?;
    /// # Ok(()) }
    /// ```
    pub async fn branch_before(&self, execution_id: impl AsRef<str>, new_id: &str) -> Result<Self> {
        if new_id.trim().is_empty() {
            return Err(Error::invalid("the branch's id is empty; give it one"));
        }
        let (run, branch) =
            (execution_id.as_ref().trim().to_ascii_lowercase(), Self::new(&self.engine, &self.agent, new_id));
        let (version, draft) = Box::pin(self.beginning_before(&run, new_id)).await?;
        loop {
            let mut tail = branch.tail(draft.key.as_deref()).await?;
            if !tail.is_known && tail.latest.next().is_some() {
                return Err(Error::invalid(format!(
                    "the conversation {new_id:?} has begun already; give the branch a new id"
                )));
            }
            if !matches!(
                self.engine.start(&version, tail.place(draft.clone()), None).await?,
                Started::Overtaken
            ) {
                return Ok(branch);
            }
        }
    }

    /// A run that holds all that lies before `run`, and does nothing.
    async fn beginning_before(&self, run: &str, new_id: &str) -> Result<(Version, Draft)> {
        let (first, before) = self.before(run).await?;
        let Past { left, scope, open, .. } = self.past_of(&before, &first).await?;
        if let Some(open) = open.first() {
            return Err(busy(open.execution_id()));
        }
        let all: Vec<_> =
            self.exchanges_of(&before).await?.into_iter().flat_map(|exchange| exchange.messages).collect();
        let (version, session, unique) = match self.handle(run.to_owned()).journal().await? {
            Some(journal) => {
                let deployment =
                    Deployment::with_journal(&self.agent, journal.row.version, journal.program.runs_plans());
                (
                    Version { deployment, program: journal.program },
                    journal.row.session.clone(),
                    journal.row.unique(),
                )
            }
            None => match finding::find(&self.engine, &self.agent, None).await? {
                (deployment, Some(program)) => (Version { deployment, program }, None, run.to_owned()),
                (_, None) => {
                    return Err(Error::invalid(
                        "an earlier release has deployed the agent; deploy it again first",
                    ));
                }
            },
        };
        let fork = Some(Fact::Branched(Some(all).filter(|all| !all.is_empty() && *all != left.messages)));
        let opening = Opening {
            name: self.agent.clone(),
            history: left.messages,
            state: left.state,
            session,
            scope,
            ..Opening::default()
        };
        // So the same branch can be asked for twice.
        let key = Some(format!("conductor-ai-branch-{unique}"));
        let mut draft = Draft { opening, fork, key, conversation: new_id.to_owned(), ..Draft::default() };
        files::hold_all(&mut draft);
        Ok((version, draft))
    }
}
