//! The one task of an agent's tools that are loaded on demand: it searches, runs them, and lists those that are loaded.

mod fit;
pub(super) mod search;

use conductor_ai::__runtime::{Retries, SEARCH_TOOL, ToolKind, tool_spec};
use conductor_ai::{ToolDef, ToolError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Output, Visit, open, tool, unreadable};
use crate::protocol::limits::stored_size;
use crate::protocol::model_call::{OfferedTool, with_settings};
use crate::protocol::on_demand::{DISCOVERED, IS_LISTED, LoadInput, Loaded, SPENT, TOOL_NAME, TOOLS};
use crate::protocol::payload::FORKED_CALL;
use crate::protocol::sealed::guarded;
use crate::worker::Report;

/// Of the loaded tools together. Past that, those that were found first are no longer offered.
const MAX_LOADED_BYTES: usize = 128 * 1024;

pub(super) async fn serve(visit: &Visit<'_>, tools: &[ToolDef], mut input: Map<String, Value>) -> Report {
    if visit.task.step.description.as_deref() != Some(FORKED_CALL) {
        return visit.report(load(tools, input), Retries::default());
    }
    match called(tools, &mut input) {
        Ok(called) => tool::serve(visit, tool_spec(&called), input).await,
        Err(error) => visit.report(Err(error), Retries::default()),
    }
}

/// What to offer of the tools that have been found. `discovered` are those of MCP servers.
pub(super) fn loaded(names: &[String], tools: &[ToolDef], discovered: &[OfferedTool]) -> Vec<OfferedTool> {
    let offered = |name: &String| {
        let own = tools.iter().find(|tool| tool.name() == name && tool_spec(tool).on_demand).map(|tool| {
            OfferedTool {
                name: name.clone(),
                description: tool.description().to_owned(),
                input_schema: fit::fitted(tool.input_schema()),
                is_portable: true,
                is_on_demand: false,
            }
        });
        let found = || discovered.iter().find(|tool| tool.name == *name).cloned();
        own.or_else(found).map(|tool| OfferedTool { is_on_demand: false, ..tool })
    };
    let (mut latest, mut bytes) = (Vec::new(), 0);
    for tool in names.iter().rev().filter_map(offered) {
        bytes += json!(tool).to_string().len();
        if bytes > MAX_LOADED_BYTES && !latest.is_empty() {
            break;
        }
        latest.insert(0, tool);
    }
    latest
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
    Ok(if tool_spec(tool).kind == ToolKind::Search { search::tool(tools, discovered) } else { tool.clone() })
}

/// All the tools of a turn of the server's model.
fn load(tools: &[ToolDef], input: Map<String, Value>) -> Result<Output, ToolError> {
    let input = LoadInput::deserialize(input).map_err(|_| unreadable())?;
    let names = open::<Loaded>(&input.context)?.loaded;
    let loaded = loaded(&names, tools, &discovered(input.discovered.as_deref())?);
    let list = |(model, mut known): (String, Vec<Value>)| {
        known.extend(loaded.iter().map(|tool| {
            with_settings(OfferedTool {
                input_schema: tool.schema_for(&model),
                is_portable: false,
                ..tool.clone()
            })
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
