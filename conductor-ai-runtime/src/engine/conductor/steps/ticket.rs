//! The task of a tool, a hook or any other code of the user's. The run's driver starts it in a domain that only its own
//! process polls, so the code of no other program can get it. That poll brings its secrets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::client::{Api, Task, TaskStatus, TaskUpdate, patiently};
use crate::engine::conductor::bell::OWN_DOMAIN;
use crate::engine::conductor::errand::{Errand, cancel};
use crate::{Error, ErrorKind, Result, lock, random_id};

/// The input that tells the tasks of one queue apart.
const TOKEN: &str = "_agent_ticket";
const MAX_POLLED: usize = 32;
/// A task that none of these polls brings has gone to one whose reply was lost.
const PAUSES: [u64; 8] = [0, 2, 10, 50, 100, 250, 500, 1000];

/// By the token of each ticket that is awaited: its task, once any poll has brought it.
static AWAITED: LazyLock<Mutex<HashMap<String, Option<Task>>>> = LazyLock::new(Mutex::default);

/// Dropping one that has not been closed cancels it.
pub(super) struct Ticket {
    api: Api,
    execution: Option<String>,
    pub task_id: String,
}

struct Awaiting(String);

impl Drop for Awaiting {
    fn drop(&mut self) {
        lock(&AWAITED).remove(&self.0);
    }
}

impl Ticket {
    /// Also gives those of the `declared` secrets that the server has.
    pub async fn open(
        api: &Api,
        correlation: &str,
        name: &str,
        mut inputs: Value,
        declared: &BTreeSet<String>,
    ) -> Result<(Self, BTreeMap<String, String>)> {
        let awaiting = Awaiting(random_id());
        lock(&AWAITED).insert(awaiting.0.clone(), None);
        inputs[TOKEN] = json!(awaiting.0);
        let mut errand = Errand::for_worker(name, Some(&OWN_DOMAIN), &inputs);
        errand.fields["taskDefinition"]["runtimeMetadata"] = json!(declared);
        let execution = errand.start(api, correlation, json!({})).await?;
        let mut ticket = Self { api: api.clone(), execution: Some(execution), task_id: String::new() };
        let task = receive(api, name, &awaiting).await?;
        ticket.task_id = task.id;
        Ok((ticket, task.runtime_metadata))
    }

    /// A server that does not take it at once is told later, so that the run is not held up.
    pub async fn close(mut self, outcome: Result<Map<String, Value>, String>) {
        let (workflow_instance_id, task_id) =
            (self.execution.take().unwrap_or_default(), std::mem::take(&mut self.task_id));
        let status =
            if outcome.is_ok() { TaskStatus::Completed } else { TaskStatus::FailedWithTerminalError };
        let (reason_for_incompletion, output_data) =
            (outcome.as_ref().err().cloned(), outcome.unwrap_or_default());
        let update = TaskUpdate {
            workflow_instance_id,
            task_id,
            status,
            output_data,
            reason_for_incompletion,
            ..TaskUpdate::default()
        };
        if self.api.update_task(&update).await.is_err() {
            let (api, update) =
                (self.api.clone(), Arc::new(TaskUpdate { output_data: Map::new(), ..update }));
            tokio::spawn(async move { patiently(|| api.update_task(&update)).await });
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some((execution, executor)) =
            self.execution.take().zip(tokio::runtime::Handle::try_current().ok())
        {
            let api = self.api.clone();
            executor.spawn(async move { cancel(&api, &execution).await });
        }
    }
}

async fn receive(api: &Api, name: &str, awaiting: &Awaiting) -> Result<Task> {
    let brought = || lock(&AWAITED).get_mut(&awaiting.0).and_then(Option::take);
    for pause in PAUSES {
        if pause > 0 {
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        if let Some(task) = brought() {
            return Ok(task);
        }
        for task in api.poll(name, Some(&OWN_DOMAIN), &OWN_DOMAIN, MAX_POLLED, Duration::ZERO).await? {
            let token = task.input_data.get(TOKEN).and_then(Value::as_str).unwrap_or_default().to_owned();
            lock(&AWAITED).entry(token).and_modify(|awaited| *awaited = Some(task));
        }
        if let Some(task) = brought() {
            return Ok(task);
        }
    }
    Err(Error::new(ErrorKind::Unreachable, format!("the server has not handed out the task `{name}`")))
}
