//! Does one attempt at a step of the machine. It knows no engine.

mod mcp;
mod scene;
mod slots;
mod tools;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{
    AgentSpec, GuardrailSpec, Position, Retries, Route, SetupFault, ToolKind, agent_spec, tool_spec,
};
use conductor_ai::{Agent, ModelReply, ToolError, Verdict};
use serde_json::Value;

pub(crate) use self::scene::Place;
pub(super) use self::scene::Scene;
pub(crate) use self::slots::Slots;
use super::body::Connections;
use super::condition::{Said, Turn};
use super::guardrail::{self, Judgement};
use super::harness::blame;
use super::team::ask_router;
use crate::journal::{self, Output};
use crate::machine::{Command, Link, Report, Work, conditions};
use crate::protocol::limits::MAX_INPUT_BYTES;

/// To an agent, and then the name of its tool.
type ToolPath = (Vec<Link>, String);

/// An agent, with what its tools keep open for as long as it is served.
pub(crate) struct Code {
    pub agent: Agent,
    connections: Mutex<HashMap<ToolPath, Arc<Connections>>>,
}

impl Code {
    pub fn new(agent: Agent) -> Self {
        Self { agent, connections: Mutex::default() }
    }

    fn below(&self, path: &[Link]) -> Option<&AgentSpec> {
        let found = path.iter().try_fold(&self.agent, |agent, link| match link {
            Link::Member(name) => {
                agent_spec(agent).team.as_ref()?.members.iter().find(|member| member.name() == name)
            }
            Link::Tool(name) => match &tool_spec(agent.tools().iter().find(|tool| tool.name() == name)?).kind
            {
                ToolKind::Agent(below) => Some(below),
                _ => None,
            },
        });
        found.map(|agent| &**agent_spec(agent))
    }
}

/// The run has been begun with other code than this.
pub(super) fn lacks(what: &str) -> ToolError {
    SetupFault::new(format!("the agent that serves this run lacks {what}; serve the code that has it")).into()
}

pub(crate) async fn perform(place: &Place, mut command: Command) -> Report {
    let Some(agent) = place.code.below(&command.path) else {
        let message = lacks("one of its sub-agents").to_string();
        return Err(Box::new(journal::Failure {
            for_model: message.clone(),
            message,
            ..journal::Failure::default()
        }));
    };
    let work = std::mem::replace(&mut command.work, Work::Discover(Vec::new()));
    match work {
        Work::Model(work) => Box::pin(super::model::step::perform(place, &command, agent, work)).await,
        Work::Call(call, discovered) => Box::pin(tools::call(place, &command, agent, call, discovered)).await,
        work => {
            let scene =
                Scene::enter(place, &command, agent, &task_of(agent, &work), &declared(agent, &work)).await;
            let done = Box::pin(run(&scene, work)).await;
            scene.report(done, Retries::default())
        }
    }
}

/// What its slots and its metrics are counted under.
fn task_of(agent: &AgentSpec, work: &Work) -> String {
    match work {
        Work::Hook(position, _) => agent.hook_task(*position),
        Work::HookOnReply(_) => agent.hook_task(Position::AfterModel),
        Work::CheckCalls { .. } => agent.hook_task(Position::BeforeTool),
        Work::CheckResults(_) => agent.hook_task(Position::AfterTool),
        Work::Judge { guardrail, .. } => format!("{}_guardrail_{guardrail}", agent.name),
        Work::Instruct(_) => agent.instructions_task(),
        _ => agent.name.clone(),
    }
}

/// The credentials that it may need, or must mask.
fn declared(agent: &AgentSpec, work: &Work) -> BTreeSet<String> {
    let is_concerned = |name: &str, kind: &ToolKind| match work {
        Work::CheckCalls { calls, .. } => calls.iter().any(|call| call.tool.as_deref() == Some(name)),
        Work::Discover(_) => matches!(kind, ToolKind::Mcp(_)),
        _ => false,
    };
    let tools = agent.tools.iter().map(tool_spec).filter(|tool| is_concerned(&tool.name, &tool.kind));
    tools.flat_map(|tool| &tool.credentials).chain(&agent.credentials).cloned().collect()
}

async fn run(scene: &Scene<'_>, work: Work) -> Result<Output, ToolError> {
    let (agent, harness) = (scene.agent, &scene.harness);
    match work {
        Work::Hook(position, text) => hook_on_text(scene, position, &text).await.map(Output::Text),
        Work::HookOnReply(reply) => hook_on_reply(scene, &reply).await.map(Output::Rewritten),
        Work::Judge { guardrail, is_prompt, text } => {
            let verdict = judge(scene, find_guardrail(agent, &guardrail, is_prompt)?, text).await?;
            Ok(Output::Judged(verdict, None))
        }
        Work::Instruct(prompt) => {
            let compute = agent.computed_instructions.as_ref().ok_or_else(|| lacks("`instructions_from`"))?;
            let made = harness.run(compute.call((prompt, scene.hook_context().await?))).await;
            made.map(|made| Output::Text(Some(made))).map_err(|error| blame("`instructions_from`", &error))
        }
        Work::Discover(taken) => mcp::discover(scene, taken).await.map(Output::Discovered),
        Work::CheckCalls { calls, are_decided } => tools::check_calls(scene, calls, are_decided).await,
        Work::CheckResults(calls) => tools::check_results(scene, calls).await,
        Work::Test { question, answer, calls, turns, tokens } => {
            let found = conditions(agent).into_iter().find(|(own, _)| *own == question);
            let (_, test) = found.ok_or_else(|| lacks("one of its conditions"))?;
            let (ctx, said) = (scene.hook_context().await?, Said::ByTools { answer: &answer, calls: &calls });
            Turn { harness, ctx, number: turns, tokens: Some(tokens), said }
                .meets(&test)
                .await
                .map(Output::Held)
        }
        Work::Route(transcript) => {
            let Some((team, Route::Function(route))) =
                agent.team.as_ref().and_then(|team| Some((team, team.route()?)))
            else {
                return Err(lacks("its router"));
            };
            let members: Vec<String> = team.members.iter().map(|member| member.name().to_owned()).collect();
            ask_router(harness, route, &members, transcript, scene.hook_context().await?)
                .await
                .map(Output::Text)
        }
        Work::Model(_) | Work::Call(..) => Err(lacks("a way to do this step")),
    }
}

async fn hook_on_text(
    scene: &Scene<'_>,
    position: Position,
    text: &String,
) -> Result<Option<String>, ToolError> {
    let hooks = &scene.agent.hooks;
    let hooks = if position == Position::BeforeAgent { &hooks.before_agent } else { &hooks.after_agent };
    let replacement = scene.chain(position).await?.first_override(hooks, text).await?;
    check_size(position, replacement.as_ref().map_or(0, String::len)).map(|()| replacement)
}

async fn hook_on_reply(scene: &Scene<'_>, reply: &ModelReply) -> Result<Option<ModelReply>, ToolError> {
    let chain = scene.chain(Position::AfterModel).await?;
    let Some(reply) = chain.first_override(&scene.agent.hooks.after_model, reply).await? else {
        return Ok(None);
    };
    reply.tool_calls.iter().try_for_each(|call| tools::check_depth(&call.arguments))?;
    check_size(Position::AfterModel, serde_json::json!(reply).to_string().len())?;
    Ok(Some(crate::model::without_changed_arguments(reply)))
}

fn check_size(position: Position, bytes: usize) -> Result<(), ToolError> {
    if bytes <= MAX_INPUT_BYTES {
        return Ok(());
    }
    let hook = position.hook_name();
    Err(ToolError::terminal(format!(
        "the hook `{hook}` has returned {bytes} bytes, and a step can hold {MAX_INPUT_BYTES}; return less"
    )))
}

pub(super) fn find_guardrail<'a>(
    agent: &'a AgentSpec,
    name: &str,
    is_prompt: bool,
) -> Result<&'a GuardrailSpec, ToolError> {
    let all = if is_prompt { &agent.input_guardrails } else { &agent.output_guardrails };
    all.iter()
        .find(|guardrail| guardrail.name == name)
        .ok_or_else(|| lacks(&format!("the guardrail `{name}`")))
}

async fn judge(
    scene: &Scene<'_>,
    guardrail: &GuardrailSpec,
    text: String,
) -> Result<journal::Verdict, ToolError> {
    Ok(match guardrail::judge_by_pattern(guardrail, &Value::from(&*text)) {
        Some(Judgement::Passed) => journal::Verdict::Passed,
        Some(Judgement::Replaced(new)) => {
            journal::Verdict::Replaced(new.as_str().unwrap_or_default().to_owned())
        }
        Some(Judgement::Refused(reason)) => journal::Verdict::Refused(reason),
        None => match guardrail::ask(&scene.harness, scene.hook_context().await?, guardrail, text).await? {
            Verdict::Pass => journal::Verdict::Passed,
            Verdict::Fail { replacement: Some(new), .. } if guardrail.fixes() => {
                journal::Verdict::Replaced(scene.harness.mask().text(&new))
            }
            Verdict::Fail { reason, .. } => journal::Verdict::Refused(scene.harness.mask().text(&reason)),
            _ => journal::Verdict::Refused(String::new()),
        },
    })
}
