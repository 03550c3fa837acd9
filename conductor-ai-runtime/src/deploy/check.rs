//! A check of the server's settings. No route reports them, so small workflows try them out.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use conductor_ai::__runtime::{AgentSpec, agent_spec, tool_spec};
use conductor_ai::Agent;
use serde_json::{Value, json};

use super::support::{NO_AGENT_API, TESTED_VERSIONS};
use crate::Result;
use crate::client::Api;
use crate::config::Resolvers;
use crate::protocol::limits::MAX_PAYLOAD_BYTES;

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// What [`check_server`](crate::AgentClient::check_server) has found. It prints as a line for each finding.
#[derive(Clone, Debug)]
#[must_use = "a problem is no error; ask `is_ready`"]
pub struct ServerCheck(pub(crate) Vec<Finding>);

/// One thing that was checked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Such as `version`, `index` or `secret GITHUB_TOKEN`.
    pub subject: String,
    /// How much it matters.
    pub severity: Severity,
    /// What was found.
    pub detail: String,
    /// What to do, unless it is fine.
    pub remedy: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Nothing needs doing.
    Fine,
    /// The agents run, but may fail under load or with some input.
    Warning,
    /// One of the agents cannot run, or cannot do all that it should.
    Problem,
}

impl ServerCheck {
    /// All that was checked, whether it is fine or not.
    pub fn findings(&self) -> &[Finding] {
        &self.0
    }

    /// Whether none is a [problem](Severity::Problem).
    pub fn is_ready(&self) -> bool {
        self.0.iter().all(|finding| finding.severity < Severity::Problem)
    }
}

impl fmt::Display for ServerCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { subject, severity, detail, remedy } in &self.0 {
            let (label, remedy) =
                (format!("{severity:?}"), remedy.as_ref().map(|remedy| format!("; {remedy}")));
            writeln!(formatter, "{label:<8} {subject}: {detail}{}", remedy.unwrap_or_default())?;
        }
        Ok(())
    }
}

impl Finding {
    pub(crate) fn fine(subject: &str, detail: &str) -> Self {
        Self {
            subject: subject.to_owned(),
            severity: Severity::Fine,
            detail: detail.to_owned(),
            remedy: None,
        }
    }

    /// This one if the check has `passed`, and otherwise one that says what is wrong.
    pub(crate) fn or_else(self, passed: bool, severity: Severity, detail: &str, remedy: &str) -> Self {
        if passed {
            self
        } else {
            Self { severity, detail: detail.to_owned(), remedy: Some(remedy.to_owned()), ..self }
        }
    }
}

pub(crate) async fn check_server(api: &Api, agents: &[Agent], resolvers: &Resolvers) -> Result<ServerCheck> {
    let all: Vec<&AgentSpec> = agents.iter().flat_map(|agent| agent_spec(agent).tree()).collect();
    let agent_api = Finding::fine("agent API", "it is on").or_else(
        api.has_agent_api().await?,
        Severity::Problem,
        "it is missing",
        NO_AGENT_API,
    );
    let text = "a ".repeat(MAX_PAYLOAD_BYTES / 2);
    // A limit refuses it every time, and a busy server only now and then.
    let large = match run_with(api, &text).await? {
        None => run_with(api, &text).await?,
        record => record,
    };
    let mut findings = vec![version(api).await, agent_api, payloads(large.as_ref()), index(api).await?];
    findings.extend(secrets(api, &all, resolvers).await?);
    if let Some(id) = large.as_ref().and_then(|record| record["workflowId"].as_str()) {
        findings.push(deleting(api, id).await);
    }
    Ok(ServerCheck(findings))
}

async fn version(api: &Api) -> Finding {
    let version = api.server_version().await.unwrap_or_else(|| "unknown".to_owned());
    let (is_tested, remedy) =
        (TESTED_VERSIONS.contains(&&*version), format!("use {}", TESTED_VERSIONS.join(" or ")));
    Finding::fine("version", &version).or_else(
        is_tested,
        Severity::Warning,
        &format!("{version} is untested"),
        &remedy,
    )
}

/// `record` is that of a run with a payload of our largest size.
fn payloads(record: Option<&Value>) -> Finding {
    let is_kept = |holder: &Value| {
        ["externalInputPayloadStoragePath", "externalOutputPayloadStoragePath"]
            .iter()
            .all(|key| holder[key].is_null())
    };
    let fits = record.is_some_and(|record| is_kept(record) && is_kept(&record["tasks"][0]));
    let remedy = "set each `conductor.app.*PayloadSizeThreshold` for tasks and workflows to `3072KB` or more";
    Finding::fine("payloads", "3 MB stay in the database").or_else(
        fits,
        Severity::Problem,
        "3 MB do not stay in the database",
        remedy,
    )
}

async fn deleting(api: &Api, run: &str) -> Finding {
    let remedy = "on SQLite with one connection, set `conductor.app.taskIndexingEnabled=false`";
    let is_removed = api.remove(run).await.is_ok();
    Finding::fine("deleting", "it removes a run").or_else(
        is_removed,
        Severity::Warning,
        "it fails to remove a run",
        remedy,
    )
}

async fn index(api: &Api) -> Result<Finding> {
    Ok(Finding::fine("index", "it finds runs").or_else(
        api.has_index().await?,
        Severity::Warning,
        "there is none, so no run can be listed",
        "set `conductor.indexing.enabled=true`",
    ))
}

async fn secrets(api: &Api, agents: &[&AgentSpec], resolvers: &Resolvers) -> Result<Vec<Finding>> {
    // By name, whether the server's own request needs it. Only a worker's task is also sent variables.
    let mut declared: BTreeMap<String, bool> = agents
        .iter()
        .flat_map(|agent| agent.jobs())
        .flat_map(|job| job.credentials)
        .map(|name| (name, false))
        .collect();
    for agent in agents {
        let sent = agent.tools.iter().map(tool_spec).filter(|tool| tool.is_sent_by_server());
        declared.extend(sent.flat_map(|tool| agent.credentials_of(tool)).map(|name| (name, true)));
    }
    declared.retain(|name, _| !resolvers.contains_key(name));
    let mut findings = Vec::new();
    for (name, is_for_server) in declared {
        let is_there =
            if is_for_server { api.has_secret(&name).await? } else { api.has_credential(&name).await? };
        let remedy = format!("add it to the server's secrets, such as by `CONDUCTOR_SECRET_{name}`");
        findings.push(Finding::fine(&format!("secret {name}"), "it is set").or_else(
            is_there,
            Severity::Problem,
            "it is missing",
            &remedy,
        ));
    }
    Ok(findings)
}

/// The record of a run whose one step is given `text` and gives as much, unless the server has refused or failed it.
async fn run_with(api: &Api, text: &str) -> Result<Option<Value>> {
    // Its output has the result twice.
    let inputs =
        json!({"text": "${workflow.input.text}", "queryExpression": format!(".text[:{}]", text.len() / 2)});
    let step = json!({"name": "probe", "taskReferenceName": "probe", "type": "JSON_JQ_TRANSFORM", "inputParameters": inputs});
    match api.probe(&[step], &json!({"text": text}), PROBE_TIMEOUT).await {
        Ok(record) => Ok(Some(record).filter(|record| record["status"] == "COMPLETED")),
        Err(error) if matches!(error.status(), Some(400 | 413 | 500)) => Ok(None),
        Err(error) => Err(error),
    }
}
