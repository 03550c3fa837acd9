//! A run's own span, and those of the steps that no traced worker has served.
//!
//! The server makes no spans. So once a run has ended, the process that started it makes them from the record, with the server's times.

use std::sync::Arc;
use std::time::SystemTime;

use conductor_ai::{Message, ModelReply, ToolCall, ToolResult};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::patience::patiently;
use super::pulse::until_ended;
use super::reading::conclude;
use crate::client::{Api, Execution, TaskRecord, TaskStatus, milliseconds, time_at};
use crate::protocol::failure::server_model_of;
use crate::protocol::history::{answered, hosted_reply, requested_calls, server_usage};
use crate::protocol::leg::{self, agent_of};
use crate::protocol::note::Note;
use crate::protocol::outputs::result_of;
use crate::protocol::payload::{Starter, output};
use crate::protocol::sealed::NOTHING;
use crate::protocol::step::MODEL_TASK;
use crate::protocol::turn::Turn;
use crate::trace::{Scope, Span, Tracer, kind_of, stand_in_parent};
use crate::{Error, Result, RunResult};

/// The span of a run that is about to start or go on.
pub(super) struct RunTrace {
    span: Span,
    steps: Steps,
}

/// That of a run that has. It is shared by the clones of a handle, and a task takes over if they all go.
pub(super) struct OpenTrace {
    trace: Mutex<Option<RunTrace>>,
    executor: Handle,
}

struct Steps {
    api: Api,
    tracer: Tracer,
    run: String,
    session: Option<String>,
    /// Those that ended before this time are another span's.
    since: Option<u64>,
}

impl RunTrace {
    pub fn begin(api: &Api, tracer: &Tracer, agent: &str, session: Option<&str>) -> Option<Self> {
        Self::new(api, tracer, Scope { parent: None, agent, session, began: SystemTime::now() }, None)
    }

    /// A further span in the trace of a run that is retried or taken over. `record` is its workflow's.
    pub fn resume(api: &Api, tracer: &Tracer, record: &Value) -> Option<Self> {
        let parent = Starter::of(&record["input"])
            .trace
            .or_else(|| Some(stand_in_parent(record["workflowId"].as_str()?)));
        let session = record["input"]["session_id"].as_str().filter(|id| !id.is_empty());
        let scope = Scope {
            parent: parent.as_deref(),
            agent: record["workflowName"].as_str()?,
            session,
            began: SystemTime::now(),
        };
        let ended = record["endTime"]
            .as_u64()
            .filter(|_| record["status"] != "RUNNING" && record["status"] != "PAUSED");
        Self::new(api, tracer, scope, Some(ended.map_or(milliseconds(scope.began), |time| time + 1)))
    }

    pub fn traceparent(&self) -> String {
        self.span.traceparent()
    }

    /// Keeps it open until the run with this id has ended, or ends it with the error.
    pub fn of_run(mut self, started: Result<&str, &Error>) -> Option<Arc<OpenTrace>> {
        match started {
            Ok(id) => id.clone_into(&mut self.steps.run),
            Err(error) => {
                fail(&mut self.span, error);
                self.span.end(SystemTime::now());
                return None;
            }
        }
        self.span.set_run(&self.steps.run);
        Some(Arc::new(OpenTrace { trace: Mutex::new(Some(self)), executor: Handle::current() }))
    }

    fn new(api: &Api, tracer: &Tracer, scope: Scope<'_>, since: Option<u64>) -> Option<Self> {
        let (span, session) = (tracer.agent(scope)?, scope.session.map(str::to_owned));
        Some(Self {
            span,
            steps: Steps { api: api.clone(), tracer: tracer.clone(), run: String::new(), session, since },
        })
    }

    async fn finish(mut self, execution: &Execution, result: &Result<RunResult>) {
        let parent = self.traceparent();
        // A second start with the same idempotency key has only found the run.
        let is_first = Starter::of(&execution.input).trace.is_none_or(|trace| trace == parent);
        if (is_first || self.steps.since.is_some())
            && let Err(error) = self.steps.report(&execution.id, &parent).await
        {
            tracing::warn!(%error, "the trace lacks some of the steps that the server has run");
        }
        describe_end(&mut self.span, result);
        self.span.end(
            execution
                .end_time
                .filter(|_| is_first || self.steps.since.is_some())
                .map_or_else(SystemTime::now, time_at),
        );
    }
}

pub(super) fn describe_end(span: &mut Span, result: &Result<RunResult>) {
    match result {
        Ok(result) => span.set_reply(&ModelReply::new(result.text()), None),
        Err(error) => fail(span, error),
    }
    if let Some(result) = result.as_ref().map_or_else(Error::progress, Some) {
        span.set_usage(result.usage());
    }
}

pub(super) fn fail(span: &mut Span, error: &Error) {
    span.fail(&error.outcome().map_or_else(|| kind_of(&error.kind()), kind_of), &error.to_string());
}

impl OpenTrace {
    /// For when the run has ended. Once it returns, all the spans have been handed over.
    pub async fn finish(&self, execution: &Execution, result: &Result<RunResult>) {
        let mut open = self.trace.lock().await;
        if let Some(trace) = open.take() {
            trace.finish(execution, result).await;
        }
    }
}

impl Drop for OpenTrace {
    fn drop(&mut self) {
        let Some(trace) = self.trace.get_mut().take() else { return };
        self.executor.spawn(async move {
            let (api, id) = (trace.steps.api.clone(), trace.steps.run.clone());
            until_ended(api.clone(), id.clone()).await;
            if let Ok(execution) = patiently(|| api.execution(&id)).await {
                trace.finish(&execution, &Box::pin(conclude(&api, &id, &execution)).await).await;
            }
        });
    }
}

impl Steps {
    async fn report(&self, execution: &str, parent: &str) -> Result<()> {
        let mut turn = Turn::default();
        for task in &self.api.all_tasks_from(execution, 0).await?.results {
            let call = turn.follow(task);
            if Note::News.sealed(task).is_some() {
                turn = Turn::default();
            }
            let ended = match &task.sub_workflow_id {
                // A task that a retry has revived keeps the time of its first end.
                Some(id) if self.since.is_some() => self.api.status(id).await?.end_time.unwrap_or(0),
                _ => task.end_time,
            };
            if ended < self.since.unwrap_or(1) {
                continue;
            }
            let began = if task.start_time == 0 { task.scheduled_time } else { task.start_time };
            let (began, ended) = (time_at(began.max(self.since.unwrap_or(0))), time_at(ended));
            let scope = Scope {
                parent: Some(parent),
                agent: agent_of(&task.workflow_type),
                session: self.session.as_deref(),
                began,
            };
            let span = match call {
                _ if task.output_data[output::TRACED] == true => None,
                Some(call) => {
                    self.tracer.tool_call(scope, &call.call).map(|span| with_result(span, &call.kind, task))
                }
                None => self.model_call(scope, task),
            };
            if let Some(id) = &task.sub_workflow_id {
                let parent = span.as_ref().map_or_else(|| parent.to_owned(), Span::traceparent);
                Box::pin(self.report_below(id, task, Scope { parent: Some(&parent), ..scope }, ended))
                    .await?;
            }
            if let Some(mut span) = span {
                span.set_run(&self.run);
                span.end(ended);
            }
        }
        Ok(())
    }

    /// The execution `id` is a leg, or the run of another agent.
    async fn report_below(
        &self,
        id: &str,
        task: &TaskRecord,
        scope: Scope<'_>,
        ended: SystemTime,
    ) -> Result<()> {
        if leg::goes_on(task, &task.workflow_type) {
            return self.report(id, scope.parent.unwrap_or_default()).await;
        }
        let agent = task.input_data["subWorkflowName"].as_str().unwrap_or_default();
        let Some(mut span) = self.tracer.agent(Scope { agent, ..scope }) else { return Ok(()) };
        span.set_run(&self.run);
        note_failure(&mut span, task);
        let reported = self.report(id, &span.traceparent()).await;
        span.end(ended);
        reported
    }

    fn model_call(&self, scope: Scope<'_>, task: &TaskRecord) -> Option<Span> {
        if let Some(answered) = answered(task) {
            let mut span = self.tracer.model_call(scope, &answered.model, &[])?;
            span.set_usage(answered.usage);
            if let Some(record) = hosted_reply(task) {
                span.set_reply(
                    &reply(&record.text, record.calls.into_iter().map(|made| made.call)),
                    record.end.map(|_| "length"),
                );
            }
            return Some(span);
        }
        if task.task_type != MODEL_TASK {
            return None;
        }
        let messages = if self.tracer.has_content { sent_by_server(&task.input_data) } else { Vec::new() };
        let mut span = self.tracer.model_call(scope, &server_model_of(task), &messages)?;
        note_failure(&mut span, task);
        if task.status == TaskStatus::Completed {
            let cut_short = match task.output_data["finishReason"].as_str() {
                Some("LENGTH" | "MAX_TOKENS") => Some("length"),
                Some("CONTENT_FILTER") => Some("content_filter"),
                _ => None,
            };
            span.set_reply(&reply(&text_of(&task.output_data["result"]), requested_calls(task)), cut_short);
            span.set_usage(server_usage(task));
        }
        Some(span)
    }
}

fn with_result(mut span: Span, kind: &str, task: &TaskRecord) -> Span {
    match result_of(kind, task) {
        Some(result) => span.set_result(&result),
        None => note_failure(&mut span, task),
    }
    span
}

fn note_failure(span: &mut Span, task: &TaskRecord) {
    if task.status != TaskStatus::Completed {
        span.fail("Failed", task.reason_for_incompletion.as_deref().unwrap_or_default());
    }
}

fn reply(text: &str, calls: impl Iterator<Item = ToolCall>) -> ModelReply {
    let mut reply = ModelReply::new(text);
    reply.tool_calls = calls.collect();
    reply
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(NOTHING, ""),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

/// The messages in the input of the server's model task.
fn sent_by_server(input: &Value) -> Vec<Message> {
    let call = |made: &Value| {
        ToolCall::new(
            text_of(&made["taskReferenceName"]),
            text_of(&made["name"]),
            made["inputParameters"].clone(),
        )
    };
    let read = |message: &Value| {
        let (text, calls) =
            (text_of(&message["message"]), message["toolCalls"].as_array().into_iter().flatten());
        match message["role"].as_str().unwrap_or_default() {
            "system" => vec![Message::system(text)],
            "user" => vec![Message::user(text)],
            "tool" => calls
                .map(|made| Message::tool(&call(made), ToolResult::Value(made["output"].clone())))
                .collect(),
            _ => vec![Message::Assistant(reply(&text, calls.map(call)))],
        }
    };
    input["messages"].as_array().into_iter().flatten().flat_map(read).collect()
}
