//! Has the server, or another program's worker, do a task. It goes on while drivers come and go, and the next one finds it.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::ToolError;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::refused;
use crate::client::{Api, Correlated, Execution, TaskStatus, WorkflowStatus, patiently};
use crate::engine::conductor::Conductor;
use crate::engine::conductor::book::Book;
use crate::engine::conductor::errand::{Errand, STEP, cancel, correlation, end_one};
use crate::engine::conductor::hints::Hints;
use crate::journal::{Id, now};
use crate::json_length;
use crate::machine::text_of;
use crate::protocol::limits::{MAX_PAYLOAD_BYTES, MAX_RESULT_DEPTH};
use crate::{Error, Result};

/// A server that has restarted can take minutes to notice that a task has timed out.
const BETWEEN_PRODS: Duration = Duration::from_secs(5);
/// The server takes one of its own tasks up within this, unless it was killed while it did.
const REQUEUE_AFTER_MILLISECONDS: u64 = 20_000;
const VIDEO: &str = "GENERATE_VIDEO";

pub(super) struct Remote {
    pub engine: Arc<Conductor>,
    pub book: Arc<Book>,
    pub step: Id,
    /// How many have failed before, also before any retry of the run.
    pub attempt: usize,
    pub is_inherited: bool,
    pub session: Option<String>,
    pub state: Map<String, Value>,
}

/// How a task has ended.
pub(super) struct Ended {
    pub is_completed: bool,
    pub reason: String,
    pub output: Value,
}

impl Ended {
    /// From the `standing` of its execution.
    async fn read(api: &Api, id: &str, standing: &Execution) -> Result<Self> {
        let failed = |reason: String| Ok(Self { is_completed: false, reason, output: Value::Null });
        let mut said = match &standing.output {
            _ if standing.status != WorkflowStatus::Completed => {
                let reason = api.status(id).await?.reason_for_incompletion.unwrap_or_default();
                return match api.refusal_behind(&reason).await {
                    Some(refusal) => Err(Error::invalid(refusal)),
                    None => failed(reason),
                };
            }
            // The server has moved it.
            Value::Object(entries) if entries.is_empty() => api.execution(id).await?.output,
            Value::Object(_) => standing.output.clone(),
            _ => return failed(format!("The result is nested more than {MAX_RESULT_DEPTH} levels deep.")),
        };
        let (is_completed, reason) =
            (said["status"] == "COMPLETED", said["reason"].as_str().unwrap_or_default().to_owned());
        Ok(Self { is_completed, reason, output: said.get_mut("output").map(Value::take).unwrap_or_default() })
    }

    /// Its output, or an error for the model.
    pub fn completed(self) -> Result<Value, ToolError> {
        if self.is_completed {
            return Ok(self.output);
        }
        let told = [&self.output["error"], &self.output["response"]];
        let told = told
            .into_iter()
            .enumerate()
            .find(|(index, told)| told.is_string() || (*index == 0 && !told.is_null()));
        let reason =
            told.map(|(_, told)| text_of(told)).or(Some(self.reason).filter(|reason| !reason.is_empty()));
        Err(ToolError::terminal(reason.unwrap_or_else(|| "The tool failed, and gave no reason.".to_owned())))
    }
}

impl Remote {
    pub fn domain(&self) -> Option<&str> {
        self.book.row.domain()
    }

    /// The same for each attempt.
    pub fn key(&self) -> String {
        correlation(&self.book.unique, self.step)
    }

    /// `part` tells it from the step's other tasks.
    pub async fn run(&self, part: &str, errand: &Errand) -> Result<Ended, ToolError> {
        self.run_with(json!({"part": part}), errand).await
    }

    /// The same, where the execution's input has the entries of `about`.
    pub async fn run_with(&self, mut about: Value, errand: &Errand) -> Result<Ended, ToolError> {
        let bytes = json_length(&errand.inputs);
        if bytes > MAX_PAYLOAD_BYTES {
            return Err(ToolError::terminal(format!(
                "The input is too long: it has {bytes} bytes, and a task can have {MAX_PAYLOAD_BYTES}."
            )));
        }
        (about["run"], about["attempt"]) = (json!(self.book.row.id), json!(self.attempt));
        let running = async {
            // A start whose reply was lost may have been made.
            let mut may_exist = self.is_inherited;
            let id =
                patiently(|| self.start(errand, &about, std::mem::replace(&mut may_exist, true))).await?;
            self.await_end(&id, errand.fields["type"] == VIDEO).await
        };
        running.await.map_err(|error| refused(&error))
    }

    /// Those that a driver has left which has died.
    pub async fn end_inherited_tickets(&self) -> Result<()> {
        if self.is_inherited {
            for ticket in
                patiently(|| self.executions()).await?.iter().filter(|found| found.input["part"].is_null())
            {
                patiently(|| end_one(&self.engine.api, ticket)).await?;
            }
        }
        Ok(())
    }

    async fn executions(&self) -> Result<Vec<Correlated>> {
        self.engine.api.correlated(STEP, &[self.key()]).await
    }

    async fn start(&self, errand: &Errand, about: &Value, may_exist: bool) -> Result<String> {
        let earlier = if may_exist { self.executions().await? } else { Vec::new() };
        let is_same = |found: &Correlated| {
            found.status != WorkflowStatus::Terminated
                && ["part", "attempt"].iter().all(|key| found.input[key] == about[key])
        };
        match earlier.into_iter().find(is_same) {
            Some(found) => Ok(found.id),
            None => errand.start(&self.engine.api, &self.key(), about.clone()).await,
        }
    }

    async fn await_end(&self, id: &str, is_video: bool) -> Result<Ended> {
        let api = &self.engine.api;
        let (mut hints, mut prod_at) = (Hints::new(api, id), Instant::now() + BETWEEN_PRODS);
        loop {
            if hints.next().await.is_some_and(|event| !["done", "error"].contains(&&*event.kind)) {
                continue;
            }
            let execution = patiently(|| api.standing(id)).await?;
            if execution.status.has_ended() {
                return patiently(|| Ended::read(api, id, &execution)).await;
            }
            let is_quiet = prod_at <= Instant::now();
            for task in
                if is_quiet || is_video { patiently(|| api.open_tasks(id)).await? } else { Vec::new() }
            {
                // The server would download the clip again for ever.
                if is_video && task.output_data["finishReason"] == "COMPLETED" {
                    drop(cancel(api, id).await);
                    return Ok(Ended { is_completed: true, reason: String::new(), output: task.output_data });
                }
                let is_lost = task.task_type == "SUB_WORKFLOW" && task.status == TaskStatus::Scheduled;
                if is_lost && task.scheduled_time + REQUEUE_AFTER_MILLISECONDS < now() {
                    drop(api.requeue(&task.task_id).await);
                }
            }
            if is_quiet {
                api.prod(id).await;
                prod_at = Instant::now() + BETWEEN_PRODS;
            }
        }
    }
}
