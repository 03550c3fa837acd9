//! An agent as the server's compiler reads it.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{AgentSpec, ReasoningEffort};
use crate::builtin::HttpSpec;
use crate::tool::{ToolKind, ToolSpec};

/// The `agentConfig` of a compile request. Its text is as the user wrote it, not yet escaped.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentConfig {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    instructions: String,
    max_turns: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_config: Option<Value>,
    credentials: Vec<String>,
    pub(super) tools: Vec<ToolConfig>,
    pub(super) callbacks: Vec<CallbackConfig>,
    #[serde(flatten)]
    pub(super) team: Map<String, Value>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolConfig {
    name: String,
    description: String,
    input_schema: Value,
    tool_type: &'static str,
    approval_required: bool,
    config: Value,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallbackConfig {
    pub position: &'static str,
    pub task_name: String,
}

impl AgentConfig {
    pub(super) fn new(agent: &AgentSpec) -> Self {
        Self {
            name: agent.name.clone(),
            model: agent.model.clone(),
            description: agent.description.clone(),
            instructions: agent.instructions.clone(),
            max_turns: agent.max_turns(),
            max_tokens: agent.max_tokens,
            base_url: agent.base_url.clone(),
            temperature: agent.tuning.temperature,
            reasoning_effort: agent.tuning.reasoning_effort.map(ReasoningEffort::name),
            thinking_config: agent
                .tuning
                .thinking_budget
                .map(|tokens| json!({"enabled": true, "budgetTokens": tokens})),
            credentials: agent.credentials.iter().cloned().collect(),
            tools: Vec::new(),
            callbacks: Vec::new(),
            team: Map::new(),
        }
    }
}

impl ToolConfig {
    pub(super) fn new(tool: &ToolSpec, agent: &AgentSpec) -> Self {
        let (tool_type, config) = match &tool.kind {
            // `external` is not a type that the server knows.
            ToolKind::Local(_)
            | ToolKind::Transfer(_)
            | ToolKind::External
            | ToolKind::Cli(_)
            | ToolKind::Http(HttpSpec { hosted: true, .. }) => {
                ("worker", json!({"credentials": agent.credentials_of(tool)}))
            }
            // These choose the type of a call's task. An amendment fills in its inputs.
            ToolKind::Http(http) => ("http", json!({"method": http.method, "url": ""})),
            ToolKind::Mcp(_) => ("mcp", json!({"server_url": tool.name})),
            ToolKind::Task(task) => (task.tool_type, json!({})),
            ToolKind::Agent(child) => ("agent_tool", json!({"workflowName": child.name()})),
        };
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            input_schema: tool.schema_for(agent.model.as_deref().unwrap_or_default()),
            tool_type,
            approval_required: tool.may_need_approval(),
            config,
        }
    }
}
