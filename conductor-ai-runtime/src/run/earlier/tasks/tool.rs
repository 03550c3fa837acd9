//! A tool's task.

use std::time::{Duration, SystemTime};

use conductor_ai::__runtime::{SetupFault, ToolKind, ToolSpec, state_changes};
use conductor_ai::{ToolCall, ToolError, ToolResult};
use serde_json::{Map, Value, json};

use super::sequence::await_turn;
use super::{Output, Visit, entry, open, unreadable};
use crate::files::long;
use crate::host::arguments::{decode_arguments, form};
use crate::host::body;
use crate::host::progress::Notes;
use crate::machine::text_of;
use crate::protocol::limits::check_whole_result;
use crate::protocol::limits::{NO_ROOM, stored_size};
use crate::protocol::sealed::{seal, tagged};
use crate::run::earlier::protocol::held;
use crate::run::earlier::protocol::leg::agent_of;
use crate::run::earlier::protocol::limits::MAX_INLINE_BYTES;
use crate::run::earlier::protocol::live::{self, Heard, Progress, call_id};
use crate::run::earlier::protocol::outputs::changes_in;
use crate::run::earlier::protocol::payload::{
    CALL_INFO, CallInfo, FATAL, FORKED_CALL, LISTING_CONTEXT, LONE_CALL, StepInput, output,
};
use crate::run::earlier::protocol::record::{Context, Origin, Record};
use crate::trace::Span;
use crate::worker::Report;

/// After this long, a call that could not be dealt with is tried again.
const PAUSE: Duration = Duration::from_secs(1);
/// It travels in a URL.
const MAX_FATAL_CHARS: usize = 500;

/// The workflow and the way in it by which a call has come.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Fork,
    Shortcut,
    /// A workflow that the server compiled, such as one that another SDK deployed.
    Server,
}

pub(super) async fn serve(visit: &Visit<'_>, tool: &ToolSpec, input: Map<String, Value>) -> Report {
    let source = match visit.task.step.description.as_deref() {
        Some(FORKED_CALL) => Source::Fork,
        Some(LONE_CALL) => Source::Shortcut,
        _ => Source::Server,
    };
    let (mut info, arguments) = match read(tool, source, input) {
        Ok(read) => read,
        Err(error) => return visit.report(Err(error), tool.retries),
    };
    let later = || Report::HandBack { output: visit.task.output_data.clone(), delay: PAUSE };
    if !info.after.is_empty() {
        match Box::pin(await_turn(visit, &info.after, &mut info.context.state)).await {
            Ok(true) => {}
            Err(error) if !error.is_retryable() => {
                return visit.report(Err(super::of_server(&error)), tool.retries);
            }
            _ => return later(),
        }
    }
    let (root, mut span) = (visit.root(&info.context).to_owned(), None);
    let result = call(visit, tool, source, info, arguments, &mut span).await;
    let fatal = result
        .as_ref()
        .err()
        .filter(|error| error.is_fatal())
        .map(|error| visit.harness.mask().text(&error.to_string()));
    let mut report = visit.report(result, tool.retries);
    if let Some(mut span) = span {
        if let Report::Retry { reason, .. } | Report::Failed { reason, .. } = &report {
            span.set_result(&ToolResult::Error(reason.clone()));
        }
        span.end(SystemTime::now());
        if let Report::Done(output) | Report::Failed { output, .. } = &mut report {
            output.insert(output::TRACED.to_owned(), true.into());
        }
    }
    if let Some(fatal) = fatal
        && Box::pin(end_run(visit, &root, &tool.name, &fatal)).await
    {
        return later();
    }
    if let (Source::Shortcut, Report::Done(output) | Report::Failed { output, .. }) = (source, &mut report) {
        let outcome = outcome(output);
        output.entry(output::OUTCOME).or_insert(outcome.into());
    }
    report
}

/// A call's task is optional, so its failure would end nothing. One that is cancelled with its run is made again by a retry.
///
/// Says whether the run has ended, or may after another attempt.
async fn end_run(visit: &Visit<'_>, root: &str, tool: &str, error: &str) -> bool {
    let error: String = error.chars().take(MAX_FATAL_CHARS).collect();
    match visit.host.desk.api.cancel(root, &format!("{FATAL}the tool `{tool}` failed: {error}")).await {
        Err(error) if !error.is_retryable() => {
            tracing::error!(%error, "the run cannot be ended for a fatal error, so its model is told");
            false
        }
        _ => true,
    }
}

fn outcome(output: &Output) -> String {
    let result = output
        .get("error")
        .map_or_else(|| json!({"value": output.get("result")}), |error| json!({"error": error}));
    seal(&json!({"result": result, "changes": [changes_in(output)]}))
}

/// Adds the result to the `output` of the task `reference`, which may take `share` bytes.
///
/// A large one is sealed here and held, so that no later step has to repeat it.
fn with_result(
    mut output: Output,
    result: Value,
    reference: &str,
    share: usize,
) -> Result<Output, ToolError> {
    let holding = held::holding(reference, &ToolResult::Value(result.clone()));
    let (bytes, changes) = (stored_size(&holding), changes_in(&output));
    if bytes + stored_size(&seal(&changes)) > share {
        return Err(ToolError::terminal(NO_ROOM));
    }
    if bytes <= MAX_INLINE_BYTES {
        output.insert("result".to_owned(), result);
        return Ok(output);
    }
    let outcome =
        json!({"result": held::placeholder(), "at": reference, "bytes": bytes, "changes": [changes]});
    Ok([(output::OUTCOME, json!(seal(&outcome))), (output::HELD, json!([holding]))]
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect())
}

fn read(
    tool: &ToolSpec,
    source: Source,
    input: Map<String, Value>,
) -> Result<(CallInfo, Map<String, Value>), ToolError> {
    match source {
        Source::Fork => {
            let sealed = |key| input.get(key).and_then(Value::as_str);
            let mut info: CallInfo = open(sealed(CALL_INFO).ok_or_else(unreadable)?)?;
            // A model's arguments stand at this level for any other kind of tool.
            if let (ToolKind::Mcp(_), Some(context)) = (&tool.kind, sealed(LISTING_CONTEXT)) {
                info.context = Context { origin: None, ..open(context)? };
            }
            Ok((info, input))
        }
        Source::Shortcut => from_shortcut(input),
        Source::Server => Ok(from_server_workflow(input, tool)),
    }
}

async fn call(
    visit: &Visit<'_>,
    tool: &ToolSpec,
    source: Source,
    mut info: CallInfo,
    arguments: Map<String, Value>,
    span: &mut Option<Span>,
) -> Result<Output, ToolError> {
    let is_ours = source != Source::Server;
    let Context { leg, origin, session, .. } = &info.context;
    let made = ToolCall::new(info.id.unwrap_or_default(), &tool.name, arguments.into());
    if is_ours {
        visit.check_credentials(tool, &info.credentials)?;
        visit.check_arguments(tool, &made.arguments, form(info.decoded), leg.as_ref()).await?;
    }
    info.credentials.extend(tool.credentials.iter().cloned());
    visit.mind_timeout(leg.as_ref()).await;
    *span = visit.span(origin.as_ref(), session.as_deref(), |tracer, scope| {
        let mut shown = made.clone();
        shown
            .arguments
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, _| !key.starts_with("_agent_")));
        tracer.tool_call(scope, &shown)
    });
    let notes = Notes::default();
    let ctx = visit.context(&info.context, &info.credentials, Some(notes.clone())).await?;
    let arguments = decode_arguments(tool, made.arguments, info.decoded)?;

    let origin = Origin {
        root: visit.root(&info.context).to_owned(),
        ..info.context.origin.clone().unwrap_or_default()
    };
    let running = Box::pin(body::run(
        &visit.harness,
        &visit.host.connections,
        tool,
        arguments,
        &ctx,
        &info.credentials,
        span.as_ref(),
    ));
    let send = |notes| Box::pin(send_progress(visit, &origin, &made.id, notes));
    let mut result = notes.sent_during(&visit.harness, send, running).await?;
    // Such a run stores nothing apart from its steps.
    let (outputs, shown) = long::outputs(Some(tool), &mut result);
    for output in outputs {
        *output = long::without_middle(text_of(output), shown).into();
    }
    check_whole_result(&result).map_err(ToolError::terminal)?;
    if let Some(span) = span {
        span.set_result(&ToolResult::Value(result.clone()));
    }

    let mut output = Output::new();
    let changes = state_changes(&ctx);
    if !changes.updates.is_empty() {
        let updates = changes.updates.into();
        output.insert(output::UPDATES.to_owned(), if is_ours { tagged(updates) } else { updates });
    }
    if !changes.removals.is_empty() {
        if !is_ours {
            return Err(SetupFault::new(
                "a workflow that another SDK has deployed cannot remove a key from the state",
            )
            .into());
        }
        output.insert(output::REMOVALS.to_owned(), changes.removals.into());
    }
    match info.share {
        Some(share) => with_result(output, result, &visit.task.reference_task_name, share),
        None => Ok(entry("result", result).into_iter().chain(output).collect()),
    }
}

fn from_shortcut(input: Map<String, Value>) -> Result<(CallInfo, Map<String, Value>), ToolError> {
    let StepInput { mut id, context, credentials, arguments, record, share, .. } =
        serde_json::from_value(input.into()).map_err(|_| unreadable())?;
    let arguments = if let Some(record) = record {
        let call = open::<Record>(&record)?.calls.pop().ok_or_else(unreadable)?.call;
        id = Some(call.id);
        serde_json::from_value(call.arguments).map_err(|_| unreadable())?
    } else {
        let mut arguments = arguments.unwrap_or_default();
        // The server puts the tool's name there.
        arguments.remove("method");
        arguments
    };
    Ok((
        CallInfo { id, context: open(&context)?, credentials, decoded: false, share, after: Vec::new() },
        arguments,
    ))
}

fn from_server_workflow(mut input: Map<String, Value>, tool: &ToolSpec) -> (CallInfo, Map<String, Value>) {
    if input.get("method").is_some_and(|method| *method == *tool.name) {
        input.remove("method");
    }
    let state =
        input.remove("_agent_state").and_then(|state| serde_json::from_value(state).ok()).unwrap_or_default();
    let context = Context { state, ..Context::default() };
    (
        CallInfo {
            id: None,
            context,
            credentials: [].into(),
            decoded: false,
            share: None,
            after: Vec::new(),
        },
        input,
    )
}

/// Nothing depends on it, so a failure is left at that.
async fn send_progress(visit: &Visit<'_>, origin: &Origin, id: &str, notes: Vec<(u64, String)>) {
    let progress = Progress {
        call: call_id(&visit.task.workflow_instance_id, &visit.task.reference_task_name),
        agent: agent_of(&visit.task.workflow_type).to_owned(),
        id: id.to_owned(),
        notes,
    };
    drop(live::send(&visit.host.desk.api, origin, Heard::Progress(progress)).await);
}
