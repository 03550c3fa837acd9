//! Rewires the server's workflow, so that what an agent declares takes effect.
//!
//! The result has this shape, where the steps in brackets appear only when they are used:
//!
//! ```text
//! start  [before_agent]  [input guardrails  exit]  [instructions]  [discovery]  open
//! loop:  [before_model  request]  llm
//!        [shortcut:  a lone call, or nothing, or else the next two lines]
//!          reply  [after_model]  [output guardrails]
//!          [tool_router:  [before_tool]  [approval]  enrich_tools  fork  join  results  [after_tool]]
//!        settle
//! exit  [after_agent  output]
//! ```
//!
//! In a team, the server's steps for its strategy stand in place of the loop. One that runs a plan
//! keeps the loop, without the model.
//!
//! Each step reads a sealed record from the step before it and writes a new one.

mod approval;
mod calls;
mod chain;
mod compiled;
mod conversation;
mod discovery;
mod ending;
mod foreign;
mod guardrails;
mod hooks;
mod js_regex;
mod plan;
mod routing;
mod script;
mod shortcut;
mod team;

use conductor_ai::__runtime::{AgentSpec, Job, Position, Scope, Team};
use conductor_ai::Agent;
use serde_json::{Value, json};

use self::chain::Chain;
use self::compiled::{Compiled, Surprise};
use self::conversation::Done;
use super::Deployment;
use super::workflow::{Step, Workflow};
use crate::client::whole_seconds;

/// What has been made of the agents below one.
#[derive(Default)]
pub(super) struct Below {
    /// What each agent tool was deployed as.
    pub tools: Vec<(Agent, Deployment)>,
    /// Each member's name, and the `subWorkflowParam` that runs it.
    members: Vec<(String, Value)>,
}

impl Below {
    /// Adds a member whose amended workflow is put into the team's.
    pub fn put_in(&mut self, name: &str, workflow: &Value) {
        self.members
            .push((name.to_owned(), json!({"name": name, "version": 1, "workflowDefinition": workflow})));
    }

    /// Adds an external member.
    pub fn refer_to(&mut self, member: &AgentSpec, deployment: &Deployment) {
        let workflow = json!({"name": deployment.name, "version": deployment.version});
        if deployment.amended {
            self.members.push((member.name.clone(), workflow));
        } else {
            self.put_in(&member.name, &foreign::adapter(member, workflow));
        }
    }

    fn workflow(&self, member: &str) -> Result<Value, Surprise> {
        let found = self.members.iter().find(|(name, _)| name == member);
        found.map(|(_, workflow)| workflow.clone()).ok_or_else(|| format!("it has no member `{member}`"))
    }
}

pub(super) fn amend(
    workflow: Value,
    agent: &AgentSpec,
    jobs: &[Job],
    below: &Below,
) -> Result<Value, Surprise> {
    let mut workflow: Workflow = serde_json::from_value(workflow).map_err(|error| error.to_string())?;
    let planners = agent.team.as_ref().and_then(Team::planners);
    let has_loop = agent.team.is_none() || planners.is_some();
    let mut tasks = std::mem::take(&mut workflow.tasks);
    let mut compiled = Compiled::new(agent, if has_loop { std::mem::take(&mut tasks) } else { Vec::new() });
    let mut llm = if has_loop { compiled.take("llm", "LLM_CHAT_COMPLETE")? } else { team::model_step(agent) };

    let mut run = conversation::start(agent);
    hooks::add(&mut run, &mut compiled, Position::BeforeAgent)?;
    if !agent.input_guardrails.is_empty() {
        guardrails::add(&mut run, Scope::AgentInput, &llm);
        ending::exit_if_ended(&mut run, "input_exit");
    }
    if let Some(team) = &agent.team {
        match planners {
            Some(planners) => plan::add(&mut run, &mut compiled, planners, below)?,
            None => team::add(&mut run, team, &tasks, &below.members, jobs)?,
        }
        guardrails::add(&mut run, Scope::TeamOutput, &llm);
    } else {
        hooks::instructions(&mut run);
        discovery::add(&mut run, &mut compiled, &mut llm)?;
        let mut turn = conversation::open(&mut run);
        let again = take_turn(&mut turn, &mut compiled, &llm, below)?;
        ending::repeat(&mut run, turn, &again);
    }
    ending::exit_if_ended(&mut run, "exit");
    hooks::add(&mut run, &mut compiled, Position::AfterAgent)?;
    workflow.output_parameters = ending::output(&mut run);

    compiled.finish()?;
    workflow.tasks = run.steps;
    routing::list_tasks(&mut workflow, agent, jobs)?;
    // Without tools the server sets a timeout of 60 s that ends nothing.
    workflow.rest.extend(
        [
            ("timeoutSeconds", json!(agent.timeout.map_or(0, whole_seconds))),
            ("timeoutPolicy", json!("TIME_OUT_WF")),
        ]
        .map(|(k, v)| (k.to_owned(), v)),
    );
    workflow
        .rest
        .extend(agent.description.as_ref().map(|description| ("description".to_owned(), json!(description))));
    Ok(json!(workflow))
}

/// Adds a turn's steps, and gives the expression that says whether another turn follows.
fn take_turn(
    turn: &mut Chain<'_>,
    compiled: &mut Compiled,
    llm: &Step,
    below: &Below,
) -> Result<String, Surprise> {
    let messages = hooks::before_model(turn, compiled)?;
    turn.steps.push(conversation::with_messages(llm.clone(), json!(messages)));

    let mut full = turn.branch();
    conversation::read_reply(&mut full, &llm.at("output"));
    hooks::add(&mut full, compiled, Position::AfterModel)?;
    guardrails::add(&mut full, Scope::AgentOutput, llm);
    let with_results = run_calls(&mut full, compiled, below)?;
    let shortcut = shortcut::add(turn, full, llm);
    Ok(conversation::settle(turn, Done { with_results, shortcut }))
}

/// Runs the record's calls, and gives the expression for the record with their results.
fn run_calls(turn: &mut Chain<'_>, compiled: &mut Compiled, below: &Below) -> Result<String, Surprise> {
    if turn.agent.tools.is_empty() {
        return Ok(String::new());
    }
    let mut tools = turn.branch();
    hooks::add(&mut tools, compiled, Position::BeforeTool)?;
    approval::add(&mut tools, compiled)?;
    calls::add(&mut tools, compiled, &below.tools)?;
    hooks::add(&mut tools, compiled, Position::AfterTool)?;
    turn.when("tool_router", "record.calls.length > 0 && !record.end", tools.steps);
    Ok(tools.record)
}
