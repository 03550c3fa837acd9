//! Does one attempt at a step of the machine. It knows no engine.

mod files;
mod mcp;
mod reading;
mod scene;
mod slots;
mod step;
mod tidying;
mod tools;
mod venue;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{
    ANSWER_CHECK, AgentSpec, Check, GuardrailSpec, Position, Retries, Route, Scope, SetupFault, ToolKind,
    ToolSpec, agent_spec, tool_spec,
};
use conductor_ai::{Agent, ModelReply, ToolError, Verdict};
use serde_json::Value;

pub(crate) use self::scene::Place;
pub(super) use self::scene::{Scene, Setting, lasting};
pub(crate) use self::slots::Slots;
pub(crate) use self::venue::{Admission, Doer, Errand, Server, Venue};
use super::body::Connections;
use super::condition::Turn;
use super::guardrail::{self, Judgement};
use super::harness::blame;
use super::on_demand::search::Index;
use super::router::ask_router;
use crate::journal::{self, Output};
use crate::json_length;
use crate::machine::{Command, Link, Report, Work, conditions, text_of};
use crate::protocol::limits::MAX_INPUT_BYTES;

/// To an agent, and then the name of its tool.
type ToolPath = (Vec<Link>, String);

/// An agent, with what its tools keep open for as long as it is served.
pub(crate) struct Code {
    pub agent: Agent,
    pub indexes: Indexes,
    connections: Mutex<HashMap<ToolPath, Arc<Connections>>>,
}

/// For the searches of an agent and of those below it. They keep nothing open, so they may outlast its [`Code`].
#[derive(Clone, Default)]
pub(crate) struct Indexes(Arc<Mutex<HashMap<Vec<Link>, Index>>>);

impl Indexes {
    fn of(&self, path: &[Link]) -> Index {
        crate::lock(&self.0).entry(path.to_vec()).or_default().clone()
    }
}

impl Code {
    pub fn new(agent: Agent, indexes: Indexes) -> Self {
        Self { agent, indexes, connections: Mutex::default() }
    }

    pub(super) fn below(&self, path: &[Link]) -> Option<&AgentSpec> {
        let found = path.iter().try_fold(&self.agent, |agent, link| match link {
            Link::Member(name) => agent_spec(agent).members().find(|member| member.name() == name),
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

pub(crate) async fn perform(place: &Place, venue: &dyn Venue, mut command: Command) -> Report {
    let (work, command) = (std::mem::replace(&mut command.work, Work::Discover(Vec::new())), &command);
    let agent =
        place.code.below(&command.path).ok_or_else(|| lasting(&lacks("one of its sub-agents"), ""))?;
    let setting = Setting { place, venue, command, agent };
    match work {
        Work::Model(work) => Box::pin(super::model::step::perform(setting, work)).await,
        Work::Call(call, discovered) => Box::pin(tools::call(setting, call, discovered)).await,
        Work::Step(name) => Box::pin(step::run(setting, name)).await,
        work => {
            let scene = Scene::enter(setting, errand_of(agent, &work)).await?;
            let done = Box::pin(run(&scene, work)).await;
            scene.report(done, Retries::default())
        }
    }
}

fn errand_of(agent: &AgentSpec, work: &Work) -> Errand {
    let with = |tools: &dyn Fn(&ToolSpec) -> bool| {
        let concerned = agent.tools.iter().map(tool_spec).filter(|tool| tools(tool));
        concerned.flat_map(|tool| &tool.credentials).chain(&agent.credentials).cloned().collect()
    };
    let of_user = |task: String| Errand::new(task, Doer::User, agent.credentials.clone());
    let around_calls = |position, declared| {
        let doer = if agent.has_task_at(position) { Doer::User } else { Doer::Runtime };
        Errand::new(agent.hook_task(position), doer, declared)
    };
    match work {
        Work::Hook(position, _) => of_user(agent.hook_task(*position)),
        Work::HookOnReply(_) => of_user(agent.hook_task(Position::AfterModel)),
        Work::CheckCalls { calls, .. } => around_calls(
            Position::BeforeTool,
            with(&|tool| calls.iter().any(|call| call.tool.as_ref() == Some(&tool.name))),
        ),
        Work::CheckResults(_) => around_calls(Position::AfterTool, agent.credentials.clone()),
        Work::Judge { guardrail, is_prompt, .. } => match find_guardrail(agent, guardrail, *is_prompt) {
            Ok(found) => errand_of_guardrail(agent, found, *is_prompt),
            Err(_) => Errand::new(guardrail, Doer::Runtime, BTreeSet::new()),
        },
        Work::Instruct(_) => of_user(agent.instructions_task()),
        Work::Test { question, .. } => {
            let found = conditions(agent).into_iter().find(|own| own.question == *question);
            of_user(found.map_or_else(|| agent.name.clone(), |condition| condition.task))
        }
        Work::Route(_) => of_user(format!("{}_router_fn", agent.name)),
        Work::Discover(_) => {
            Errand::new(&agent.name, Doer::Runtime, with(&|tool| matches!(tool.kind, ToolKind::Mcp(_))))
        }
        Work::Delegate { .. }
        | Work::Queue(_)
        | Work::Model(_)
        | Work::Call(..)
        | Work::Flow
        | Work::Step(_) => Errand::new(&agent.name, Doer::Server, BTreeSet::new()),
    }
}

fn errand_of_guardrail(agent: &AgentSpec, guardrail: &GuardrailSpec, is_prompt: bool) -> Errand {
    let task =
        agent.guardrail_task(guardrail, if is_prompt { Scope::AgentInput } else { Scope::AgentOutput });
    match guardrail.check {
        Check::Pattern { .. } => Errand::new(task, Doer::Runtime, BTreeSet::new()),
        Check::External => Errand::new(task, Doer::Server, agent.credentials.clone()),
        _ if guardrail.name == ANSWER_CHECK => Errand::new(task, Doer::Runtime, agent.credentials.clone()),
        _ => Errand::new(task, Doer::User, agent.credentials.clone()),
    }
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
        Work::Test { question, answer, mut calls, turns, tokens } => {
            let found = conditions(agent).into_iter().find(|own| own.question == question);
            let test = found.ok_or_else(|| lacks("one of its conditions"))?.test;
            for done in calls.iter_mut().filter(|done| test.tools().contains(&&*done.call.name)) {
                drop(scene.make_whole(&mut done.result).await?);
            }
            let ctx = scene.hook_context().await?;
            Turn { harness, ctx, number: turns, tokens, answer: &answer, calls: &calls }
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
        Work::Delegate { prompt, mut media } => {
            for url in &mut media {
                crate::files::fill_in(url, scene.venue).await.map_err(|error| files::unstored(&error))?;
            }
            Ok(Output::Delegated(Box::new(scene.server()?.delegate(&agent.name, prompt, media).await?)))
        }
        Work::Queue(_) | Work::Model(_) | Work::Call(..) | Work::Flow | Work::Step(_) => {
            Err(lacks("a way to do this step"))
        }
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
    check_size(Position::AfterModel, json_length(&reply))?;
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
    if guardrail.check == Check::External {
        let said = scene.server()?.judge(&guardrail.name, text).await?;
        return external_verdict(guardrail, &scene.harness.mask().value(said));
    }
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

/// Anything but a clear verdict fails the run.
fn external_verdict(guardrail: &GuardrailSpec, output: &Value) -> Result<journal::Verdict, ToolError> {
    let said = output.get("result").filter(|result| result.is_object()).unwrap_or(output);
    let given = |key| said.get(key).filter(|value| !value.is_null()).map(text_of);
    match (given("passed").unwrap_or_default().to_lowercase().as_str(), given("fixed_output")) {
        ("true", _) => Ok(journal::Verdict::Passed),
        ("false", Some(fixed)) if guardrail.fixes() => Ok(journal::Verdict::Replaced(fixed)),
        ("false", _) => Ok(journal::Verdict::Refused(
            given("reason").or(given("message")).unwrap_or("It gave no reason.".to_owned()),
        )),
        _ => Err(ToolError::terminal(format!("the guardrail `{}` gave no verdict", guardrail.name))),
    }
}
