//! What every public type can be used for. A mistake here fails to compile.

use std::fmt::Debug;

use conductor_ai::{self as ai, provider};
use conductor_ai_runtime::{self as runtime, dev};

const fn is_shareable<T: Debug + Send + Sync + 'static>() {}

macro_rules! shareable {
    ($module:ident: $($name:ident),+) => { $(const _: () = is_shareable::<$module::$name>();)+ };
}

shareable!(ai: Agent, AgentBuilder, Api, ApiError, BuildError, CallOverride, Cli, CompletedCall, Condition);
shareable!(ai: CredentialError, Gates, Guardrail, Handoffs, HookContext, Http, Inbox, Mcp, Media, Message);
shareable!(ai: ModelReply, OnFail, Plan, Planner, ReasoningEffort, RetryPolicy, Router, Secret, State);
shareable!(ai: StateError, StateView, Strategy, TerminalError, ToolCall, ToolContext, ToolContextBuilder);
shareable!(ai: ToolDef, ToolError, ToolResult, Turns, VectorStore, Verdict);
shareable!(ai: Compaction, Image, Model, ModelError, ModelErrorKind, Reasoning, ToolChoice);
shareable!(provider: Finish, Live, Request, Response, Tool, Tuning);
shareable!(runtime: AgentClient, AgentRuntime, Config, Deployment, Error, ErrorKind, Event, Health, Outcome);
shareable!(runtime: RunHandle, RunInput, RunResult, Schedule, Status, TokenUsage, Wait, WaitKind, Workflow);
shareable!(runtime: AgentVersion, Finding, RunQuery, RunSummary, ServerCheck, Severity, TimedEvent);
shareable!(runtime: McpServer);
shareable!(dev: DevServer, DevServerBuilder, ModelRequest, OfferedTool, Reply, ScriptedModel);

#[expect(dead_code, reason = "it only has to compile")]
fn futures_can_be_spawned(
    runtime: &runtime::AgentRuntime,
    agent: &ai::Agent,
    wait: &runtime::Wait,
) -> impl Send {
    async move {
        let handle = runtime.start(agent, "go").await?;
        handle.next_wait().await?;
        handle.status().await?;
        handle.signal("hurry").await?;
        handle.send_message("paid").await?;
        handle.pause().await?;
        handle.resume().await?;
        handle.stop().await?;
        handle.cancel("enough").await?;
        handle.result().await?;
        handle.retry().await?;
        handle.delete().await?;
        runtime.attach(agent, "id").await?;
        runtime.fork(agent, "id", "call").await?;
        runtime.client().run(agent, "go").await?;
        runtime.client().versions("name").await?;
        runtime.client().check_server([agent]).await?;
        wait.approve("").await?;
        runtime.run(agent, "go").await?;
        runtime.client().start_deployed("name", "go").await?;
        runtime.client().schedule("name", "* * * * *", agent, "go").await?;
        runtime.serve([agent], runtime.shutdown()).await
    }
}
