//! Values that are written once: the server makes an execution's id of its idempotency key, and starts each id once.

use md5::{Digest, Md5};
use serde_json::{Map, Value, json};

use super::{Api, Start};
use crate::{ErrorKind, Result};

/// The workflow whose executions hold them. Most are pages of a journal.
pub(crate) const JOURNAL: &str = "conductor_ai_journal";

impl Api {
    /// Stores `context` in an execution's input, unless the `key` has one. Safe to repeat.
    pub async fn offer(&self, key: String, context: Map<String, Value>) -> Result<()> {
        let start =
            Start { name: JOURNAL.to_owned(), version: 1, context, idempotency_key: key, ..Start::default() };
        match self.start(&start).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.put_workflow(&definition()).await?;
                self.start(&start).await.map(drop)
            }
            started => started.map(drop),
        }
    }

    /// The input that the first [offer](Self::offer) for this `key` has stored.
    pub async fn first_offer(&self, key: &str) -> Result<Option<Value>> {
        Ok(self.brief_record(&run_id(JOURNAL, key)).await?.map(|record| record.input))
    }
}

/// As the server makes it: a UUID of version 3.
pub(crate) fn run_id(agent: &str, key: &str) -> String {
    uuid::Builder::from_md5_bytes(Md5::digest(format!("agent:{agent}:{key}")).into()).into_uuid().to_string()
}

/// For a workflow that only stores something, since each must have a task.
pub(crate) fn idle_task() -> Value {
    json!({"name": "nothing", "taskReferenceName": "nothing", "type": "NOOP"})
}

/// Only the route for agents takes an idempotency key.
fn definition() -> Value {
    json!({
        "name": JOURNAL,
        "version": 1,
        "schemaVersion": 2,
        "description": "Each execution holds a page of the journal of an agent's run, or reserves a version of an agent.",
        "tasks": [idle_task()],
        "metadata": {"classifier": "agent", "agentDef": {"name": JOURNAL}},
    })
}
