//! Callbacks that log every step of a run, and change nothing.

use conductor_ai::{
    CallOverride, CallbackHandler, CompletedCall, HookContext, HookResult, Message, ToolCall, ToolResult,
    callbacks, tool,
};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

/// Count the words in a text.
#[tool]
fn count_words(text: &str) -> usize {
    text.split_whitespace().count()
}

struct Logger;

#[callbacks]
impl CallbackHandler for Logger {
    async fn on_model_start(&self, messages: Vec<Message>, ctx: &HookContext) -> HookResult<Vec<Message>> {
        println!("[{}] asking the model, with {} messages", ctx.execution_id(), messages.len());
        Ok(None)
    }

    async fn on_tool_start(&self, call: ToolCall, ctx: &HookContext) -> HookResult<CallOverride> {
        println!("[{}] calling {}", ctx.execution_id(), call.name);
        Ok(None)
    }

    async fn on_tool_end(&self, done: CompletedCall, ctx: &HookContext) -> HookResult<ToolResult> {
        let outcome = if matches!(done.result, ToolResult::Value(_)) { "succeeded" } else { "failed" };
        println!("[{}] {} {outcome}", ctx.execution_id(), done.call.name);
        Ok(None)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup =
        Setup::start(calls_then_report([("count_words", json!({"text": "to be or not to be"}))])).await?;

    let agent = setup
        .agent("logged")
        .tool(count_words::tool())
        .callbacks(Logger)
        .on_agent_end(async |answer, ctx| {
            println!("[{}] answered in {} bytes", ctx.execution_id(), answer.len());
            Ok(None)
        })
        .build()?;

    print(&setup.runtime.run(&agent, "How many words are in \"to be or not to be\"?").await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(count_words::tool(), "schemas/logging.json")?)
}
