//! Payloads that the server has moved out of its database, which its routes then show as empty.

use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Api, Execution, Record, Request, Task, TaskRecord, TaskStatus, WorkflowStatus};
use crate::{Error, ErrorKind, Result};

/// No reader needs the outputs of these, of which most only repeat those of other tasks.
const UNREAD: [&str; 9] = [
    "FORK",
    "JOIN",
    "DO_WHILE",
    "SWITCH",
    "SUB_WORKFLOW",
    "TERMINATE",
    "SET_VARIABLE",
    "HTTP",
    "CALL_MCP_TOOL",
];

#[derive(Deserialize)]
struct Location {
    uri: Option<String>,
}

/// An execution's first task has its first record.
fn is_read(task: &TaskRecord, index: usize) -> bool {
    index == 0 || !UNREAD.contains(&task.task_type.as_str())
}

fn is_empty(payload: &Value) -> bool {
    payload.as_object().is_some_and(Map::is_empty)
}

impl Api {
    /// With its tasks, and each output that a reader needs.
    pub async fn execution(&self, id: &str) -> Result<Execution> {
        let mut execution = self.outline(id).await?;
        for (index, task) in execution.tasks.iter_mut().enumerate() {
            // Only a task's full record tells a moved output from an empty one.
            if task.status == TaskStatus::Completed && is_empty(&task.output_data) && is_read(task, index) {
                for full in self.tasks_from(id, index, 1).await?.results {
                    task.output_data = self.moved_output(&full, index).await?.unwrap_or(full.output_data);
                }
            }
        }
        if execution.status == WorkflowStatus::Completed
            && is_empty(&execution.output)
            && let Some(path) = self.workflow_record(id).await?["externalOutputPayloadStoragePath"].as_str()
        {
            execution.output =
                self.moved(path, "WORKFLOW_OUTPUT", &format!("the output of run {id}")).await?.into();
        }
        Ok(execution)
    }

    /// The output of the task at `index`, from its full record. `None` unless that has been moved, and is needed.
    pub async fn moved_output(&self, task: &TaskRecord, index: usize) -> Result<Option<Value>> {
        let path = task.external_output_payload_storage_path.as_ref().filter(|_| is_read(task, index));
        let Some(path) = path else { return Ok(None) };
        let what = format!("the output of the step `{}`", task.reference_task_name);
        Ok(Some(self.moved(path, "TASK_OUTPUT", &what).await?.into()))
    }

    /// The same for the input of a task that waits for a person.
    pub async fn moved_question(&self, task: &TaskRecord) -> Result<Option<Value>> {
        let is_waiting = task.task_type == "HUMAN" && task.status.is_open();
        if is_waiting { self.moved_input(task).await } else { Ok(None) }
    }

    /// The input of any task, if that has been moved.
    pub async fn moved_input(&self, task: &TaskRecord) -> Result<Option<Value>> {
        let Some(path) = &task.external_input_payload_storage_path else { return Ok(None) };
        let what = format!("the input of the step `{}`", task.reference_task_name);
        Ok(Some(self.moved(path, "TASK_INPUT", &what).await?.into()))
    }

    pub(super) async fn with_input(&self, mut record: Record) -> Result<Record> {
        if let Some(path) = &record.external_input_payload_storage_path {
            record.input = Box::pin(self.moved(path, "WORKFLOW_INPUT", "an execution's input")).await?.into();
        }
        Ok(record)
    }

    /// That of a task which has been handed to us.
    pub async fn input_of(&self, task: &Task) -> Result<Map<String, Value>> {
        match &task.external_input_payload_storage_path {
            Some(path) => Box::pin(self.moved(path, "TASK_INPUT", "the task's input")).await,
            None => Ok(task.input_data.clone()),
        }
    }

    async fn moved(&self, path: &str, kind: &str, what: &str) -> Result<Map<String, Value>> {
        let unreadable = |cause: &str| {
            let message = format!(
                "{what} is so large that the server has moved it to its payload storage, {cause}; give the server a storage \
                 that clients can read, or raise its `conductor.app.task*PayloadSizeThreshold` for later runs"
            );
            Error::new(ErrorKind::Server, message)
        };
        let request = self.get(&["tasks", "externalstoragelocation"]).query("path", path);
        let location: Location = request.query("operation", "READ").query("payloadType", kind).json().await?;
        let url = location.uri.filter(|uri| !uri.is_empty()).and_then(|uri| self.0.base.join(&uri).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| unreadable("for which it offers no URL"))?;
        if url.origin() == self.0.base.origin() {
            return Request { url, ..self.request(Method::GET, &[]) }.json().await;
        }
        // The URL may be signed, so the error does not repeat it.
        Self::download(self.http()?, url)
            .await
            .map_err(|error| unreadable(&format!("which cannot be read ({})", error.without_url())))
    }

    /// Another host is not sent the server's token.
    async fn download(http: &reqwest::Client, url: Url) -> reqwest::Result<Map<String, Value>> {
        let response = http.get(url).timeout(super::REQUEST_TIMEOUT).send().await?;
        response.error_for_status()?.json().await
    }
}
