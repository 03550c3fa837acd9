//! An agent: a model, its instructions, and the tools, hooks and guardrails around it.

mod answer;
mod budget;
mod builder;
mod check;
mod compaction;
mod deadline;
mod duty;
mod flow;
mod hooks;
mod jobs;
mod models;
mod on_demand;
mod replayed;
mod team;
mod tuning;
mod until;
mod wire;

use std::time::Duration;

pub use self::answer::ANSWER_CHECK;
pub use self::builder::AgentBuilder;
pub use self::duty::{Duty, Job};
pub use self::jobs::{answer_task, model_task, router_task};
pub use self::on_demand::SEARCH_TOOL;
pub use self::replayed::for_replay;
pub use self::team::{Question, TeamTask};
pub use self::tuning::MIN_THINKING_BUDGET;
pub use self::until::UNTIL;
pub use self::wire::AgentConfig;
use crate::spec::{AgentSpec, Team};
use crate::{Agent, ToolDef};

const DEFAULT_MAX_TURNS: u32 = 100;
/// The server's.
const DEFAULT_MAX_TOKENS: u32 = 16_384;
/// As long as the server waits for a provider.
const DEFAULT_MODEL_TIMEOUT: Duration = Duration::from_secs(600);

impl Agent {
    /// Starts the definition of an agent. It is deployed under this name, and its runs are found by it.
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
