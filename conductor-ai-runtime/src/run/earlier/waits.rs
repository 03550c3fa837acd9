//! The tasks at which a run waits, and how they are answered.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

use crate::client::{Api, TaskRecord, TaskStatus, TaskUpdate};
use crate::journal::Answer;
use crate::protocol::sealed::{from_inert, unseal};
use crate::run::decision::Ballot;
use crate::run::earlier::protocol::leg::agent_of;
use crate::run::earlier::protocol::payload::ANSWER_ID;
use crate::run::earlier::protocol::waits::{Awaited, CallDecision, answer_with};
use crate::run::wait::Recipient;
use crate::{Error, ErrorKind, Result, Wait, WaitKind, random_id};

/// An answer that comes just as the wait opens can be overwritten within this time.
pub(super) const SETTLING_TIME: Duration = Duration::from_millis(150);
const MAX_SENDS: usize = 20;
const MAX_LOOKS: usize = 200;

/// The execution in which an agent waits.
struct Waiting {
    api: Api,
    execution_id: String,
}

/// `None` unless `task` is of a kind that waits. `run` is the id of its execution, unless that is a leg.
pub(super) fn wait_of(api: &Api, run: &str, execution_id: &str, task: &TaskRecord) -> Option<Wait> {
    let mut ballot = Ballot::default();
    let kind = kind_of(task, &mut ballot)?;
    Some(Wait {
        recipient: Some(Arc::new(Waiting { api: api.clone(), execution_id: execution_id.to_owned() })),
        run: run.to_owned(),
        id: task.task_id.clone(),
        agent: agent_of(&task.workflow_type).to_owned(),
        kind,
        ballot,
    })
}

impl Recipient for Waiting {
    fn take<'a>(&'a self, wait: &'a Wait, answer: Answer) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let output = match (wait.kind(), answer) {
                (WaitKind::Message { .. }, Answer::Responded(message)) => {
                    return self.deliver(wait.id(), message).await;
                }
                (WaitKind::Review { .. }, Answer::Responded(text)) => {
                    json!({"approved": false, "edited_output": text})
                }
                (WaitKind::Selection { .. }, Answer::Responded(name)) => json!({"selected": name}),
                (WaitKind::Other { .. }, Answer::Responded(object @ Value::Object(_))) => object,
                (_, Answer::Responded(response)) => json!({"response": response}),
                (_, Answer::Approved(reason)) => json!({"approved": true, "reason": reason}),
                (_, Answer::Rejected(reason)) => json!({"approved": false, "reason": reason}),
                (_, Answer::Decided { denials, arguments }) => {
                    let mut output = answer_with(&self.api, &CallDecision::all(&denials, &arguments)).await;
                    output.insert("approved".to_owned(), true.into());
                    output.into()
                }
                (_, Answer::Delivered | Answer::Expired) => return Ok(false),
            };
            self.complete(wait.id(), output.as_object().cloned().unwrap_or_default()).await
        })
    }
}

impl Waiting {
    /// Returns once the tool has taken a message, so that this wait is not found a second time.
    async fn deliver(&self, task: &str, message: Value) -> Result<bool> {
        if !self.api.task(task).await?.status.is_open() {
            return Ok(false);
        }
        self.api.send_message(&self.execution_id, message).await?;
        for _ in 0..MAX_LOOKS {
            tokio::time::sleep(SETTLING_TIME).await;
            if !self.api.task(task).await.is_ok_and(|task| task.status.is_open()) {
                break;
            }
        }
        Ok(true)
    }

    /// The server's `respond` answers whichever wait is open by then, so the task is completed by its id.
    async fn complete(&self, task: &str, mut output_data: Map<String, Value>) -> Result<bool> {
        let answer_id = random_id();
        output_data.insert(ANSWER_ID.to_owned(), answer_id.clone().into());
        let update = TaskUpdate {
            workflow_instance_id: self.execution_id.clone(),
            task_id: task.to_owned(),
            status: TaskStatus::Completed,
            output_data,
            ..TaskUpdate::default()
        };
        let mut failure = Error::new(ErrorKind::Server, "the server did not keep the answer; send it again");
        for _ in 0..MAX_SENDS {
            let task = self.api.task(task).await?;
            if !task.status.is_open() {
                return Ok(task.output_data[ANSWER_ID] == *answer_id);
            }
            match self.api.update_task(&update).await {
                Err(error) if error.is_retryable() => failure = error,
                sent => sent?,
            }
            tokio::time::sleep(SETTLING_TIME).await;
        }
        Err(failure)
    }
}

/// That of an approval also fills the `ballot` in.
fn kind_of(task: &TaskRecord, ballot: &mut Ballot) -> Option<WaitKind> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    if task.task_type == "PULL_WORKFLOW_MESSAGES" && task.input_data["blocking"] != false {
        return Some(WaitKind::Message { tool: text(&task.input_data["_agent_tool_name"]) });
    }
    if task.task_type != "HUMAN" {
        return None;
    }
    Some(match task.input_data["wait"].as_str().and_then(|sealed| unseal(sealed).ok()) {
        Some(Awaited::Approval { calls, reasons, room }) => {
            let pending;
            (*ballot, pending) = Ballot::of(&calls, room);
            WaitKind::Approval {
                calls: calls.into_iter().map(|shown| shown.call).collect(),
                concerns: reasons,
                pending,
            }
        }
        Some(Awaited::Review { guardrail, reason, content }) => {
            WaitKind::Review { guardrail, reason, content }
        }
        Some(Awaited::Question { call }) => {
            WaitKind::Question { question: text(&call.arguments["question"]), call }
        }
        Some(Awaited::Selection { agents, transcript }) => {
            let transcript =
                transcript.unwrap_or_else(|| from_inert(&text(&task.input_data["conversation"])));
            WaitKind::Selection { agents, transcript }
        }
        None => WaitKind::Other { input: task.input_data.clone() },
    })
}
