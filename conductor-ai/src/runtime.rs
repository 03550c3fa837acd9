//! What `conductor-ai-runtime` needs to see. It changes with that crate, so nothing else may use it.

use std::sync::Arc;

use serde_json::Value;

pub use crate::agent::{
    ANSWER_CHECK, AgentConfig, Duty, Job, MIN_THINKING_BUDGET, Question, SEARCH_TOOL, TeamTask, UNTIL,
    answer_task, for_replay, model_task, router_task,
};
pub use crate::callback::{Hook, Hooks, Position};
pub use crate::context::{
    Cancellation, Changes, ContextParts, Incarnation, Link, SetupFaults, Values, state_of,
};
pub use crate::decode::{Form, MAX_DEPTH as MAX_ARGUMENT_DEPTH, is_too_deep};
pub use crate::flow::{FlowLink, FlowRequest, FlowSpec, Mishap, StepBody, conform_to, text_of_input};
pub use crate::guardrail::{Check, GuardrailSpec, Scope};
pub use crate::headers::Headers;
pub use crate::length::json_length;
pub use crate::model::{
    Family, IMAGE_KEY, IMAGE_TYPES, Key, ModelSpec, ServerModel, TokenSource, Tuning, data_url,
    split_data_url,
};
use crate::provider::Live;
pub use crate::retry::Retries;
pub use crate::sandbox::{Backend, SandboxSpec};
use crate::schema::rules::Provider;
pub use crate::schema::shape::Pattern;
pub use crate::schema::source::target as reference_target;
pub use crate::setup::SetupFault;
pub use crate::spec::{
    AgentSpec, BudgetSpec, CliSpec, CodeSpec, ComputedInstructions, HttpSpec, McpServer, McpSpec, TaskKind,
    TaskSpec, ToolKind, ToolSpec, layout,
};
pub use crate::team::{MAX_PLAN_STEPS, Purpose, Route, RouteFn, StrategyKind, Test};
pub use crate::work::{BoxFuture, Work};
use crate::workspace::Opened;
use crate::{
    Agent, CredentialError, FlowError, HookContext, Model, ToolContext, ToolDef, ToolError, Workspace,
};

/// The parts of an agent.
pub fn agent_spec(agent: &Agent) -> &Arc<AgentSpec> {
    &agent.0
}

/// The parts of a tool.
pub fn tool_spec(tool: &ToolDef) -> &ToolSpec {
    &tool.0
}

/// What `build()` would refuse of a tool.
pub fn tool_problems(tool: &ToolDef) -> Vec<String> {
    tool.0.problems(&std::collections::BTreeSet::new())
}

/// A model, and then its fallbacks.
pub fn model_chain(model: &Model) -> &[ModelSpec] {
    &model.chain
}

/// A tool's portable schema, as the provider of `model` takes it.
pub fn adapt_schema(schema: Value, model: &str) -> Value {
    Provider::of_model(model).adapt(schema)
}

/// Whether the provider of `model` refuses much of JSON Schema, so that a discovered tool needs the portable form.
pub fn needs_portable_schemas(model: &str) -> bool {
    Provider::of_model(model) == Provider::Gemini
}

/// Passes each piece on as text and reasoning, of which one is empty.
pub fn live_to(listener: impl Fn(&str, &str) + Send + Sync + 'static) -> Live {
    Live(Some(Arc::new(listener)))
}

/// What has been done to a context's state.
pub fn state_changes(ctx: &ToolContext) -> Changes {
    ctx.state().changes()
}

/// The same context for one `part` of its task, which has an idempotency key of its own.
pub fn narrowed(ctx: &HookContext, part: &dyn std::fmt::Display) -> HookContext {
    ctx.narrowed(part)
}

/// The error for a declared credential that has not arrived.
pub fn missing_credential(name: &str) -> CredentialError {
    CredentialError::missing(name)
}

/// The same on the embedded engine.
pub fn unset_credential(name: &str) -> CredentialError {
    CredentialError::unset(name)
}

/// The same failure in other words.
pub fn reworded(error: &ToolError, message: String) -> ToolError {
    error.reworded(message)
}

/// The `error` of code that had `ctx`, as a [`SetupFault`] if it repeats the text of one that `ctx` has given.
pub fn traced_to_setup(ctx: &ToolContext, error: ToolError) -> ToolError {
    ctx.faults().trace(error)
}

/// The folder in which a call works, which is made if it is missing. It blocks.
pub fn open_workspace(workspace: &Workspace, ctx: &ToolContext) -> Result<Opened, ToolError> {
    workspace.open(ctx)
}

/// The error of a flow's step with this number.
pub fn step_error(mishap: Mishap, message: String, step: usize) -> FlowError {
    FlowError::of(mishap, message, Some(step))
}

/// That number.
pub fn origin_of(error: &FlowError) -> Option<usize> {
    error.origin()
}
