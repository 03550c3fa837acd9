//! An agent that hands its work to others.

mod check;
mod condition;
mod plan;
mod strategy;

pub use self::condition::{Condition, Test};
pub use self::plan::Purpose;
use self::strategy::Route;
pub use self::strategy::{RouteFn, Router, Rule, Strategy, Turns};
use crate::{Agent, AgentBuilder};

/// An agent's members, and how they take over.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Team {
    pub members: Vec<Agent>,
    pub strategy: Strategy,
}

impl AgentBuilder {
    /// Makes it a team, whose `members` take over by `strategy`.
    ///
    /// Each member keeps its own tools, credentials, hooks and guardrails, and may be a team itself.
    /// They share the run's state and session id.
    ///
    /// ```
    /// use conductor_ai::{Agent, Strategy};
    ///
    /// let writer = Agent::builder("writer").model("openai/gpt-4o-mini").instructions("Draft it.").build()?;
    /// let editor = Agent::builder("editor").model("openai/gpt-4o-mini").instructions("Shorten it.").build()?;
    /// let desk = Agent::builder("desk").agents([writer, editor], Strategy::Sequential(vec![])).build()?;
    /// # Ok::<(), conductor_ai::BuildError>(())
    /// ```
    pub fn agents(mut self, members: impl IntoIterator<Item = Agent>, strategy: Strategy) -> Self {
        self.spec.team = Some(Team { members: members.into_iter().collect(), strategy });
        self
    }
}
