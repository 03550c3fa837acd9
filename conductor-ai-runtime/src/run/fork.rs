//! Starting a run from a moment of another.

use conductor_ai::Agent;

use super::refusals::{no_such_call, unforkable};
use super::starting::{self, Beginning};
use super::{AgentRuntime, RunHandle, files};
use crate::engine::Draft;
use crate::journal::Fact;
use crate::machine::{Env, Moment, Run};
use crate::{Error, Result};

impl AgentRuntime {
    /// Starts a new run of `agent` from just before one call of another run, which is left as it is.
    ///
    /// The new run has the conversation and the state of that moment. It makes the call again with the same arguments,
    /// and goes on from there. The other calls of that turn keep their results. `agent` is the one that made the
    /// call, as it is now, such as with a mended tool.
    ///
    /// ```no_run
    /// # async fn example(runtime: conductor_ai_runtime::AgentRuntime, mended: conductor_ai::Agent, result: conductor_ai_runtime::RunResult) -> conductor_ai_runtime::Result<()> {
    /// let suspect = &result.tool_calls()[3].call;
    /// let handle = runtime.fork(&mended, result.execution_id(), &suspect.id).await?;
    /// println!("{}", handle.result().await?);
    /// # Ok(()) }
    /// ```
    pub async fn fork(
        &self,
        agent: &Agent,
        execution_id: impl AsRef<str>,
        call_id: &str,
    ) -> Result<RunHandle> {
        let original = self.handle(execution_id);
        let (engine, id) = (&original.engine, original.execution_id());
        let moment = if let Some(earlier) = original.earlier().await? {
            Box::pin(earlier.moment_before(call_id)).await.map_err(|error| error.of_run(id))?
        } else {
            let (row, program, entries) = engine.read(id).await?;
            let mut moment =
                Run::moment_before(&entries, call_id, Env { program: &program, now: 0, seed: id });
            if let Some(moment) = &mut moment {
                moment.opening.scope.get_or_insert_with(|| row.unique());
            }
            moment
        };
        let Moment { opening, fork } = moment.ok_or_else(|| no_such_call(id, call_id))?;
        if let Some(problem) = unforkable(agent, &opening.name) {
            return Err(Error::invalid(format!("run {id} cannot be forked: {problem}")).of_run(id));
        }
        let mut draft = Draft { opening, fork: Some(Fact::Forked(Box::new(fork))), ..Draft::default() };
        files::hold_all(&mut draft);
        starting::start(engine, agent, Beginning::Fork(draft)).await
    }
}
