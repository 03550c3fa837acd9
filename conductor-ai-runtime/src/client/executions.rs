//! The routes that start, read and steer a run.

use std::collections::BTreeMap;
use std::future::ready;
use std::time::{Duration, Instant};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use reqwest::{Method, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sse_stream::{Sse, SseStream};

use super::{Api, REQUEST_TIMEOUT, TaskStatus, TaskUpdate};
use crate::{Error, ErrorKind, Result};

const TASKS_PER_PAGE: usize = 200;
const OPENED: &str = "opened";
const PROD_TIMEOUT: Duration = Duration::from_secs(2);
/// By default the server waits this long for a run's lock, and then answers a prod as if it had looked.
const WAIT_FOR_LOCK: Duration = Duration::from_millis(500);
const MAX_WAITS_FOR_LOCK: usize = 6;

const MESSAGES_ARE_OFF: &str =
    "the server takes no messages; start it with `conductor.workflow-message-queue.enabled=true`";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Start {
    pub name: String,
    pub version: u32,
    pub prompt: String,
    pub media: Vec<String>,
    pub context: Map<String, Value>,
    pub session_id: Option<String>,
    pub idempotency_key: String,
    /// The domain of the run's worker tasks.
    pub run_id: Option<String>,
    pub timeout_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum WorkflowStatus {
    Completed,
    Failed,
    Terminated,
    TimedOut,
    Paused,
    #[serde(other)]
    Running,
}

impl WorkflowStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}

/// A run, as the server reports it with or without its tasks.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Execution {
    pub status: WorkflowStatus,
    #[serde(default, rename = "executionId")]
    pub id: String,
    #[serde(default)]
    pub agent_name: String,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub input: Value,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub output: Value,
    pub reason_for_incompletion: Option<String>,
    pub end_time: Option<u64>,
    #[serde(default)]
    pub tasks: Vec<TaskRecord>,
}

impl Execution {
    /// Whether no later task repeats the step of the one at `index`.
    pub fn is_latest_attempt(&self, index: usize) -> bool {
        let step = &self.tasks[index].reference_task_name;
        self.tasks[index + 1..].iter().all(|later| later.reference_task_name != *step)
    }
}

/// An execution with its definition and all of its tasks.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    #[serde(rename = "workflowId")]
    pub id: String,
    #[serde(rename = "workflowDefinition", default)]
    pub definition: Value,
    pub status: WorkflowStatus,
    #[serde(default)]
    pub create_time: u64,
    #[serde(default)]
    pub end_time: u64,
    #[serde(default)]
    pub last_retried_time: u64,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub input: Value,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub output: Value,
    pub reason_for_incompletion: Option<String>,
    #[serde(default)]
    pub task_to_domain: BTreeMap<String, String>,
    #[serde(default)]
    pub tasks: Vec<TaskRecord>,
    pub(super) external_input_payload_storage_path: Option<String>,
}

impl Record {
    pub fn name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or_default()
    }

    pub fn version(&self) -> u32 {
        u32::deserialize(&self.definition["version"]).unwrap_or(0)
    }

    pub fn session(&self) -> Option<&str> {
        self.input["session_id"].as_str().filter(|id| !id.is_empty())
    }
}

/// A task of a run. The list in an [`Execution`] has no ids, inputs, reasons or times.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskRecord {
    #[serde(default)]
    pub task_id: String,
    #[serde(default)]
    pub workflow_type: String,
    pub task_type: String,
    pub reference_task_name: String,
    pub status: TaskStatus,
    pub sub_workflow_id: Option<String>,
    pub reason_for_incompletion: Option<String>,
    /// Rises with each task of a run.
    #[serde(default)]
    pub seq: u64,
    /// In milliseconds, or 0.
    #[serde(default)]
    pub scheduled_time: u64,
    #[serde(default)]
    pub start_time: u64,
    #[serde(default)]
    pub end_time: u64,
    #[serde(default)]
    pub update_time: u64,
    #[serde(default)]
    pub callback_after_seconds: u64,
    /// Its pass of a loop, from 1.
    #[serde(default)]
    pub iteration: usize,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub input_data: Value,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub output_data: Value,
    pub external_input_payload_storage_path: Option<String>,
    pub external_output_payload_storage_path: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Correlated {
    #[serde(rename = "workflowId")]
    pub id: String,
    pub status: WorkflowStatus,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub input: Value,
}

/// How many of an execution's tasks have each status. That changes with every step.
pub(crate) type Counts = BTreeMap<String, usize>;

#[derive(Deserialize)]
pub(crate) struct Page {
    pub results: Vec<TaskRecord>,
    #[serde(default)]
    pub summary: Counts,
}

/// An event of the server's stream.
#[derive(Default, PartialEq)]
pub(crate) struct ServerEvent {
    pub kind: String,
    data: String,
}

impl ServerEvent {
    pub fn content(&self) -> Option<String> {
        serde_json::from_str::<Value>(&self.data).ok()?["content"].as_str().map(str::to_owned)
    }
}

impl Api {
    /// Safe to repeat, since the start has an idempotency key. The server leaves the first decision to its sweeper.
    pub async fn start(&self, start: &Start) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Started {
            execution_id: String,
        }
        Ok(self.post(&["agent", "start"], start).json::<Started>().await?.execution_id)
    }

    /// Starts a workflow that the request defines. Sent once, since that route ignores an idempotency key.
    pub async fn start_defined(&self, request: &Value) -> Result<String> {
        self.text_of(self.post(&["workflow"], request).send().await?).await
    }

    /// Has an ended execution begin afresh, with its id and its input.
    pub async fn rerun(&self, id: &str) -> Result<()> {
        self.post(&["workflow", id, "rerun"], &Map::new()).done_once().await
    }

    /// The executions of this `name` that have any of these correlation ids, without their tasks.
    pub async fn correlated(&self, name: &str, ids: &[String]) -> Result<Vec<Correlated>> {
        let request = self.post(&["workflow", name, "correlated"], &ids).query("includeClosed", "true");
        Ok(request.json::<BTreeMap<String, Vec<Correlated>>>().await?.into_values().flatten().collect())
    }

    /// Opens an ended execution at one `task`, and with it each earlier one that has not succeeded.
    pub async fn rerun_from(&self, id: &str, task: &str) -> Result<()> {
        self.post(&["workflow", id, "rerun"], &json!({"reRunFromTaskId": task})).done_once().await
    }

    /// The ids of an agent's executions that have not ended. A server on SQL gives those of all its versions.
    pub async fn open_executions(&self, name: &str, version: u32) -> Result<Vec<String>> {
        self.get(&["workflow", "running", name]).query("version", &version.to_string()).json_once().await
    }

    pub async fn record(&self, id: &str) -> Result<Record> {
        self.with_input(self.get(&["workflow", id]).json().await?).await
    }

    /// The same without its tasks, or `None` if the server does not have it.
    pub async fn brief_record(&self, id: &str) -> Result<Option<Record>> {
        match self.get(&["workflow", id]).query("includeTasks", "false").json_if_found().await? {
            Some(record) => self.with_input(record).await.map(Some),
            None => Ok(None),
        }
    }

    /// Completes the open task with this reference, and says whether there was one.
    pub async fn complete(&self, id: &str, reference: &str, output: &Map<String, Value>) -> Result<bool> {
        let reply = self.post(&["tasks", id, reference, "COMPLETED"], output).send().await?;
        Ok(!self.text_of(reply).await?.is_empty())
    }

    /// For one that an operator has paused.
    pub async fn resume(&self, id: &str) -> Result<()> {
        self.request(Method::PUT, &["agent", id, "resume"]).done().await
    }

    /// Runs an ended execution's failed and cancelled tasks again, and revives the executions above it.
    pub async fn retry(&self, id: &str) -> Result<()> {
        self.request(Method::POST, &["workflow", id, "retry"]).done_once().await
    }

    /// Ends a run and all below it at once.
    pub async fn cancel(&self, id: &str, reason: &str) -> Result<()> {
        let request = self.request(Method::DELETE, &["agent", id, "cancel"]);
        request.query("reason", &reason.replace('\0', "\u{2400}")).done().await
    }

    /// Deletes one execution with its tasks, and none below it. Sent once, since it can stall a server on SQLite.
    pub async fn remove(&self, id: &str) -> Result<()> {
        self.request(Method::DELETE, &["workflow", id, "remove"])
            .query("archiveWorkflow", "false")
            .done_once()
            .await
    }

    /// Asks the server to look at a run now. That is harmless at any time, and so is its failure.
    pub async fn prod(&self, id: &str) {
        let request = self.request(Method::PUT, &["workflow", "decide", id]);
        drop(request.timeout(Some(PROD_TIMEOUT)).done_once().await);
    }

    /// Lets a decision that the server is making about a run end, since a prod waits for the same lock.
    pub async fn let_decision_end(&self, id: &str) {
        for _ in 0..MAX_WAITS_FOR_LOCK {
            let began = Instant::now();
            self.prod(id).await;
            if began.elapsed() < WAIT_FOR_LOCK {
                break;
            }
        }
    }

    /// Takes one of the server's own tasks out of its queue, where its sweeper then puts it afresh.
    ///
    /// No route does that, but the server does it for an update in the name of a workflow that has ended.
    pub async fn requeue(&self, task: &str) -> Result<()> {
        let ended = self.start_steps("conductor_ai_requeue", &[], &json!({}), REQUEST_TIMEOUT).await?;
        if self.standing(&ended).await?.status.has_ended() {
            let update =
                TaskUpdate { workflow_instance_id: ended, task_id: task.to_owned(), ..TaskUpdate::default() };
            self.update_task(&update).await?;
        }
        Ok(())
    }

    /// Only the status and the output, for which the server reads no task.
    pub async fn standing(&self, id: &str) -> Result<Execution> {
        self.get(&["workflow", id, "status"]).query("includeOutput", "true").json().await
    }

    /// Without the tasks, and with the reason if it has ended badly.
    pub async fn status(&self, id: &str) -> Result<Execution> {
        self.get(&["agent", id, "status"]).json().await
    }

    /// With its tasks. An output that the server has moved is empty here; [`execution`](Self::execution) has it.
    pub async fn outline(&self, id: &str) -> Result<Execution> {
        self.get(&["agent", "execution", id]).json().await
    }

    pub async fn task(&self, id: &str) -> Result<TaskRecord> {
        self.get(&["tasks", id]).json().await
    }

    pub async fn tasks_with_status(&self, id: &str, status: &str) -> Result<Vec<TaskRecord>> {
        let request =
            self.get(&["agent", "executions", id, "tasks"]).query("status", status).query("count", "10000");
        Ok(request.json::<Page>().await?.results)
    }

    /// Those that are scheduled or in progress.
    pub async fn open_tasks(&self, id: &str) -> Result<Vec<TaskRecord>> {
        let request =
            self.get(&["workflow", id, "tasks"]).query("status", "SCHEDULED").query("status", "IN_PROGRESS");
        Ok(request.query("count", "10000").json::<Page>().await?.results)
    }

    /// Up to `count` tasks, in their order from the index `start`.
    pub async fn tasks_from(&self, id: &str, start: usize, count: usize) -> Result<Page> {
        let request = self.get(&["agent", "executions", id, "tasks"]);
        request.query("start", &start.to_string()).query("count", &count.to_string()).json().await
    }

    /// All from the index `start`, with the counts at the first page, so that a change between two pages shows.
    pub async fn all_tasks_from(&self, id: &str, start: usize) -> Result<Page> {
        let mut all = self.tasks_from(id, start, TASKS_PER_PAGE).await?;
        let mut count = all.results.len();
        while count == TASKS_PER_PAGE {
            let page = self.tasks_from(id, start + all.results.len(), TASKS_PER_PAGE).await?;
            count = page.results.len();
            all.results.extend(page.results);
        }
        Ok(all)
    }

    /// The run's variables and its workflow's definition.
    pub async fn workflow_record(&self, id: &str) -> Result<Value> {
        self.get(&["workflow", id]).query("includeTasks", "false").json().await
    }

    /// Sent once: a second message would be another message. The server takes only an object,
    /// and gives it an id.
    pub async fn send_message(&self, id: &str, message: Value) -> Result<String> {
        let message = if message.is_object() { message } else { json!({"message": message}) };
        match self.post(&["workflow", id, "messages"], &message).send().await {
            Err(error) if error.kind() == ErrorKind::NotFound && !self.has_message_queue().await? => {
                Err(Error::new(ErrorKind::Server, MESSAGES_ARE_OFF))
            }
            sent => self.text_of(sent?).await,
        }
    }

    /// Adds an event to a run's stream. The server keeps the latest 200, in one node's memory.
    pub async fn push_event(&self, id: &str, kind: &str, content: &str) -> Result<()> {
        let request = self.post(&["agent", "events", id], &json!({"type": kind, "content": content}));
        request.timeout(Some(PROD_TIMEOUT)).done_once().await
    }

    /// Each event that the server sends, until the connection ends. The first is `OPENED`, which a
    /// busy server may take long to give.
    pub fn events(&self, id: &str) -> BoxStream<'static, ServerEvent> {
        let (api, id) = (self.clone(), id.to_owned());
        let opening = async move {
            let request = api.get(&["agent", "stream", &id]).timeout(None);
            tokio::time::timeout(REQUEST_TIMEOUT, request.send()).await.ok()?.ok()
        };
        stream::once(opening).filter_map(ready).flat_map(events).boxed()
    }
}

fn events(response: Response) -> impl Stream<Item = ServerEvent> {
    let chunks = stream::try_unfold(response, |mut response| async move {
        Ok::<_, reqwest::Error>(response.chunk().await?.map(|chunk| (chunk, response)))
    });
    let frames = SseStream::from_bytes_stream(chunks).take_while(|frame| ready(frame.is_ok()));
    let event = |frame: Sse| Some(ServerEvent { kind: frame.event?, data: frame.data.unwrap_or_default() });
    let events = frames.filter_map(move |frame| ready(frame.ok().and_then(event)));
    stream::iter([ServerEvent { kind: OPENED.to_owned(), ..ServerEvent::default() }]).chain(events)
}
