//! Generates an agent's workflow, with no request to the server. `docs/workflow.md` has its shape
//! and its terms.

mod agent;
mod chain;
mod copies;
mod ending;
mod expr;
mod guardrails;
mod hooks;
mod js_regex;
mod json;
mod legs;
mod mermaid;
mod metadata;
mod model;
mod resolved;
mod script;
mod task;
mod team;
mod turns;

use std::fmt;

use conductor_ai::__runtime::{AgentSpec, Position, Scope, agent_spec};
use conductor_ai::Agent;

use self::chain::Chain;
pub(crate) use self::metadata::stamp;
pub(crate) use self::resolved::{Deployed, Resolved};
use self::task::Definition;
use crate::protocol::FORMAT;
use crate::protocol::step::Step;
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
pub struct Workflow(Definition);

impl Workflow {
    /// Generates it. That of an [external](conductor_ai::AgentBuilder::external) agent is an error.
    ///
    /// Only a deploy learns the versions of agents that are tools and of external members, and
    /// whether another SDK deployed them. Here they have no version, and are taken to be ours.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent_spec(agent).external {
            return Err(Error::invalid(format!(
                "agent `{}` is external, so only the server has its workflow",
                agent.name()
            )));
        }
        Ok(Self(compile(agent_spec(agent), &Resolved::default())))
    }

    /// As Conductor's workflow definition, indented. Those in which a long run goes on are only named.
    pub fn to_json(&self) -> String {
        format!("{:#}", self.0.to_json())
    }

    /// As a [Mermaid](https://mermaid.js.org) flowchart, with the steps of its members.
    pub fn to_mermaid(&self) -> String {
        self.0.to_mermaid()
    }
}

impl fmt::Debug for Workflow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Workflow").field("name", &self.0.name).finish_non_exhaustive()
    }
}

pub(crate) fn compile(agent: &AgentSpec, resolved: &Resolved) -> Definition {
    let mut run = Chain::start(agent, resolved);
    hooks::add(&mut run, Position::BeforeAgent);
    if !agent.input_guardrails.is_empty() {
        guardrails::add(&mut run, Scope::AgentInput);
        let exit = run.name(Step::InputExit);
        ending::exit_if_ended(&mut run, exit);
    }
    finish(run)
}

/// The workflow of a run that is forked from another, whose prompt has passed the hooks and guardrails already.
pub(crate) fn compile_fork(agent: &AgentSpec, resolved: &Resolved) -> Definition {
    finish(Chain { is_fork: true, ..Chain::start(agent, resolved) })
}

/// The most bytes of a reply with calls, as stored.
pub(crate) fn room_for_calls(agent: &AgentSpec) -> usize {
    copies::limits(agent).calls
}

/// Adds all that follows the checks of the prompt.
fn finish(mut run: Chain<'_>) -> Definition {
    let (agent, resolved) = (run.agent, run.resolved);
    let written = match (&agent.team, &agent.model) {
        (None, Some(model)) => agent::add(&mut run, model),
        (team, _) => {
            if let Some(team) = team {
                team::add(&mut run, team);
            }
            guardrails::add(&mut run, Scope::TeamOutput);
            let exit = run.name(Step::Exit);
            ending::exit_if_ended(&mut run, exit);
            None
        }
    };
    hooks::add(&mut run, Position::AfterAgent);
    let written = written.unwrap_or_else(|| ending::write_output(&mut run));
    let output = ending::output(&run, &written);

    let stamp = stamp(agent, resolved, Some(FORMAT));
    Definition {
        name: agent.name.clone(),
        version: 1,
        description: agent.description.clone(),
        tasks: run.finish(),
        output,
        timeout: agent.timeout,
        variables: None,
        agent: Some(metadata::agent_def(agent, &stamp)),
        stamp,
    }
}
