//! An agent as another's tool.

use std::sync::Arc;

use serde_json::json;

use super::text;
use crate::schema::{Input, Origin};
use crate::spec::ToolKind;
use crate::{Agent, ToolDef};

impl ToolDef {
    /// A tool that runs `agent` on a request, and returns its answer or why it has none.
    ///
    /// It has the agent's name and description. The agent keeps its own tools, hooks, guardrails
    /// and credentials, and has the run's session id and a state of its own. The request to a flow has the type of its input.
    pub fn agent(agent: &Agent) -> Self {
        let description =
            agent.0.description.clone().unwrap_or_else(|| format!("Ask the agent {}.", agent.name()));
        let schema = json!({"type": "object", "properties": {"request": text("All that the agent needs to know.")}, "required": ["request"]});
        let mut tool = Self::new(
            agent.name(),
            description,
            Input::new(schema, Origin::HandWritten),
            ToolKind::Agent(agent.clone()),
        );
        if let Some(flow) = &agent.0.flow {
            Arc::make_mut(&mut tool.0).input = Arc::clone(&flow.parameters);
        }
        tool
    }

    /// The same as [`agent`](Self::agent), but the agent begins with the caller's state, and what it changes
    /// is merged as the changes of any call are.
    pub fn agent_with_state(agent: &Agent) -> Self {
        let mut tool = Self::agent(agent);
        Arc::make_mut(&mut tool.0).shares_state = true;
        tool
    }
}
