//! Rewires the server's workflow, so that what an agent declares takes effect.
//!
//! The result has this shape, where the steps in brackets appear only when they are used:
//!
//! ```text
//! start  [before_agent]  [input guardrails  exit]  [instructions]  [discovery]
//! loop:  conversation  [before_model  request]  llm  reply  [after_model]  [output guardrails]
//!        [tool_router:  [before_tool]  [approval]  enrich_tools  fork  join  results  [after_tool]]
//!        settle
//! exit  [after_agent]  output
//! ```
//!
//! In a team, the server's steps for its strategy stand in place of the loop.
//!
//! Each step reads a sealed record from the step before it and writes a new one.

mod approval;
mod calls;
mod chain;
mod compiled;
mod conversation;
mod discovery;
mod ending;
mod guardrails;
mod hooks;
mod js_regex;
mod routing;
mod script;
mod team;

use conductor_ai::__runtime::{AgentSpec, Job, Position, Scope};
use conductor_ai::Agent;
use serde_json::{Value, json};

use self::chain::Chain;
use self::compiled::{Compiled, Surprise};
use super::workflow::{Step, Workflow};

/// What has been made of the agents below one.
#[derive(Default)]
pub(super) struct Below {
    /// The version that each agent tool was deployed as.
    pub versions: Vec<(Agent, u32)>,
    /// The amended workflow of each member, by name.
    pub members: Vec<(String, Value)>,
}

pub(super) fn amend(
    workflow: Value,
    agent: &AgentSpec,
    jobs: &[Job],
    below: &Below,
) -> Result<Value, Surprise> {
    let mut workflow: Workflow = serde_json::from_value(workflow).map_err(|error| error.to_string())?;
    let mut tasks = std::mem::take(&mut workflow.tasks);
    let mut compiled =
        Compiled::new(agent, if agent.team.is_some() { Vec::new() } else { std::mem::take(&mut tasks) });
    let mut llm = if agent.team.is_some() {
        team::model_step(agent)
    } else {
        compiled.take("llm", "LLM_CHAT_COMPLETE")?
    };

    let mut run = conversation::start(agent);
    hooks::add(&mut run, &mut compiled, Position::BeforeAgent)?;
    if !agent.input_guardrails.is_empty() {
        guardrails::add(&mut run, Scope::AgentInput, &llm);
        ending::exit_if_ended(&mut run, "input_exit");
    }
    if let Some(team) = &agent.team {
        team::add(&mut run, team, &tasks, &below.members)?;
        guardrails::add(&mut run, Scope::TeamOutput, &llm);
    } else {
        hooks::instructions(&mut run);
        discovery::add(&mut run, &mut compiled, &mut llm)?;
        let (turn, again) = turn(&run, &mut compiled, &llm, &below.versions)?;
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
            ("timeoutSeconds", json!(agent.timeout.unwrap_or_default().as_secs())),
            ("timeoutPolicy", json!("TIME_OUT_WF")),
        ]
        .map(|(k, v)| (k.to_owned(), v)),
    );
    workflow
        .rest
        .extend(agent.description.as_ref().map(|description| ("description".to_owned(), json!(description))));
    Ok(json!(workflow))
}

/// The body of the loop, and the expression that says whether it runs again.
fn turn<'a>(
    run: &Chain<'a>,
    compiled: &mut Compiled,
    llm: &Step,
    children: &[(Agent, u32)],
) -> Result<(Chain<'a>, String), Surprise> {
    let mut turn = run.branch();
    let mut messages = conversation::extend(&mut turn);
    if run.agent.has_task_at(Position::BeforeModel) {
        messages = hooks::before_model(&mut turn, compiled, &messages)?;
    }
    conversation::ask(&mut turn, llm.clone(), &messages);
    hooks::add(&mut turn, compiled, Position::AfterModel)?;
    guardrails::add(&mut turn, Scope::AgentOutput, llm);

    let mut with_results = None;
    if !run.agent.tools.is_empty() {
        let mut tools = turn.branch();
        hooks::add(&mut tools, compiled, Position::BeforeTool)?;
        approval::add(&mut tools, compiled)?;
        calls::add(&mut tools, compiled, children)?;
        hooks::add(&mut tools, compiled, Position::AfterTool)?;
        with_results = Some(tools.record.clone());
        turn.when("tool_router", "record.calls.length > 0 && !record.end", tools.steps);
    }
    let again = conversation::settle(&mut turn, with_results);
    Ok((turn, again))
}
