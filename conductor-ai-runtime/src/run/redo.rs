//! Makes the input that regenerates or edits a run.

use std::time::Duration;

use super::{RunHandle, RunInput};
use crate::journal::{Fact, Opening};
use crate::{Error, Result};

impl RunInput {
    /// What `run` was started with: its prompt, files, state, session, plan and timeout. [`prompt`](Self::prompt) edits it.
    ///
    /// In a conversation, the new run takes the place of that one and of all later ones, unless it is given another
    /// [`conversation`](Self::conversation), such as a branch. What their tools have done is not undone.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::{AgentClient, RunHandle, RunInput};
    ///
    /// # async fn example(client: AgentClient, run: RunHandle) -> conductor_ai_runtime::Result<()> {
    /// let regenerated = client.start_deployed("support", RunInput::instead_of(&run).await?).await?;
    /// # Ok(()) }
    /// ```
    pub async fn instead_of(run: &RunHandle) -> Result<Self> {
        let id = run.execution_id();
        let read = if run.earlier().await?.is_none() { Some(run.engine.read(id).await?) } else { None };
        let found =
            read.and_then(|(row, _, entries)| Some((row.conversation, entries.into_iter().next()?.fact)));
        let Some((conversation, Fact::Opened(opening))) = found else {
            let problem = format!("an earlier release or another SDK has deployed the agent of run {id}");
            return Err(Error::invalid(format!("{problem}; make a new input of its `prompt`")).of_run(id));
        };
        let Opening { prompt, media, history, state, plan, session, timeout, .. } = *opening;
        let mut input = media.into_iter().fold(Self::new(prompt), Self::media);
        input = state.iter().fold(input, |input, (key, value)| input.state(key, value));
        input = session.into_iter().fold(input, Self::session_id);
        input = plan.into_iter().fold(input, Self::plan);
        input = timeout.map(Duration::from_millis).into_iter().fold(input, Self::timeout);
        if conversation.is_empty() {
            return Ok(input.history(history));
        }
        input = input.conversation(conversation);
        input.replaces = Some(id.to_owned());
        Ok(input)
    }
}
