//! The open waits of all runs, and what a person needs to answer one.

use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::Value;

use super::timeline::readable;
use crate::engine::Journal;
use crate::machine::Run;
use crate::{AgentClient, ApprovalReason, Result, RunHandle, RunQuery, Status, Wait, WaitKind};

const PARALLEL_READS: usize = 8;

/// All of it is text.
#[derive(Serialize)]
pub(super) struct Request {
    pub execution_id: String,
    pub id: String,
    pub agent: String,
    pub kind: &'static str,
    /// What the agent wants, as the rest of a sentence that begins with its name.
    pub wish: String,
    /// What it is about.
    pub text: String,
    pub calls: Vec<RequestedCall>,
    pub choices: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct RequestedCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Why it needs a decision, if it does.
    pub reason: Option<String>,
}

impl From<&Wait> for Request {
    fn from(wait: &Wait) -> Self {
        let (kind, wish, text) = match wait.kind() {
            WaitKind::Approval { .. } => ("approval", "needs approval".to_owned(), String::new()),
            WaitKind::Review { guardrail, reason, content } => {
                ("review", format!("needs a review for {guardrail}: {reason}"), content.clone())
            }
            WaitKind::Question { question, call } => {
                ("question", "has a question".to_owned(), with_details(question, &call.arguments))
            }
            WaitKind::Message { tool } => {
                ("message", format!("waits for a message to {tool}"), String::new())
            }
            WaitKind::Selection { transcript, .. } => {
                ("selection", "needs its next speaker".to_owned(), transcript.clone())
            }
            WaitKind::Other { input } => ("other", "waits for a person".to_owned(), readable(input)),
        };
        let choices = if let WaitKind::Selection { agents, .. } = wait.kind() { &agents[..] } else { &[] };
        Self {
            execution_id: wait.execution_id().to_owned(),
            id: wait.id().to_owned(),
            agent: wait.agent().to_owned(),
            kind,
            wish,
            text,
            calls: calls_of(wait),
            choices: choices.to_vec(),
        }
    }
}

/// Adds the other `arguments` of its call, such as the schema of a flow's answer, unless a yes or a text will do.
fn with_details(question: &str, arguments: &Value) -> String {
    let mut details = arguments.as_object().cloned().unwrap_or_default();
    let is_plain = |schema: &Value| {
        schema["type"] == "boolean" || (schema["type"] == "string" && schema["enum"].is_null())
    };
    details.retain(|key, value| key != "question" && !(key == "schema" && is_plain(value)));
    if details.is_empty() {
        question.to_owned()
    } else {
        format!("{question}\n{}", readable(&details.into()))
    }
}

fn calls_of(wait: &Wait) -> Vec<RequestedCall> {
    let WaitKind::Approval { calls, pending, .. } = wait.kind() else { return Vec::new() };
    let requested = |call: &conductor_ai::ToolCall| RequestedCall {
        id: call.id.clone(),
        name: call.name.clone(),
        arguments: readable(&call.arguments),
        reason: pending.iter().find(|pending| pending.call == *call).map(|pending| match &pending.reason {
            ApprovalReason::Always => "Its tool always needs approval.".to_owned(),
            ApprovalReason::Arguments => "Its arguments need approval.".to_owned(),
            ApprovalReason::Guardrail { concern } => concern.clone(),
        }),
    };
    calls.iter().map(requested).collect()
}

/// Those of the runs that match, newest first. One who `only_reads` lets no deadline take effect.
pub(super) fn open_waits(
    client: &AgentClient,
    query: RunQuery,
    only_reads: bool,
) -> impl Stream<Item = Result<Wait>> + Send + use<> {
    // A run that waits only through an external agent is listed as running.
    let may_delegate = client.engine().conductor().map(|_| Status::Running);
    let query =
        [Status::Waiting, Status::Paused].into_iter().chain(may_delegate).fold(query, RunQuery::status);
    let own = client.clone();
    let reads = client.runs(query).map_ok(move |run| waits_of(own.handle(run.execution_id), only_reads));
    reads.try_buffered(PARALLEL_READS).map_ok(|waits| stream::iter(waits).map(Ok)).try_flatten()
}

async fn waits_of(run: RunHandle, only_reads: bool) -> Result<Vec<Wait>> {
    let read = async {
        if !only_reads || !run.has_journal().await? {
            return run.waits().await;
        }
        let (row, program, entries) = run.engine.read(run.execution_id()).await?;
        run.waits_in(&Journal { row, program, run: Run::of(&entries) }).await
    };
    // One that has been deleted, or that a later release has written, must not hide the others.
    Box::pin(read).await.or_else(|error| if error.is_retryable() { Err(error) } else { Ok(Vec::new()) })
}
