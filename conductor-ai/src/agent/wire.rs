//! An agent as the server describes it.

use serde::Serialize;
use serde_json::{Value, json};

use crate::callback::Position;
use crate::model::ServerModel;
use crate::spec::{AgentSpec, ToolKind, ToolSpec};
use crate::{Model, ReasoningEffort};

/// What the server lists of an agent. Its text is as the user wrote it, not escaped.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentConfig {
    #[serde(flatten)]
    identity: Identity,
    instructions: String,
    max_turns: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<ReasoningEffort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_config: Option<Value>,
    credentials: Vec<String>,
    tools: Vec<ToolConfig>,
    callbacks: Vec<CallbackConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    strategy: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    agents: Vec<Identity>,
}

#[derive(Debug, Serialize)]
struct Identity {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolConfig {
    name: String,
    description: String,
    input_schema: Value,
    tool_type: &'static str,
    approval_required: bool,
    config: Value,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct CallbackConfig {
    position: &'static str,
    task_name: String,
}

impl AgentConfig {
    /// Describes `agent`.
    pub fn new(agent: &AgentSpec) -> Self {
        // A swarm's own agent is not one of its members there.
        let members = agent.members().filter(|member| member.name() != agent.name);
        let hooked = Position::ALL.into_iter().filter(|position| agent.has_task_at(*position));
        let callback = |position: Position| CallbackConfig {
            position: position.name(),
            task_name: agent.hook_task(position),
        };
        Self {
            identity: Identity::new(agent),
            instructions: agent.instructions.clone(),
            max_turns: agent.max_turns(),
            max_tokens: agent.max_tokens,
            temperature: agent.tuning.temperature,
            reasoning_effort: agent.tuning.reasoning_effort,
            thinking_config: agent
                .tuning
                .thinking_budget
                .map(|tokens| json!({"enabled": true, "budgetTokens": tokens})),
            credentials: agent.credentials.iter().cloned().collect(),
            tools: agent
                .tools
                .iter()
                .filter(|tool| !tool.0.is_pooled())
                .map(|tool| ToolConfig::new(&tool.0, agent))
                .collect(),
            callbacks: hooked.map(callback).collect(),
            strategy: agent.team.as_ref().map(|team| team.strategy.name()),
            agents: members.map(|member| Identity::new(&member.0)).collect(),
        }
    }
}

impl Identity {
    fn new(agent: &AgentSpec) -> Self {
        let model = agent.model.as_ref().map(|model| ServerModel::new(model.name()));
        let model = model.map(|ServerModel { provider, name }| format!("{provider}/{name}"));
        Self { name: agent.name.clone(), model, description: agent.description.clone() }
    }
}

impl ToolConfig {
    fn new(tool: &ToolSpec, agent: &AgentSpec) -> Self {
        let tool_type = match &tool.kind {
            ToolKind::Http(http) if !http.hosted => "http",
            ToolKind::Mcp(_) => "mcp",
            ToolKind::Task(task) => task.kind.tool_type(),
            ToolKind::Agent(_) => "agent_tool",
            ToolKind::Transfer(_) => "handoff",
            // `external` is not a type that the server knows.
            ToolKind::Local(_)
            | ToolKind::External
            | ToolKind::Cli(_)
            | ToolKind::Code(_)
            | ToolKind::Http(_)
            | ToolKind::Search => "worker",
        };
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            input_schema: tool.schema_for(agent.model.as_ref().map_or("", Model::name)),
            tool_type,
            approval_required: tool.may_need_approval(),
            config: json!({"credentials": agent.credentials_of(tool)}),
        }
    }
}
