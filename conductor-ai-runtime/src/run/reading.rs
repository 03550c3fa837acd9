//! Reads how a run ended from the server's record of it.

use conductor_ai::__runtime::state_of;
use conductor_ai::{CompletedCall, Message, ToolResult};
use serde_json::Value;

use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::payload::{Context, End, Entry};
use crate::record::{Tally, requested_calls, sealed_output, tally};
use crate::sealed::unseal;
use crate::{Error, ErrorKind, Outcome, Result, RunResult};

/// The answer of a run that has ended, or the error that says why it has none.
pub(super) async fn conclude(api: &Api, id: &str, execution: &Execution) -> Result<RunResult> {
    let Tally { usage, calls, end } = tally(api, execution).await?;
    let mut result =
        RunResult { execution_id: id.to_owned(), usage, tool_calls: calls, ..RunResult::default() };
    let unreadable = |error| {
        Error::new(ErrorKind::Server, format!("the record of run {id} cannot be read: {error}")).of_run(id)
    };
    let is_amended = execution
        .tasks
        .iter()
        .any(|task| task.task_type == "SWITCH" && task.reference_task_name.ends_with("_start"));
    if is_amended {
        read_log(execution, &mut result).map_err(unreadable)?;
    } else {
        read_server_workflow(execution, &mut result);
    }

    let outcome = match (execution.status, end) {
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
        _ => Outcome::Failed,
    };
    let reason = api.status(id).await?.reason_for_incompletion.unwrap_or_default();
    Err(Error::ended(outcome, reason, result))
}

fn outcome_of(end: &End) -> Outcome {
    if let Some(text) = &end.text {
        return Outcome::InvalidAnswer { text: text.clone() };
    }
    match end.kind.as_str() {
        "rejected" => Outcome::Rejected,
        "refused" => Outcome::Refused { guardrail: end.guardrail.clone() },
        "turn_limit" => Outcome::TurnLimit,
        "cut_off" => Outcome::CutOff,
        "stopped" => Outcome::Stopped,
        _ => Outcome::Failed,
    }
}

fn with_answer(mut result: RunResult, answer: &Value) -> RunResult {
    result.text = answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
    // `on_agent_end` may have replaced it.
    match result.messages.last_mut() {
        Some(Message::Assistant(reply)) => reply.text.clone_from(&result.text),
        _ => result.messages.push(Message::assistant(&result.text)),
    }
    result
}

fn read_log(execution: &Execution, result: &mut RunResult) -> serde_json::Result<()> {
    let start = execution.tasks.first().and_then(|task| task.output_data["selectedCase"].as_str());
    if let Some(context) =
        execution.tasks.iter().rev().find_map(|task| sealed_output(task, "context")).or(start)
    {
        result.state = state_of(unseal::<Context>(context)?.state);
    }
    if let Some(answers) = execution.tasks.iter().find_map(|task| sealed_output(task, "answers")) {
        result.member_answers = unseal(answers)?;
    }
    for part in execution
        .tasks
        .iter()
        .filter_map(|task| sealed_output(task, "opening").or(sealed_output(task, "news")))
    {
        let entries: Vec<Entry> = unseal(part)?;
        result.messages.extend(entries.into_iter().filter(|entry| !entry.private).map(|entry| entry.message));
    }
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
