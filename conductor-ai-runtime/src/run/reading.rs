//! Reads how a run ended from the server's record of it.

use conductor_ai::__runtime::state_of;
use conductor_ai::{CompletedCall, Message, ToolResult};
use serde_json::Value;

use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::protocol::history::{requested_calls, start_of, unreadable};
use crate::protocol::note::Note;
use crate::protocol::payload::{FATAL, attachments_in, fill_in_attachments};
use crate::protocol::record::{Context, End, EndKind, Start};
use crate::protocol::sealed::unseal;
use crate::protocol::tally::tally;
use crate::protocol::{FORMAT, stamp};
use crate::{Error, ErrorKind, Outcome, Result, RunResult};

/// The answer of a run that has ended, or the error that says why it has none.
pub(super) async fn conclude(api: &Api, id: &str, execution: &Execution) -> Result<RunResult> {
    let start = start_of(execution);
    check_readable(api, id, execution, start.as_ref()).await.map_err(|error| error.of_run(id))?;
    let tally = tally(api, execution).await.map_err(|error| error.of_run(id))?;
    tally.warn_of_losses();
    let mut result = RunResult {
        execution_id: id.to_owned(),
        usage: tally.usage,
        tool_calls: tally.calls,
        messages: tally.messages,
        asides: tally.asides,
        ..RunResult::default()
    };
    match start {
        Some(start) => read_state(execution, start, tally.context.as_deref(), &mut result)
            .map_err(|error| unreadable(id, &error).of_run(id))?,
        None => read_server_workflow(execution, &mut result),
    }

    fill_in_attachments(&mut result.messages, attachments_in(&execution.input));
    if let Some(error) = tally.model_error.filter(|_| tally.has_failed && tally.end.is_none()) {
        return Err(Error::of_model(error, result));
    }

    let status = if tally.has_failed { WorkflowStatus::Failed } else { execution.status };
    let outcome = match (status, tally.end) {
        (WorkflowStatus::Failed, Some(end)) => {
            return Err(Error::ended(outcome_of(&end), end.reason, result));
        }
        (WorkflowStatus::Terminated, _) => Outcome::Cancelled,
        (WorkflowStatus::TimedOut, _) => Outcome::TimedOut,
        (WorkflowStatus::Completed, _) => match execution.output["finishReason"].as_str() {
            Some("TOOL_CALLS") => Outcome::TurnLimit,
            Some("LENGTH" | "MAX_TOKENS" | "CONTENT_FILTER") => Outcome::CutOff,
            _ if execution.output.get("result").is_none() => Outcome::Rejected,
            _ => return Ok(with_answer(result, &execution.output["result"])),
        },
        _ => tally
            .failed
            .as_ref()
            .and_then(|failed| failed.over_budget)
            .map_or(Outcome::Failed, |limit| Outcome::OverBudget { limit }),
    };
    let reason = match tally.failed.filter(|_| tally.has_failed) {
        Some(failed) => failed.reason(api).await?,
        None => api.status(id).await?.reason_for_incompletion.unwrap_or_default(),
    };
    if let Some(fatal) = reason.strip_prefix(FATAL) {
        return Err(Error::ended(Outcome::Failed, fatal.to_owned(), result));
    }
    // The server itself cancels a run whose step its database has refused.
    Err(match api.refusal_behind(&reason).await {
        Some(refusal) => Error::ended(Outcome::Failed, refusal, result),
        None => Error::ended(outcome, with_remedy(reason), result),
    })
}

/// Conductor's MCP client fails on much that the protocol allows, in words that suggest no cure.
fn with_remedy(reason: String) -> String {
    if !reason.contains("Failed to list MCP tools") {
        return reason;
    }
    format!("{reason}; if that server needs a session or sends log messages, use `Mcp::hosted`")
}

/// Fails unless it is an agent's run, in a format that we know.
pub(super) async fn check_readable(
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

pub(super) fn outcome_of(end: &End) -> Outcome {
    if let Some(text) = &end.text {
        return Outcome::InvalidAnswer { text: text.clone() };
    }
    match end.kind {
        EndKind::Rejected => Outcome::Rejected,
        EndKind::Refused => Outcome::Refused { guardrail: end.guardrail.clone() },
        EndKind::TurnLimit => Outcome::TurnLimit,
        EndKind::CutOff => Outcome::CutOff,
        EndKind::Stopped => Outcome::Stopped,
        EndKind::TimedOut => Outcome::TimedOut,
        EndKind::Failed => Outcome::Failed,
    }
}

fn with_answer(mut result: RunResult, answer: &Value) -> RunResult {
    result.text = answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
    end_with(&mut result.messages, &result.text);
    result
}

/// `on_agent_end` may have replaced the `answer`, or a tool have given it.
pub(super) fn end_with(messages: &mut Vec<Message>, answer: &str) {
    match messages.last_mut() {
        Some(Message::Assistant(reply)) => answer.clone_into(&mut reply.text),
        _ => messages.push(Message::assistant(answer)),
    }
}

fn read_state(
    execution: &Execution,
    start: Start,
    context: Option<&str>,
    result: &mut RunResult,
) -> serde_json::Result<()> {
    let context: Option<Context> = context.map(unseal).transpose()?;
    result.state = state_of(context.map_or(start.state, |context| context.state));
    result.member_answers =
        execution.tasks.iter().find_map(|task| Note::Answers.read(task)).transpose()?.unwrap_or_default();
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
