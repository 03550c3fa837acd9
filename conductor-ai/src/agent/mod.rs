//! An agent: a model, its instructions, and the tools, hooks and guardrails around it.

mod answer;
mod budget;
mod builder;
mod check;
mod compaction;
mod deadline;
mod jobs;
mod models;
mod on_demand;
mod replayed;
mod tuning;
mod until;
mod wire;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use self::answer::ANSWER_CHECK;
use self::answer::AnswerType;
pub use self::budget::{Budget, BudgetSpec, CHECK_BUDGET, Metering, Price};
pub use self::builder::AgentBuilder;
pub use self::compaction::Compaction;
pub use self::deadline::OnDeadline;
pub use self::jobs::{Duty, FINISH_VIDEO, Job, answer_task, model_task, router_task};
pub use self::models::ServerModel;
pub use self::on_demand::SEARCH_TOOL;
pub use self::replayed::for_replay;
pub use self::tuning::{MIN_THINKING_BUDGET, ReasoningEffort, ToolChoice, Tuning};
pub use self::until::UNTIL;
pub use self::wire::AgentConfig;
use crate::callback::Hooks;
use crate::flow::FlowSpec;
use crate::guardrail::GuardrailSpec;
use crate::schema::Input;
use crate::team::{Team, Test};
use crate::work::Callable;
use crate::{HookContext, Model, ToolDef, ToolError};

const DEFAULT_MAX_TURNS: u32 = 100;
/// The server's.
const DEFAULT_MAX_TOKENS: u32 = 16_384;
/// As long as the server waits for a provider.
const DEFAULT_MODEL_TIMEOUT: Duration = Duration::from_secs(600);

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
    pub metering: Metering,
    pub wait_deadline: Option<(Duration, OnDeadline)>,
    pub until: Option<Test>,
}

impl Agent {
    /// Starts the definition of an agent. Its name is its workflow's name on the server.
    pub fn builder(name: impl Into<String>) -> AgentBuilder {
        AgentBuilder { spec: AgentSpec { name: name.into(), ..AgentSpec::default() }, problems: Vec::new() }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its tools.
    pub fn tools(&self) -> &[ToolDef] {
        &self.0.tools
    }
}

impl AgentSpec {
    /// See [`AgentBuilder::max_turns`].
    pub fn max_turns(&self) -> u32 {
        self.team.as_ref().and_then(Team::turn_limit).or(self.max_turns).unwrap_or(DEFAULT_MAX_TURNS)
    }

    /// See [`AgentBuilder::max_tokens`].
    pub fn max_tokens(&self) -> u32 {
        self.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)
    }

    /// Whether the user has set that.
    pub fn has_own_max_tokens(&self) -> bool {
        self.max_tokens.is_some()
    }

    /// See [`AgentBuilder::model_timeout`].
    pub fn model_timeout(&self) -> Duration {
        self.model_timeout.unwrap_or(DEFAULT_MODEL_TIMEOUT)
    }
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
