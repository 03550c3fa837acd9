//! Stores definitions on the server, beside those of other processes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use conductor_ai::__runtime::Job;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::reserve;
use crate::client::Api;
use crate::protocol::limits::REDELIVERIES;
use crate::protocol::stamp::Stamp;
use crate::{Error, ErrorKind, Result, hex};

const MAX_VERSIONS_SEARCHED: usize = 50;
/// How often to start over when another process deploys at the same moment.
pub(super) const MAX_RACES: usize = 8;
/// A node of a server on some databases caches task definitions for a minute, which these pauses outlast.
const PAUSES_FOR_CACHE: [Duration; 14] = [Duration::from_secs(5); 14];
const PARALLEL_READS: usize = 8;

pub(super) fn add_fingerprint(workflow: &mut Value) {
    workflow.sort_all_objects();
    let fingerprint = Some(hex(Sha256::digest(workflow.to_string())));
    Stamp { fingerprint, ..Stamp::of(workflow) }.put_on(workflow);
}

/// The version that has this workflow's fingerprint, which is created if there is none.
pub(super) async fn workflow(api: &Api, name: &str, mut workflow: Value) -> Result<u32> {
    let fingerprint = Stamp::of(&workflow).fingerprint;
    let mut races = 0;
    loop {
        // To list versions, the server reads all the workflows that it has.
        let versions = match api.workflow(name, None).await? {
            None => Vec::new(),
            Some(highest) => {
                match version_of(&highest).filter(|_| Stamp::of(&highest).fingerprint == fingerprint) {
                    Some(version) => return Ok(version),
                    None => api.workflow_versions(name).await?,
                }
            }
        };
        for (index, &version) in versions.iter().take(MAX_VERSIONS_SEARCHED).enumerate() {
            let stored = api.workflow(name, Some(version)).await?.unwrap_or_default();
            if Stamp::of(&stored).fingerprint == fingerprint {
                if index > 0 {
                    tracing::warn!(
                        agent = name,
                        version,
                        "a higher version exists, which another client's start by name runs"
                    );
                }
                return Ok(version);
            }
        }
        let version =
            reserve::version(api, name, fingerprint.as_deref().unwrap_or_default(), &versions).await?;
        workflow["version"] = version.into();
        match api.create_workflow(&workflow).await {
            Ok(()) => return Ok(version),
            Err(error) if races < MAX_RACES && is_race(&error) => races += 1,
            Err(error) => return Err(error),
        }
    }
}

pub(super) fn version_of(workflow: &Value) -> Option<u32> {
    workflow["version"].as_u64()?.try_into().ok()
}

fn is_race(error: &Error) -> bool {
    error.status() == Some(409) || error.is_retryable()
}

/// Writes each task's definition, and reads it back until no other process has undone that.
pub(super) async fn task_definitions(api: &Api, jobs: &[Job], lease: Duration) -> Result<()> {
    let mut merged = BTreeMap::new();
    for job in jobs {
        let known: &mut Job = merged.entry(&job.task).or_insert_with(|| job.clone());
        known.credentials.extend(job.credentials.iter().cloned());
    }
    for pause in [Duration::ZERO; MAX_RACES].into_iter().chain(PAUSES_FOR_CACHE) {
        let reads: Vec<_> = merged.values().map(|job| missing_definition(api, job, lease)).collect();
        let missing: Vec<_> = stream::iter(reads).buffered(PARALLEL_READS).try_collect().await?;
        let missing: Vec<_> = missing.into_iter().flatten().collect();
        if missing.is_empty() {
            return Ok(());
        }
        api.save_task_definitions(&missing).await?;
        tokio::time::sleep(pause).await;
    }
    let problem = "the server does not give back the task definitions that it was sent; another process keeps changing them, \
                   or the server is older than Conductor 3.32 and drops their secret names (`runtimeMetadata`)";
    Err(Error::new(ErrorKind::Deploy, problem))
}

/// The definition that `job` needs, unless the server has it.
async fn missing_definition(api: &Api, job: &Job, lease: Duration) -> Result<Option<Map<String, Value>>> {
    let stored = api.task_definition(&job.task).await?;
    let mut definition = stored.clone().unwrap_or_default();
    // Another agent may need other secrets for the same task; each call is shown only its own.
    let listed = definition.get("runtimeMetadata").and_then(Value::as_array).into_iter().flatten();
    let listed: BTreeSet<String> = listed.filter_map(Value::as_str).map(str::to_owned).collect();
    if !job.credentials.is_subset(&listed) {
        definition.insert("runtimeMetadata".to_owned(), json!(&listed | &job.credentials));
    }
    definition.insert("name".to_owned(), json!(job.task));
    // The settings of a task that another process serves are that process's own.
    if job.is_local() {
        let settings = [
            ("retryCount", json!(REDELIVERIES)),
            ("retryLogic", json!("FIXED")),
            ("retryDelaySeconds", json!(0)),
            ("timeoutSeconds", json!(0)),
            ("timeoutPolicy", json!("RETRY")),
            ("responseTimeoutSeconds", json!(lease.as_secs())),
        ];
        definition.extend(settings.map(|(field, value)| (field.to_owned(), value)));
    }
    Ok((stored.as_ref() != Some(&definition)).then_some(definition))
}
