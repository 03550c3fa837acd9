//! The public API, without a server.

#![deny(warnings)]

mod approval_rules;
mod building;
mod conformance;
mod decoding;
mod documents;
mod errors;
mod files;
mod flows;
mod generated;
mod injected;
mod properties;
mod schemas;
mod signatures;
mod skills;

use conductor_ai::{ToolContext, ToolDef};
use serde_json::{Value, json};

/// The tool's result, or its error's message.
fn call(tool: &ToolDef, arguments: Value) -> Result<Value, String> {
    pollster::block_on(tool.call(arguments, ToolContext::default())).map_err(|error| error.to_string())
}

/// A tool whose one parameter, `x`, is a `T`, and which returns it.
fn taking<T>() -> ToolDef
where
    T: serde::de::DeserializeOwned + serde::Serialize + schemars::JsonSchema,
{
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct One<T> {
        x: T,
    }
    ToolDef::from_blocking_fn("take", "Take it.", |one: One<T>, _| Ok(one.x))
}

/// A tool whose one parameter, `x`, has a hand-written schema, and which returns it. References
/// are to the schema's own `$defs`.
fn described(mut schema: Value) -> (ToolDef, Value) {
    let definitions = schema.as_object_mut().and_then(|schema| schema.remove("$defs"));
    let root = json!({"type": "object", "properties": {"x": schema}, "required": ["x"], "$defs": definitions.unwrap_or(json!({}))});
    let tool =
        ToolDef::from_blocking_fn("take", "Take it.", |arguments: Value, _| Ok(arguments["x"].clone()));
    (tool.with_input_schema(root.clone()), root)
}
