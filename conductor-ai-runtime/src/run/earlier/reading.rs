//! What a run has done, as the rest of the runtime needs it.

use std::collections::BTreeMap;

use conductor_ai::__runtime::BoxFuture;
use conductor_ai::{Message, TokenUsage, ToolResult};
use serde_json::{Map, Value};

use super::EarlierRun;
use super::record::{Earlier, check_readable, complete};
use crate::client::{Api, Execution, WorkflowStatus};
use crate::machine::{Env, Moment, Run};
use crate::protocol::limits::NOT_RUN;
use crate::run::earlier::protocol::history::start_of;
use crate::run::earlier::protocol::payload::{attachments_in, fill_in_attachments};
use crate::run::result::{finished, progress};
use crate::{Result, RunResult};

impl EarlierRun {
    /// What it has added to its conversation. Only a run that has answered adds anything.
    pub async fn addition(&self, is_first: bool) -> Result<Vec<Message>> {
        let read = self.if_answered(|run| run.addition(Env::unknown(), is_first)).await?;
        Ok(read.map(|(messages, _)| messages).unwrap_or_default())
    }

    /// The messages and the state that the next run of its conversation begins with, if it has answered.
    pub async fn left_behind(&self) -> Result<Option<(Vec<Message>, Map<String, Value>)>> {
        self.if_answered(|run| run.left(Env::unknown()).messages).await
    }

    /// The run as it was before the call with this id.
    pub async fn moment_before(&self, call_id: &str) -> Result<Option<Moment>> {
        let (api, id) = (&self.api, &self.execution_id);
        let execution = api.execution(id).await?;
        check_readable(api, id, &execution, start_of(&execution).as_ref()).await?;
        let found =
            Run::moment_before(&Earlier::read(api, &execution).await?.entries, call_id, Env::unknown());
        // The record has only part of a fork's first reply, until that turn has ended.
        let is_whole =
            |moment: &Moment| moment.fork.reply.tool_calls.last().is_some_and(|call| !call.id.is_empty());
        let Some(mut moment) = found.filter(is_whole) else { return Ok(None) };
        // It keeps only the results that hooks and guardrails have seen.
        moment
            .fork
            .kept
            .retain(|_, kept| kept.is_checked && kept.result != ToolResult::Error(NOT_RUN.to_owned()));
        for said in &mut moment.fork.conversation {
            fill_in_attachments(std::slice::from_mut(&mut said.message), attachments_in(&execution.input));
        }
        Ok(Some(moment))
    }

    /// Some have no time, which is then 0.
    #[cfg(feature = "inspector")]
    pub async fn entries(&self) -> Result<Vec<crate::journal::Entry>> {
        let (api, id) = (&self.api, &self.execution_id);
        let execution = api.execution(id).await?;
        let read = if execution.status.has_ended() {
            Earlier::ended(api, id, &execution).await
        } else {
            Earlier::read(api, &execution).await
        };
        read.map(|earlier| earlier.entries).map_err(|error| error.of_run(id))
    }

    async fn if_answered(
        &self,
        read: impl Fn(&Run) -> Vec<Message>,
    ) -> Result<Option<(Vec<Message>, Map<String, Value>)>> {
        let execution = self.api.execution(&self.execution_id).await?;
        if execution.status != WorkflowStatus::Completed {
            return Ok(None);
        }
        let run = ended_run(&self.api, &self.execution_id, &execution).await?;
        let mut messages = read(&run);
        fill_in_attachments(&mut messages, attachments_in(&execution.input));
        Ok(Some((messages, run.root().map(|root| root.state.clone()).unwrap_or_default())))
    }
}

/// The tokens of the run with this `id`, by the name of each model.
pub(in crate::run) fn read_usage(api: Api, id: String) -> BoxFuture<Result<BTreeMap<String, TokenUsage>>> {
    Box::pin(async move {
        let run = Earlier::read(&api, &api.execution(&id).await?).await?.run();
        Ok(run.root().map(|root| root.reported.tokens.clone()).unwrap_or_default())
    })
}

/// The answer of a run that has ended, or the error that says why it has none.
pub(super) async fn conclude(api: &Api, id: &str, execution: &Execution) -> Result<RunResult> {
    let run = ended_run(api, id, execution).await?;
    let mut result = progress(id, &run, Env::unknown());
    complete(&mut result, execution).map_err(|error| error.of_run(id))?;
    finished(result, &run, Env::unknown())
}

async fn ended_run(api: &Api, id: &str, execution: &Execution) -> Result<Run> {
    Ok(Earlier::ended(api, id, execution).await.map_err(|error| error.of_run(id))?.run())
}
