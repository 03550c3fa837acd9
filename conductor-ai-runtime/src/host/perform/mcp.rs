//! The tools of MCP servers, as a model is offered them and is shown their results.

use conductor_ai::__runtime::{
    Form, IMAGE_KEY, McpSpec, ToolKind, ToolSpec, needs_portable_schemas, tool_problems, tool_spec,
};
use conductor_ai::{ToolDef, ToolError};
use serde_json::{Value, json};

use super::Scene;
use super::tidying::tidy;
use crate::host::body;
use crate::host::harness::blame;
use crate::journal::Discovered;

const MAX_NAME_LENGTH: usize = 64;
/// No provider takes these at a schema's root.
const COMBINERS: [&str; 5] = ["anyOf", "oneOf", "allOf", "not", "$ref"];

/// No tool may have a name that is `taken`.
pub(super) async fn discover(
    scene: &Scene<'_>,
    mut taken: Vec<String>,
) -> Result<Vec<Discovered>, ToolError> {
    let needs_portable = scene.agent.own_models().any(|model| needs_portable_schemas(&model.name));
    let mut found = Vec::new();
    for server in scene.agent.tools.iter().map(tool_spec) {
        let ToolKind::Mcp(mcp) = &server.kind else { continue };
        let listing = list(scene, server)
            .await
            .map_err(|error| blame(&format!("listing the tools of `{}`", server.name), &error))?;
        for tool in wanted(&listing, &server.name, mcp)? {
            // The server's model task overwrites an argument of that name, and a tool is the same for any model.
            let has_method = tool["inputSchema"]["properties"]["method"].is_object();
            let tool = described(tool, &server.name, mcp, needs_portable || has_method);
            if taken.contains(&tool.name) {
                return Err(ToolError::terminal(format!(
                    "two tools are named `{}`; give an MCP server a `prefix`, or leave one out with `only`",
                    tool.name
                )));
            }
            taken.push(tool.name.clone());
            found.push(tool);
        }
    }
    Ok(found)
}

/// It is a call that names no tool.
async fn list(scene: &Scene<'_>, server: &ToolSpec) -> Result<Value, ToolError> {
    let declared = scene.agent.credentials_of(server);
    let (ctx, connections) = (scene.context(&declared, None).await?, scene.connections(&server.name));
    if let Some(conductor) = scene.venue.server().filter(|_| server.is_sent_by_server()) {
        return conductor.list_tools(server).await;
    }
    body::run(&scene.harness, &connections, &body::as_hosted(server), json!({}), &ctx, &declared, None).await
}

fn wanted<'a>(listing: &'a Value, server: &str, mcp: &McpSpec) -> Result<Vec<&'a Value>, ToolError> {
    let tools = || listing.as_array().into_iter().flatten();
    let names: Vec<&str> = tools().map(name_of).collect();
    if let Some(absent) = mcp.only.iter().flatten().find(|name| !names.contains(&name.as_str())) {
        let problem =
            format!("the MCP server `{server}` has no tool `{absent}`; it has {}", names.join(", "));
        return Err(ToolError::terminal(problem));
    }
    Ok(tools().filter(|tool| mcp.only.as_ref().is_none_or(|only| only.contains(name_of(tool)))).collect())
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn described(tool: &Value, server: &str, mcp: &McpSpec, needs_portable: bool) -> Discovered {
    let whole = mcp.prefix.iter().flat_map(|prefix| prefix.chars()).chain(name_of(tool).chars());
    let name: String = whole
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .take(MAX_NAME_LENGTH)
        .collect();
    let mut listed = tool["inputSchema"].as_object().cloned().unwrap_or_default();
    listed.retain(|_, value| !value.is_null());
    let needs_portable = needs_portable || COMBINERS.iter().any(|key| listed.contains_key(*key));
    let schema = Value::from(listed.clone());
    let portable = needs_portable.then(|| reader(&schema)).filter(|reader| tool_problems(reader).is_empty());
    listed.retain(|key, _| !COMBINERS.contains(&key.as_str()));
    listed.insert("type".to_owned(), "object".into());
    listed.entry("properties").or_insert(json!({}));
    listed.entry("required").or_insert(json!([]));
    Discovered {
        description: tool["description"].as_str().filter(|text| !text.is_empty()).unwrap_or(&name).to_owned(),
        name,
        source: server.to_owned(),
        original: name_of(tool).to_owned(),
        is_portable: portable.is_some(),
        offered: portable.as_ref().map_or_else(|| listed.into(), |reader| tool_spec(reader).schema_for("")),
        // It is needed only to decode what a portable one has asked for.
        schema: if portable.is_some() { schema } else { Value::Null },
    }
}

/// A tool that never runs, and knows the portable form of `schema`.
fn reader(schema: &Value) -> ToolDef {
    ToolDef::from_blocking_fn("tool", "A tool.", |_: Value, _| Ok(())).with_input_schema(schema.clone())
}

pub(super) fn arguments(tool: &Discovered, given: Value) -> Result<Value, ToolError> {
    let mut arguments = given;
    if tool.is_portable {
        arguments = tool_spec(&reader(&tool.schema)).decode(arguments, Form::Offered)?;
    } else {
        tidy(&mut arguments, &tool.offered);
    }
    Ok(arguments)
}

/// Its text, its structured content and its images: as a list, unless there is only one of the first two.
pub(super) fn result(reduced: &Value) -> Value {
    let items = || reduced["content"].as_array().into_iter().flatten();
    let text = items().filter_map(|item| item["text"].as_str()).collect::<Vec<_>>().join("\n");
    let image = |item: &Value| {
        Some(
            json!({IMAGE_KEY: format!("data:{};base64,{}", item["mimeType"].as_str()?, item["data"].as_str()?)}),
        )
    };
    let said = [Value::from(text), reduced["structuredContent"].clone()]
        .into_iter()
        .filter(|part| *part != "" && !part.is_null());
    let (mut said, images): (Vec<_>, Vec<_>) = (said.collect(), items().filter_map(image).collect());
    if images.is_empty() && said.len() < 2 {
        said.pop().unwrap_or("".into())
    } else {
        [said, images].concat().into()
    }
}
