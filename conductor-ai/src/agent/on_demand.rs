//! Tools that the model is offered only once it has searched for them.

use std::sync::Arc;

use serde_json::json;

use super::{AgentBuilder, Duty, Job};
use crate::schema::{Input, Origin};
use crate::spec::{AgentSpec, ToolKind, ToolSpec};
use crate::{ToolChoice, ToolDef, Tools};

/// The name of the tool that finds them.
pub const SEARCH_TOOL: &str = "search_tools";

impl AgentBuilder {
    /// Adds tools that are too many to offer at once. The model gets the tool `search_tools` in their place, and what
    /// that finds is offered from the next turn on. That is local work.
    ///
    /// They may be local, HTTP, CLI and MCP tools. Our worker sends the HTTP ones, as if they were hosted.
    ///
    /// ```
    /// use conductor_ai::{Agent, Api};
    ///
    /// let api = Api::new(r#"{"paths": {"/pods": {"get": {}}}}"#).base_url("https://cluster.example");
    /// let agent = Agent::builder("operator").model("provider/model").tools_on_demand(api.tools()?).build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tools_on_demand(self, tools: impl Tools) -> Self {
        let tools: Vec<ToolDef> =
            tools.into_tools().into_iter().map(|tool| tool.edit(put_on_demand)).collect();
        if tools.is_empty() { self } else { self.tool(search_tool()).tools(tools) }
    }
}

fn put_on_demand(tool: &mut ToolSpec) {
    tool.on_demand = true;
    if let ToolKind::Http(http) = &mut tool.kind
        && !http.hosted
    {
        http.hosted = true;
        tool.add_hosted_defaults();
    }
}

fn search_tool() -> ToolDef {
    let description = "Search for more tools. Many are available that you are not shown yet, so search before you \
                       decide that something cannot be done. You can call those that are found from your next turn on.";
    let query =
        json!({"type": "string", "description": "A few keywords for one action, or the name of a tool."});
    let schema = json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
    ToolDef::new(SEARCH_TOOL, description, Input::new(schema, Origin::HandWritten), ToolKind::Search)
}

impl ToolSpec {
    /// Whether it shares the agent's [`on_demand_task`](AgentSpec::on_demand_task), and has none of its own.
    pub(super) fn is_pooled(&self) -> bool {
        self.kind == ToolKind::Search || (self.on_demand && !matches!(self.kind, ToolKind::Mcp(_)))
    }

    /// Whether it is only safe to call in a workflow of an earlier format that knows of it.
    pub fn needs_workflow(&self) -> bool {
        self.may_need_approval()
            || self.sequential
            || !(self.input_guardrails.is_empty() && self.output_guardrails.is_empty())
    }
}

impl AgentSpec {
    /// The one worker task of all its pooled tools, if it has any. A queue for each would take a thousand polls.
    fn on_demand_task(&self) -> Option<String> {
        self.tools.iter().any(|tool| tool.0.on_demand).then(|| format!("{}_on_demand", self.name))
    }

    pub(super) fn pooled_tools(&self) -> Arc<[ToolDef]> {
        self.tools.iter().filter(|tool| tool.0.is_pooled()).cloned().collect()
    }

    pub(super) fn on_demand_job(&self) -> Option<Job> {
        let (task, tools) = (self.on_demand_task()?, self.pooled_tools());
        let credentials = tools.iter().flat_map(|tool| self.credentials_of(&tool.0)).collect();
        Some(Job { task, credentials, duty: Duty::OnDemand(tools) })
    }

    pub(super) fn on_demand_problems(&self) -> Vec<String> {
        let is_planned = self.team.as_ref().is_some_and(|team| team.planners().is_some());
        let problem = |tool: &ToolSpec| match &self.tuning.tool_choice {
            _ if is_planned => Some("a planner cannot search for tools; add them with `tools`".to_owned()),
            _ if !tool.is_hosted() && !matches!(tool.kind, ToolKind::Mcp(_)) => Some(format!(
                "tool `{}`: only local, HTTP, CLI and MCP tools can be loaded on demand; add it with `tool`",
                tool.name
            )),
            Some(ToolChoice::Tool(name)) if *name == tool.name => Some(format!(
                "`tool_choice` names `{name}`, which is not offered at first; add it with `tool`"
            )),
            _ => None,
        };
        self.tools.iter().filter(|tool| tool.0.on_demand).filter_map(|tool| problem(&tool.0)).collect()
    }
}
