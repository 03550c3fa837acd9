//! An agent and a tool, each of which may hold the other.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{
    AnswerType, BudgetSpec, CliSpec, CodeSpec, Compaction, HttpSpec, McpSpec, Metering, Needs, OnDeadline,
    TaskSpec,
};
use crate::callback::Hooks;
use crate::flow::FlowSpec;
use crate::guardrail::GuardrailSpec;
use crate::model::Tuning;
use crate::retry::Retries;
use crate::schema::Input;
use crate::team::{StrategyKind, Test};
use crate::work::Callable;
use crate::{HookContext, Model, ToolContext, ToolError};

/// Makes a run's instructions from its prompt.
pub type ComputedInstructions = Callable<(String, HookContext), Result<String, ToolError>>;

/// An agent's definition, checked and ready to run. Clones are cheap.
///
/// Two are equal if their settings are, and their tools and hooks are the same code on the same instances.
///
/// ```
/// use conductor_ai::{Agent, tool};
///
/// /// Add two numbers.
/// #[tool]
/// fn add(left: f64, right: f64) -> f64 {
///     left + right
/// }
///
/// let agent = Agent::builder("calculator")
///     .model("provider/model")
///     .instructions("Use the tools for all arithmetic.")
///     .tool(add::tool())
///     .build()?;
/// assert_eq!(agent.tools()[0].name(), "add");
/// # Ok::<(), conductor_ai::BuildError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Agent(pub(crate) Arc<AgentSpec>);

/// The parts of an [`Agent`].
#[derive(Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct AgentSpec {
    pub name: String,
    pub model: Option<Model>,
    pub description: Option<String>,
    pub instructions: String,
    pub tools: Vec<ToolDef>,
    pub credentials: BTreeSet<String>,
    pub hooks: Hooks,
    pub input_guardrails: Vec<GuardrailSpec>,
    pub output_guardrails: Vec<GuardrailSpec>,
    pub computed_instructions: Option<ComputedInstructions>,
    pub team: Option<Team>,
    pub flow: Option<FlowSpec>,
    pub used: Vec<Agent>,
    pub external: bool,
    pub timeout: Option<Duration>,
    pub(crate) answer_type: Option<AnswerType>,
    /// What a provider can enforce of `answer_type`.
    pub answer_schema: Option<Value>,
    /// What decodes that type, as the one field `answer`.
    pub(crate) answer_input: Option<Arc<Input>>,
    pub tuning: Tuning,
    pub model_timeout: Option<Duration>,
    pub(crate) compaction: Option<Compaction>,
    pub(crate) stateful: bool,
    pub(crate) max_turns: Option<u32>,
    pub(crate) max_tokens: Option<u32>,
    /// Until `build()` has given it to the models.
    pub(crate) base_url: Option<String>,
    pub budget: Option<BudgetSpec>,
    pub(crate) metering: Metering,
    pub wait_deadline: Option<(Duration, OnDeadline)>,
    pub until: Option<Test>,
}

/// Leaves out the base URL, which may hold a key.
impl std::fmt::Debug for AgentSpec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("AgentSpec")
            .field("name", &self.name)
            .field("model", &self.model)
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}

/// An agent's members, and how they take over.
#[derive(Clone, Debug, PartialEq)]
pub struct Team {
    pub members: Vec<Agent>,
    pub strategy: StrategyKind,
}

/// A tool, ready to be given to an [`Agent`].
///
/// [`#[tool]`](macro@crate::tool) makes one from a function. The constructors here make one at run
/// time, and the `with_` methods set the options on either. A mistake is held until the agent is
/// built.
///
/// ```
/// use std::time::Duration;
///
/// use conductor_ai::{ToolContext, ToolDef};
/// use serde_json::{Value, json};
///
/// let shout = ToolDef::from_fn("shout", "Say it louder.", async |args: Value, _ctx| {
///     Ok(args["text"].as_str().map(str::to_uppercase))
/// })
/// .with_input_schema(json!({"type": "object", "properties": {"text": {"type": "string"}}}))
/// .with_timeout(Duration::from_secs(5));
///
/// let output = pollster::block_on(shout.call(json!({"text": "hi"}), ToolContext::default()))?;
/// assert_eq!(output, "HI");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ToolDef(pub(crate) Arc<ToolSpec>);

/// A tool's body. It gets decoded arguments.
pub type Handler = Callable<(Value, ToolContext), Result<Value, ToolError>>;

/// Says whether a call needs approval. It gets decoded arguments.
pub type ApprovalRule = Callable<(Value, HookContext), Result<bool, ToolError>>;

/// The parts of a [`ToolDef`].
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, clippy::struct_excessive_bools, reason = "each is described at its setter")]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub kind: ToolKind,
    pub credentials: BTreeSet<String>,
    pub needs: Needs,
    pub approval_required: bool,
    pub approval_when: Option<ApprovalRule>,
    pub sequential: bool,
    pub on_demand: bool,
    pub timeout: Option<Duration>,
    pub retries: Retries,
    pub input_guardrails: Vec<GuardrailSpec>,
    pub output_guardrails: Vec<GuardrailSpec>,
    pub shares_state: bool,
    pub(crate) stateful: bool,
    pub(crate) input: Arc<Input>,
    /// What a deploy says of the set that it is from.
    pub(crate) warnings: Arc<[String]>,
}

/// Who runs a tool.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolKind {
    /// Our worker, with a Rust body.
    Local(Handler),
    /// Another process.
    External,
    /// The server or our worker, by an HTTP request.
    Http(HttpSpec),
    /// The server or our worker, through an MCP server.
    Mcp(McpSpec),
    /// Our worker, as a command.
    Cli(CliSpec),
    /// Our worker, in a sandbox.
    Code(Box<CodeSpec>),
    /// The server, as one of its own tasks, or the loop, as a wait.
    Task(TaskSpec),
    /// Another agent, as a part of the same run unless it is external.
    Agent(Agent),
    /// Our worker, among the tools that are loaded on demand.
    Search,
    /// Nobody: it ends a turn in a swarm, and names who takes over.
    Transfer(String),
}
