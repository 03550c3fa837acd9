//! A tool's call, and the checks before and after it.

use conductor_ai::__runtime::{
    AgentSpec, Changes, MAX_ARGUMENT_DEPTH, Position, TaskKind, ToolKind, ToolSpec, is_too_deep,
    state_changes, tool_spec,
};
use conductor_ai::{ToolCall, ToolError, ToolResult};
use serde_json::{Value, json};

use super::{Doer, Errand, Scene, Setting, lacks, lasting, mcp, reading};
use crate::files::long::READ_TOOL;
use crate::host::arguments::{decode_arguments, form};
use crate::host::on_demand::search;
use crate::host::progress::Notes;
use crate::host::{body, calls};
use crate::journal::{self, CallCheck, Objection, Output, ResultCheck};
use crate::machine::{Report, Subject};
use crate::protocol::model_call::OfferedTool;
use crate::protocol::record::{End, Progress};
use crate::trace::Span;

fn tool_of<'a>(agent: &'a AgentSpec, subject: &Subject) -> Option<&'a ToolSpec> {
    agent.tools.iter().find(|tool| Some(tool.name()) == subject.tool.as_deref()).map(tool_spec)
}

/// `discovered` are the tools of MCP servers that a search may find.
pub(super) async fn call(setting: Setting<'_>, subject: Subject, discovered: Vec<OfferedTool>) -> Report {
    let agent = setting.agent;
    if subject.call.name == READ_TOOL && tool_of(agent, &subject).is_none() {
        return reading::call(setting, subject).await;
    }
    let own = tool_of(agent, &subject)
        .ok_or_else(|| lasting(&lacks(&format!("the tool `{}`", subject.call.name)), &subject.call.name))?;
    let search = (own.kind == ToolKind::Search).then(|| {
        search::tool(&agent.tools, setting.place.code.indexes.of(&setting.command.path), discovered)
    });
    let is_servers = setting.venue.server().is_some() && is_run_by_server(own);
    let hosted = (!is_servers && own.is_sent_by_server()).then(|| body::as_hosted(own));
    let tool = search.as_ref().map(tool_spec).or(hosted.as_ref()).unwrap_or(own);
    let declared =
        if matches!(tool.kind, ToolKind::Task(_)) { [].into() } else { agent.credentials_of(tool) };
    let errand = Errand::new(&own.name, if is_servers { Doer::Server } else { Doer::User }, declared);
    let scene =
        Scene::enter(setting, Errand { arguments: Some(subject.call.arguments.clone()), ..errand }).await?;
    let span = scene.span(|tracer, scope| tracer.tool_call(scope, &subject.call));
    let running = async {
        let (result, changes) = if is_servers {
            run_on_server(&scene, tool, subject).await?
        } else {
            run(&scene, tool, subject, span.as_ref()).await?
        };
        let is_final = tool.output_guardrails.is_empty() && !agent.hooks.has(Position::AfterTool);
        Ok(Output::Returned(scene.shortened(ToolResult::Value(result), Some(tool), is_final).await?, changes))
    };
    let done = running.await;
    scene.report_call(done, tool.retries, span)
}

fn is_run_by_server(tool: &ToolSpec) -> bool {
    tool.is_sent_by_server() || matches!(tool.kind, ToolKind::External | ToolKind::Task(_))
}

fn arguments_of(scene: &Scene<'_>, tool: &ToolSpec, subject: &Subject) -> Result<Value, ToolError> {
    let given = subject.call.arguments.clone();
    match &subject.discovered {
        Some(found) => mcp::arguments(found, given),
        None if scene.agent.has_hosted_model() => tool.decode(given, form(subject.is_decoded)),
        None => decode_arguments(tool, given, subject.is_decoded),
    }
}

async fn run_on_server(
    scene: &Scene<'_>,
    tool: &ToolSpec,
    subject: Subject,
) -> Result<(Value, journal::Changes), ToolError> {
    // The server would send the request without it.
    if tool.is_sent_by_server() {
        scene.context(&scene.agent.credentials_of(tool), None).await?;
    }
    let name = subject.discovered.as_ref().map_or(&subject.call.name, |found| &found.original);
    let call = ToolCall::new(&subject.call.id, name, arguments_of(scene, tool, &subject)?);
    let (result, changes) = scene.server()?.call(scene.agent, tool, call).await?;
    let result = if subject.discovered.is_some() { mcp::result(&result) } else { result };
    Ok((scene.harness.mask().value(result), changes))
}

async fn run(
    scene: &Scene<'_>,
    tool: &ToolSpec,
    subject: Subject,
    span: Option<&Span>,
) -> Result<(Value, journal::Changes), ToolError> {
    let (notes, declared) = (Notes::default(), scene.agent.credentials_of(tool));
    let ctx = scene.context(&declared, Some(notes.clone())).await?;
    let arguments = match (&subject.discovered, arguments_of(scene, tool, &subject)?) {
        (Some(found), arguments) => json!({"tool": found.original, "arguments": arguments}),
        (None, arguments) => arguments,
    };
    let connections = scene.connections(&tool.name);
    let running = body::run(&scene.harness, &connections, tool, arguments, &ctx, &declared, span);
    let result = scene.announcing(&notes, running).await?;
    let result = if subject.discovered.is_some() { mcp::result(&result) } else { result };
    let Changes { updates, removals } = state_changes(&ctx);
    Ok((result, journal::Changes { updates, removals }))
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
        let mut whole = result.clone();
        let _room = scene.make_whole(&mut whole).await?;
        let mut call = Progress { result: Some(whole), withheld: !has_run, ..subject.call.into() };
        let end = calls::review_result(&chain, &agent.hooks, tool, &mut call).await?;
        let mut check = ResultCheck { objection: objection(&mut call, end), replacement: None };
        // What a person has written is sent whole, as it is where there is no hook.
        let is_written = |tool: &ToolSpec| matches!(&tool.kind, ToolKind::Task(task) if matches!(task.kind, TaskKind::Human | TaskKind::Messages));
        if let Some(new) = call.result.filter(|new| !(tool.is_some_and(is_written) && *new == result)) {
            check.replacement = Some(scene.shortened(new, tool, true).await?).filter(|new| *new != result);
        }
        checks.push(check);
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
