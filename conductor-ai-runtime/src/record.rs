//! What can be read from the server's record of a run.

use conductor_ai::{CompletedCall, Message, ToolCall};

use crate::client::{Api, Execution, TaskRecord, TaskStatus};
use crate::payload::{End, Entry, LONE_CALL_STEP};
use crate::sealed::unseal;
use crate::{Result, TokenUsage};

/// What a run and the runs below it have done.
#[derive(Default)]
pub(crate) struct Tally {
    pub usage: TokenUsage,
    /// Its own calls and those of its members. An agent that is a tool counts as one call.
    pub calls: Vec<CompletedCall>,
    /// How it ended without an answer, or else how a member did.
    pub end: Option<End>,
}

pub(crate) async fn tally(api: &Api, execution: &Execution) -> Result<Tally> {
    let end = execution.output["end"].as_str().and_then(|sealed| unseal(sealed).ok());
    let mut total = Tally { end, ..Tally::default() };
    for task in &execution.tasks {
        let tokens = |key: &str| {
            task.output_data[key].as_u64().filter(|_| task.task_type == "LLM_CHAT_COMPLETE").unwrap_or(0)
        };
        let mut used = TokenUsage { input: tokens("promptTokens"), output: tokens("completionTokens") };
        if let Some(child) = &task.sub_workflow_id {
            let below = Box::pin(tally(api, &api.execution(child).await?)).await?;
            used = below.usage;
            if !is_call(task) {
                total.calls.extend(below.calls);
                total.end = total.end.or(below.end.filter(|_| task.status != TaskStatus::Completed));
            }
        }
        let news: Option<Vec<Entry>> = sealed_output(task, "news").and_then(|news| unseal(news).ok());
        total.calls.extend(news.iter().flat_map(|news| completed_calls(news)));
        total.usage.input = total.usage.input.saturating_add(used.input);
        total.usage.output = total.usage.output.saturating_add(used.output);
    }
    Ok(total)
}

/// Whether it is a tool call's task, named `call_{turn}_{index}`.
fn is_call(task: &TaskRecord) -> bool {
    is_numbered(task, "call_")
}

/// Whether it is the task of a call that has taken the shortcut.
pub(crate) fn is_lone_call(task: &TaskRecord) -> bool {
    is_numbered(task, LONE_CALL_STEP)
}

fn is_numbered(task: &TaskRecord, prefix: &str) -> bool {
    task.reference_task_name
        .strip_prefix(prefix)
        .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '_'))
}

/// The sealed text under `key` in the output of one of our scripts.
pub(crate) fn sealed_output<'a>(task: &'a TaskRecord, key: &str) -> Option<&'a str> {
    task.output_data["result"][key].as_str().filter(|_| task.task_type == "INLINE")
}

/// Pairs the calls of one turn with their results, which follow in the same order.
pub(crate) fn completed_calls(turn: &[Entry]) -> impl Iterator<Item = CompletedCall> {
    let own = || turn.iter().filter(|entry| !entry.seeded).map(|entry| &entry.message);
    let calls =
        own().flat_map(
            |message| if let Message::Assistant(reply) = message { &reply.tool_calls[..] } else { &[] },
        );
    let results = own()
        .filter_map(|message| if let Message::Tool { result, .. } = message { Some(result) } else { None });
    calls.zip(results).map(|(call, result)| CompletedCall::new(call.clone(), result.clone()))
}

/// The calls in the output of a model's task.
pub(crate) fn requested_calls(task: &TaskRecord) -> impl Iterator<Item = ToolCall> {
    task.output_data["toolCalls"].as_array().into_iter().flatten().filter_map(|call| {
        let mut arguments = call["inputParameters"].as_object().cloned().unwrap_or_default();
        arguments.remove("method");
        Some(ToolCall::new(call["taskReferenceName"].as_str()?, call["name"].as_str()?, arguments.into()))
    })
}
