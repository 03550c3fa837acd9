//! The routes that a worker uses.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Api;
use crate::Result;

/// Short, so that a request that is accepted and never answered holds nothing up for long.
const WORKER_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this, a URL that names each queue could be refused.
const MAX_QUEUE_NAME_BYTES: usize = 3000;

/// A task that has been handed to us. It has no `Debug`, since it holds secrets.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Task {
    #[serde(rename = "taskId")]
    pub id: String,
    pub workflow_instance_id: String,
    #[serde(default)]
    pub workflow_type: String,
    #[serde(default)]
    pub reference_task_name: String,
    #[serde(default, deserialize_with = "super::if_readable")]
    pub input_data: Map<String, Value>,
    pub external_input_payload_storage_path: Option<String>,
    #[serde(default)]
    pub output_data: Map<String, Value>,
    #[serde(default)]
    pub runtime_metadata: BTreeMap<String, String>,
    #[serde(default)]
    pub response_timeout_seconds: u64,
    #[serde(default)]
    pub queue_wait_time: i64,
    /// How many tasks it stands in place of, whose workers went silent.
    #[serde(default)]
    pub retry_count: u32,
    /// Its pass of a loop, from 1.
    #[serde(default)]
    pub iteration: usize,
    #[serde(default)]
    #[serde(rename = "workflowTask")]
    pub step: Described,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Described {
    pub description: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum TaskStatus {
    Scheduled,
    #[default]
    InProgress,
    Completed,
    /// It has failed, and is optional.
    CompletedWithErrors,
    FailedWithTerminalError,
    Canceled,
    /// Failed, timed out or skipped.
    #[serde(other)]
    Ended,
}

impl TaskStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Scheduled | Self::InProgress)
    }

    /// Whether it has ended, and the server will make no other attempt by itself.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::CompletedWithErrors | Self::FailedWithTerminalError)
    }
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskUpdate {
    pub workflow_instance_id: String,
    pub task_id: String,
    pub status: TaskStatus,
    pub output_data: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_for_incompletion: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_id: Option<String>,
    pub callback_after_seconds: u64,
    pub extend_lease: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PollData {
    domain: Option<String>,
}

impl Api {
    pub async fn poll(
        &self,
        task: &str,
        domain: Option<&str>,
        worker: &str,
        count: usize,
        wait: Duration,
    ) -> Result<Vec<Task>> {
        let request = self.get(&["tasks", "poll", "batch", task]).query("workerid", worker);
        let request = domain.iter().fold(request, |request, domain| request.query("domain", domain));
        let request =
            request.query("count", &count.to_string()).query("timeout", &wait.as_millis().to_string());
        Ok(request.timeout(Some(WORKER_TIMEOUT + wait)).json_once::<Option<_>>().await?.unwrap_or_default())
    }

    /// Safe to repeat: the server ignores an update of a task that has ended.
    pub async fn update_task(&self, update: &TaskUpdate) -> Result<()> {
        self.post(&["tasks"], update).timeout(Some(WORKER_TIMEOUT)).done_once().await
    }

    /// It has the longer timeout, since a result may be waiting for it on a slow server.
    pub async fn renew_lease(&self, unchanged: &TaskUpdate) -> Result<()> {
        self.post(&["tasks"], &TaskUpdate { extend_lease: true, ..unchanged.clone() }).done_once().await
    }

    /// Whether the server has made another task in place of this one.
    pub async fn has_retry(&self, run: &str, task: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Run {
            tasks: Vec<Link>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Link {
            retried_task_id: Option<String>,
        }
        let run: Run = self.get(&["workflow", run]).json_once().await?;
        Ok(run.tasks.iter().any(|link| link.retried_task_id.as_deref() == Some(task)))
    }

    /// How many tasks wait in each of these queues, and perhaps in others.
    pub async fn queue_sizes(&self, queues: &[&str]) -> Result<HashMap<String, u64>> {
        let request = if queues.iter().map(|name| name.len() + "&taskType=".len()).sum::<usize>()
            > MAX_QUEUE_NAME_BYTES
        {
            self.get(&["tasks", "queue", "all"])
        } else {
            queues
                .iter()
                .fold(self.get(&["tasks", "queue", "sizes"]), |request, name| request.query("taskType", name))
        };
        request.timeout(Some(WORKER_TIMEOUT)).json_once().await
    }

    /// False only if the server says that no worker has ever asked for this task.
    pub async fn may_be_served(&self, task: &str, domain: Option<&str>) -> bool {
        let polls = self
            .get(&["tasks", "queue", "polldata"])
            .query("taskType", task)
            .json_once::<Vec<PollData>>()
            .await;
        let is_ours =
            |poll: &PollData| poll.domain.as_deref().filter(|domain| *domain != "DEFAULT") == domain;
        polls.map_or(true, |polls| polls.iter().any(is_ours))
    }
}
