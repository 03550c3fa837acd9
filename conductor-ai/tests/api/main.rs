//! The public API, without a server.

#![deny(warnings)]

mod approval_rules;
mod building;
mod decoding;
mod errors;
mod properties;
mod schemas;
mod signatures;

use conductor_ai::{ToolContext, ToolDef};
use serde_json::Value;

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
