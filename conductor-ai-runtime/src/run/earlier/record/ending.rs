//! How a run has ended, and what its result has that no fact holds.

use conductor_ai::__runtime::state_of;
use conductor_ai::{CompletedCall, ToolResult};

use super::reader::Earlier;
use super::remarks::Remarks;
use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::journal::{self, Entry, Fact, ROOT};
use crate::machine::text_of;
use crate::protocol::{SCRIPTED_FORMAT as FORMAT, stamp};
use crate::run::earlier::protocol::history::{requested_calls, start_of, unreadable};
use crate::run::earlier::protocol::note::Note;
use crate::run::earlier::protocol::payload::{FATAL, attachments_in, fill_in_attachments};
use crate::run::earlier::protocol::record::Start;
use crate::{Error, ErrorKind, Outcome, Result, RunResult};

impl Earlier {
    /// Reads a run that has ended, up to the fact that says how.
    pub async fn ended(api: &Api, id: &str, execution: &Execution) -> Result<Self> {
        check_readable(api, id, execution, start_of(execution).as_ref()).await?;
        let mut earlier = Self::read(api, execution).await?;
        earlier.remarks.warn_of_losses();
        let facts = match end_without_answer(api, id, execution, std::mem::take(&mut earlier.remarks)).await?
        {
            Some(end) => vec![Fact::Halted(end)],
            None => vec![Fact::Answered(text_of(&execution.output["result"])), Fact::Ended(None)],
        };
        earlier.entries.extend(facts.into_iter().map(|fact| Entry { time: 0, agent: ROOT, fact }));
        Ok(earlier)
    }
}

async fn end_without_answer(
    api: &Api,
    id: &str,
    execution: &Execution,
    Remarks { has_failed, failed, end, model_error, .. }: Remarks,
) -> Result<Option<journal::End>> {
    let ended = |outcome, reason| Ok(Some(journal::End::new(outcome, reason)));
    if model_error.is_some() && has_failed && end.is_none() {
        return Ok(Some(journal::End { outcome: Outcome::Failed, reason: String::new(), model_error }));
    }
    let status = if has_failed { WorkflowStatus::Failed } else { execution.status };
    let outcome = match (status, end) {
        (WorkflowStatus::Failed, Some(end)) => return ended(end.outcome(), end.reason),
        (WorkflowStatus::Terminated, _) => Outcome::Cancelled,
        (WorkflowStatus::TimedOut, _) => Outcome::TimedOut,
        (WorkflowStatus::Completed, _) => match execution.output["finishReason"].as_str() {
            Some("TOOL_CALLS") => Outcome::TurnLimit,
            Some("LENGTH" | "MAX_TOKENS" | "CONTENT_FILTER") => Outcome::CutOff,
            _ if execution.output.get("result").is_none() => Outcome::Rejected,
            _ => return Ok(None),
        },
        _ => failed
            .as_ref()
            .and_then(|failed| failed.over_budget)
            .map_or(Outcome::Failed, |limit| Outcome::OverBudget { limit }),
    };
    let reason = match failed.filter(|_| has_failed) {
        Some(failed) => failed.reason(api).await?,
        None => api.status(id).await?.reason_for_incompletion.unwrap_or_default(),
    };
    if let Some(fatal) = reason.strip_prefix(FATAL) {
        return ended(Outcome::Failed, fatal.to_owned());
    }
    // The server itself cancels a run whose step its database has refused.
    match api.refusal_behind(&reason).await {
        Some(refusal) => ended(Outcome::Failed, refusal),
        None => ended(outcome, with_remedy(reason)),
    }
}

/// Conductor's MCP client fails on much that the protocol allows, in words that suggest no cure.
fn with_remedy(reason: String) -> String {
    if !reason.contains("Failed to list MCP tools") {
        return reason;
    }
    format!("{reason}; if that server needs a session or sends log messages, use `Mcp::hosted`")
}

/// Fails unless it is an agent's run, in a format that we know.
pub(crate) async fn check_readable(
    api: &Api,
    id: &str,
    execution: &Execution,
    start: Option<&Start>,
) -> Result<()> {
    match start {
        Some(Start { format, .. }) if *format > FORMAT => {
            let message = format!(
                "run {id} has format {format}, and this handle reads up to {FORMAT}; update conductor-ai"
            );
            Err(Error::new(ErrorKind::Server, message))
        }
        None if !stamp::is_agent(&api.workflow_record(id).await?["workflowDefinition"]) => {
            let message = format!(
                "{id} is a run of the workflow `{}`, which is no agent; check the execution id",
                execution.agent_name
            );
            Err(Error::new(ErrorKind::NotFound, message))
        }
        _ => Ok(()),
    }
}

/// Adds the run's attachments, and what is only in its `execution`.
pub(crate) fn complete(result: &mut RunResult, execution: &Execution) -> Result<()> {
    fill_in_attachments(&mut result.messages, attachments_in(&execution.input));
    if start_of(execution).is_none() {
        read_server_workflow(execution, result);
    }
    let answers = execution.tasks.iter().find_map(|task| Note::Answers.read(task)).transpose();
    result.member_answers = answers.map_err(|error| unreadable(&execution.id, &error))?.unwrap_or_default();
    Ok(())
}

/// In the server's own workflow, a call's task is named after the call's id.
fn read_server_workflow(execution: &Execution, result: &mut RunResult) {
    result.state = state_of(execution.output["context"].as_object().cloned().unwrap_or_default());
    for call in execution.tasks.iter().flat_map(requested_calls) {
        let is_its_task = |task: &&TaskRecord| {
            task.reference_task_name.strip_prefix(&call.id).is_some_and(|rest| rest.starts_with('_'))
        };
        let Some(task) = execution.tasks.iter().rfind(is_its_task) else { continue };
        let outcome = match task.status {
            TaskStatus::Completed => {
                ToolResult::Value(task.output_data.get("result").unwrap_or(&task.output_data).clone())
            }
            _ => ToolResult::Error(task.output_data["error"].as_str().unwrap_or("it failed").to_owned()),
        };
        result.tool_calls.push(CompletedCall::new(call, outcome));
    }
}
