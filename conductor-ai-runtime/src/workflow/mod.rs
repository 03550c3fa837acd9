//! What a deploy registers for an agent. `docs/workflow.md` describes it.

mod mermaid;
pub(crate) mod root;

use std::fmt;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;

use crate::{Error, Result};

/// The workflow that a deploy registers for an agent, to be looked at. Making it needs no server.
///
/// Its steps are not part of the API, and may change with any release.
///
/// ```
/// use conductor_ai_runtime::Workflow;
///
/// let agent = conductor_ai::Agent::builder("greeter").model("provider/model").build()?;
/// let workflow = Workflow::of(&agent)?;
/// println!("{}", workflow.to_json());
/// assert!(workflow.to_mermaid().starts_with("flowchart"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Workflow(Agent);

impl Workflow {
    /// That of an [external](conductor_ai::AgentBuilder::external) agent is an error.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent_spec(agent).external {
            return Err(Error::invalid(format!(
                "agent `{}` is external, so only the server has its workflow",
                agent.name()
            )));
        }
        Ok(Self(agent.clone()))
    }

    /// As Conductor's workflow definition, indented.
    pub fn to_json(&self) -> String {
        format!("{:#}", root::definition(agent_spec(&self.0)))
    }

    /// The agent, with its tools and members, as a [Mermaid](https://mermaid.js.org) flowchart.
    pub fn to_mermaid(&self) -> String {
        mermaid::chart(agent_spec(&self.0))
    }
}

impl fmt::Debug for Workflow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Workflow").field("name", &self.0.name()).finish_non_exhaustive()
    }
}
