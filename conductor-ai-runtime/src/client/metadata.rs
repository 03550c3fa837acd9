//! The routes that store definitions.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Api;
use crate::Result;

impl Api {
    /// Highest first.
    pub async fn workflow_versions(&self, name: &str) -> Result<Vec<u32>> {
        #[derive(Deserialize)]
        struct Summary {
            version: u32,
        }
        let summaries: Option<Vec<Summary>> =
            self.get(&["metadata", "workflow", name, "versions"]).json_if_found().await?;
        let mut versions: Vec<u32> = summaries.into_iter().flatten().map(|summary| summary.version).collect();
        versions.sort_unstable_by(|left, right| right.cmp(left));
        Ok(versions)
    }

    /// Without a version, the highest.
    pub async fn workflow(&self, name: &str, version: Option<u32>) -> Result<Option<Value>> {
        let request = self.get(&["metadata", "workflow", name]);
        version
            .iter()
            .fold(request, |request, version| request.query("version", &version.to_string()))
            .json_if_found()
            .await
    }

    pub async fn create_workflow(&self, workflow: &Value) -> Result<()> {
        self.post(&["metadata", "workflow"], workflow).done_once().await
    }

    /// Creates it, or replaces the one of its name and version. The error is the server's, if it has refused.
    pub async fn put_workflow(&self, workflow: &Value) -> Result<Option<String>> {
        let reply: Value = self.put(&["metadata", "workflow"], &[workflow]).json().await?;
        Ok(reply["bulkErrorResults"]
            .as_object()
            .and_then(|errors| errors.values().next())
            .map(ToString::to_string))
    }

    pub async fn task_definition(&self, name: &str) -> Result<Option<Map<String, Value>>> {
        self.get(&["metadata", "taskdefs", name]).json_if_found().await
    }

    pub async fn save_task_definitions(&self, definitions: &[Map<String, Value>]) -> Result<()> {
        self.post(&["metadata", "taskdefs"], &definitions).done().await
    }
}
