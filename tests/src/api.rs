//! What every public type can be used for. A mistake here fails to compile.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use conductor_ai::{self as ai, executor, provider, testing};
use conductor_ai_runtime::dev::evals;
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
shareable!(ai: ApiOperation, Budget, OnDeadline, Price, RunUsage, Sandbox, Skills, SkillsError, Workspace);
shareable!(executor: File, Job, Limit, Limits, Mount, Output);
shareable!(provider: Finish, Live, OfferedTool, Request, Response, Tuning);
shareable!(testing: SchemaError);
shareable!(runtime: AgentClient, AgentRuntime, Config, Deployment, Error, ErrorKind, Event, Health, Outcome);
shareable!(runtime: RunHandle, RunInput, RunResult, Schedule, Status, TokenUsage, Wait, WaitKind, Workflow);
shareable!(runtime: AgentVersion, Finding, RunQuery, RunSummary, ServerCheck, Severity, TimedEvent);
shareable!(runtime: ApprovalReason, BudgetLimit, Conversation, Decision, McpServer, OutcomeKind, PendingCall);
shareable!(runtime: Busy, ConversationSummary, Grant);
shareable!(dev: AgentTest, DevServer, DevServerBuilder, ModelRequest, OfferedTool, Recording, Reply, ScriptedModel);
shareable!(evals: Case, CaseReport, Eval, Evaluator, Failure, Report, Row, Trial);

const fn survives_panics<T: UnwindSafe + RefUnwindSafe>() {}

// As they were released.
const _: () = survives_panics::<(ai::Api, ai::Cli, ai::Http, ai::Mcp, runtime::Error)>();
const _: () = assert!(runtime::ErrorKind::Dev as u8 == 13);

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
        runtime.client().check_server([agent]).await?.is_ready();
        runtime.client().conversation("name", "id").messages().await?;
        runtime.client().conversation("name", "id").branch_before("run", "other").await?;
        futures_util::TryStreamExt::try_next(&mut runtime.client().conversations("name").session("ann"))
            .await?;
        handle.whole_result(&ai::ToolResult::Value("text".into())).await?;
        runtime.client().file("url").await?;
        handle.prompt().await?;
        let test = dev::AgentTest::start().await?;
        dev::Recording::of(&handle).await?.replay(agent, test.config()).await?;
        evals::Eval::new([]).run(runtime, agent).await?.pass_rate();
        wait.approve("").await?;
        runtime.run(agent, "go").await?;
        runtime.client().start_deployed("name", "go").await?;
        runtime.client().schedule("name", "* * * * *", agent, "go").await?;
        runtime.serve([agent], runtime.shutdown()).await
    }
}
