//! A tool's call, and the checks before and after it.

use std::time::SystemTime;

use conductor_ai::__runtime::{
    AgentSpec, Changes, MAX_ARGUMENT_DEPTH, Position, Retries, ToolKind, ToolSpec, is_too_deep,
    state_changes, tool_spec,
};
use conductor_ai::{ToolError, ToolResult};
use serde_json::Value;

use super::{Place, Scene, lacks, mcp};
use crate::host::on_demand::search;
use crate::host::progress::Notes;
use crate::host::tool::form;
use crate::host::{body, calls};
use crate::journal::{self, Bulletin, CallCheck, Objection, Output, ResultCheck};
use crate::machine::{Command, Report, Subject};
use crate::protocol::model_call::OfferedTool;
use crate::protocol::record::{End, Progress};
use crate::trace::Span;

fn tool_of<'a>(agent: &'a AgentSpec, subject: &Subject) -> Option<&'a ToolSpec> {
    agent.tools.iter().find(|tool| Some(tool.name()) == subject.tool.as_deref()).map(tool_spec)
}

/// `discovered` are the tools of MCP servers that a search may find.
pub(super) async fn call(
    place: &Place,
    command: &Command,
    agent: &AgentSpec,
    subject: Subject,
    discovered: Vec<OfferedTool>,
) -> Report {
    let own = tool_of(agent, &subject);
    let search =
        own.filter(|tool| tool.kind == ToolKind::Search).map(|_| search::tool(&agent.tools, discovered));
    let remote =
        own.filter(|tool| matches!(tool.kind, ToolKind::Http(_) | ToolKind::Mcp(_))).map(body::as_hosted);
    let tool = search.as_ref().map(tool_spec).or(remote.as_ref()).or(own);
    let declared = tool.map(|tool| agent.credentials_of(tool)).unwrap_or_default();
    let scene =
        Scene::enter(place, command, agent, subject.tool.as_deref().unwrap_or_default(), &declared).await;
    let Some(tool) = tool else {
        return scene.report(Err(lacks(&format!("the tool `{}`", subject.call.name))), Retries::default());
    };
    let mut span = scene.span(|tracer, scope| tracer.tool_call(scope, &subject.call));
    let report = scene.report(run(&scene, tool, subject, span.as_mut()).await, tool.retries);
    if let Some(mut span) = span {
        if let Err(failure) = &report {
            span.set_result(&ToolResult::Error(failure.message.clone()));
        }
        span.end(SystemTime::now());
    }
    report
}

async fn run(
    scene: &Scene<'_>,
    tool: &ToolSpec,
    subject: Subject,
    span: Option<&mut Span>,
) -> Result<Output, ToolError> {
    let (notes, declared) = (Notes::default(), scene.agent.credentials_of(tool));
    let ctx = scene.context(&declared, Some(notes.clone())).await?;
    let arguments = match &subject.discovered {
        Some(found) => mcp::request(found, subject.call.arguments)?,
        None => tool.decode(subject.call.arguments, form(subject.is_decoded))?,
    };
    let connections = scene.connections(&tool.name);
    let running = body::run(&scene.harness, &connections, tool, arguments, &ctx, &declared, span);
    let announce = |notes: Vec<(u64, String)>| {
        for (number, text) in notes {
            (scene.place.announce)(scene.command.step, Bulletin::Progress(number, text));
        }
        std::future::ready(())
    };
    let result = notes.sent_during(&scene.harness, announce, running).await?;
    let result = if subject.discovered.is_some() { mcp::result(&result) } else { result };
    let Changes { updates, removals } = state_changes(&ctx);
    Ok(Output::Returned(ToolResult::Value(result), journal::Changes { updates, removals }))
}

/// Of arguments from a hook, which a journal could not be read back with.
pub(super) fn check_depth(arguments: &Value) -> Result<(), ToolError> {
    if is_too_deep(arguments, MAX_ARGUMENT_DEPTH) {
        return Err(ToolError::terminal(format!(
            "a hook's arguments are over {MAX_ARGUMENT_DEPTH} levels deep; flatten them"
        )));
    }
    Ok(())
}

pub(super) async fn check_calls(
    scene: &Scene<'_>,
    subjects: Vec<Subject>,
    are_decided: bool,
) -> Result<Output, ToolError> {
    let (agent, chain, mut checks) = (scene.agent, scene.chain(Position::BeforeTool).await?, Vec::new());
    for subject in subjects {
        let (tool, chain) = (tool_of(agent, &subject), chain.for_call(subject.index));
        let mut call = Progress { decoded: subject.is_decoded, ..subject.call.into() };
        let end = calls::before(&chain, &agent.hooks, tool, &mut call).await?;
        // Whoever has given the arguments is not asked about them.
        if let Some(tool) =
            tool.filter(|tool| call.result.is_none() && !are_decided && tool.may_need_approval())
        {
            calls::prepare_approval(&chain, tool, &mut call, &tool.credentials, &|| scene.bare_context())
                .await?;
        }
        check_depth(&call.call.arguments)?;
        checks.push(CallCheck {
            objection: objection(&mut call, end),
            arguments: call.call.arguments,
            is_decoded: call.decoded,
            result: call.result,
            concern: call.review,
            needs_approval: call.asks,
        });
    }
    Ok(Output::CallsChecked(checks))
}

pub(super) async fn check_results(
    scene: &Scene<'_>,
    results: Vec<(Subject, ToolResult, bool)>,
) -> Result<Output, ToolError> {
    let (agent, chain, mut checks) = (scene.agent, scene.chain(Position::AfterTool).await?, Vec::new());
    for (subject, result, has_run) in results {
        let (tool, chain) = (tool_of(agent, &subject), chain.for_call(subject.index));
        let mut call = Progress { result: Some(result.clone()), withheld: !has_run, ..subject.call.into() };
        let end = calls::review_result(&chain, &agent.hooks, tool, &mut call).await?;
        checks.push(ResultCheck {
            objection: objection(&mut call, end),
            replacement: call.result.filter(|new| *new != result).map(calls::within_limits),
        });
    }
    Ok(Output::ResultsChecked(checks))
}

fn objection(call: &mut Progress, end: Option<End>) -> Option<Objection> {
    let last = end.map(|End { guardrail, reason, .. }| Objection {
        guardrail,
        reason,
        key: String::new(),
        max_retries: None,
    });
    last.or(call.refusal.take().map(|refusal| Objection {
        guardrail: refusal.guardrail,
        reason: refusal.reason,
        key: refusal.key,
        max_retries: Some(refusal.max_retries),
    }))
}
