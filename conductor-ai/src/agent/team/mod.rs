//! An agent that hands its work to others.

mod check;
mod swarm;
mod tasks;

pub use self::tasks::{Question, TeamTask};
use super::AgentBuilder;
use crate::spec::Team;
use crate::team::{MAX_PLAN_STEPS, Route, StrategyKind};
use crate::{Agent, Strategy};

impl Team {
    /// Whether `to` may speak after `from`.
    pub fn permits(&self, from: &str, to: &str) -> bool {
        let allowed = self.strategy.turns().and_then(|turns| turns.transitions.get(from));
        allowed.is_none_or(|allowed| allowed.contains(to))
    }

    /// The names of its planner and its fallback, if it runs plans.
    pub fn planners(&self) -> Option<(&str, Option<&str>)> {
        let StrategyKind::PlanExecute(planner) = &self.strategy else { return None };
        Some((&planner.member, planner.fallback.as_deref()))
    }

    /// Its router, if it has one.
    pub fn route(&self) -> Option<&Route> {
        if let StrategyKind::Router(router) = &self.strategy { Some(&router.0) } else { None }
    }

    pub(crate) fn turn_limit(&self) -> Option<u32> {
        // A turn for each step, and one for the answer.
        self.strategy.turns().map(|turns| turns.limit).or(self.planners().map(|_| MAX_PLAN_STEPS + 1))
    }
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
    /// let writer = Agent::builder("writer").model("provider/model").instructions("Draft it.").build()?;
    /// let editor = Agent::builder("editor").model("provider/model").instructions("Shorten it.").build()?;
    /// let desk = Agent::builder("desk").agents([writer, editor], Strategy::sequential()).build()?;
    /// # Ok::<(), conductor_ai::BuildError>(())
    /// ```
    pub fn agents(mut self, members: impl IntoIterator<Item = Agent>, strategy: Strategy) -> Self {
        let earlier =
            self.spec.team.replace(Team { members: members.into_iter().collect(), strategy: strategy.0 });
        self.problems
            .extend(earlier.map(|_| "`agents` is called twice; name all members in one call".to_owned()));
        self
    }

    /// Makes it stand for the agent of this name that is already deployed, by any program or SDK.
    ///
    /// It can be a member or a tool, takes only a `description`, and needs Conductor. Each call starts the
    /// version that is then current in its domain, as a separate run.
    pub fn external(mut self) -> Self {
        self.spec.external = true;
        self
    }
}
