//! The one task of an agent's tools that are loaded on demand: it searches, runs them, and lists those that are loaded.

use conductor_ai::__runtime::{Retries, SEARCH_TOOL, ToolKind, tool_spec};
use conductor_ai::{ToolDef, ToolError};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Output, Visit, open, tool, unreadable};
use crate::host::on_demand::{loaded, search};
use crate::protocol::limits::stored_size;
use crate::protocol::sealed::guarded;
use crate::run::earlier::protocol::model_call::OfferedTool;
use crate::run::earlier::protocol::on_demand::{
    DISCOVERED, IS_LISTED, LoadInput, Loaded, SPENT, TOOL_NAME, TOOLS,
};
use crate::run::earlier::protocol::payload::FORKED_CALL;
use crate::worker::Report;

pub(super) async fn serve(visit: &Visit<'_>, tools: &[ToolDef], mut input: Map<String, Value>) -> Report {
    if visit.task.step.description.as_deref() != Some(FORKED_CALL) {
        return visit.report(load(tools, input), Retries::default());
    }
    match called(tools, &mut input) {
        Ok(called) => tool::serve(visit, tool_spec(&called), input).await,
        Err(error) => visit.report(Err(error), Retries::default()),
    }
}

fn called(tools: &[ToolDef], input: &mut Map<String, Value>) -> Result<ToolDef, ToolError> {
    let discovered = discovered(input.remove(DISCOVERED).as_ref().and_then(Value::as_str))?;
    let name = input.get(TOOL_NAME).and_then(Value::as_str).ok_or_else(unreadable)?;
    let Some(tool) = tools.iter().find(|tool| tool.name() == name) else {
        return Err(ToolError::terminal(format!(
            "There is no tool `{name}`. Find one with `{SEARCH_TOOL}`."
        )));
    };
    if tool_spec(tool).needs_workflow() && input.get(IS_LISTED) != Some(&Value::Bool(true)) {
        return Err(ToolError::terminal(format!(
            "`{name}` needs checks that were added after this run began, so only a new run can call it."
        )));
    }
    Ok(if tool_spec(tool).kind == ToolKind::Search {
        search::tool(tools, search::Index::default(), discovered)
    } else {
        tool.clone()
    })
}

/// All the tools of a turn of the server's model.
fn load(tools: &[ToolDef], input: Map<String, Value>) -> Result<Output, ToolError> {
    let input = LoadInput::deserialize(input).map_err(|_| unreadable())?;
    let names = open::<Loaded>(&input.context)?.loaded;
    let loaded = loaded(&names, tools, &discovered(input.discovered.as_deref())?);
    let list =
        |(model, mut known): (String, Vec<Value>)| {
            known.extend(loaded.iter().map(|tool| {
                OfferedTool::for_server(&tool.name, &tool.description, &tool.schema_for(&model))
            }));
            known
        };
    let lists = guarded(input.models.into_iter().zip(input.known).map(list).collect());
    let spent = input.spent.unwrap_or(0) + stored_size(&lists.to_string());
    Ok(Output::from_iter([(TOOLS.to_owned(), lists), (SPENT.to_owned(), spent.into())]))
}

fn discovered(sealed: Option<&str>) -> Result<Vec<OfferedTool>, ToolError> {
    Ok(sealed.map(open).transpose()?.unwrap_or_default())
}
