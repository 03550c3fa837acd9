//! The tools that are offered only once a search has found them.

mod fit;
pub(crate) mod search;

use conductor_ai::__runtime::tool_spec;
use conductor_ai::ToolDef;

use crate::json_length;
use crate::protocol::model_call::OfferedTool;

/// Of the loaded tools together. Past that, those that were found first are no longer offered.
const MAX_LOADED_BYTES: usize = 128 * 1024;

/// What to offer of the tools that have been found. `discovered` are those of MCP servers.
pub(crate) fn loaded(names: &[String], tools: &[ToolDef], discovered: &[OfferedTool]) -> Vec<OfferedTool> {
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
        bytes += json_length(&tool);
        if bytes > MAX_LOADED_BYTES && !latest.is_empty() {
            break;
        }
        latest.insert(0, tool);
    }
    latest
}
