//! The ways in which a team's members take over.

use std::collections::{BTreeMap, BTreeSet};

use super::Condition;
use crate::work::Callable;
use crate::{HookContext, Model, ToolError};

/// How a team's members take over. Those that take turns are given the transcript so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Strategy(pub(crate) StrategyKind);

#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its constructor")]
pub enum StrategyKind {
    Sequential(Gates),
    Parallel,
    Handoff,
    Router(Router),
    RoundRobin(Turns),
    Random(Turns),
    Manual(Turns),
    Swarm(Turns, Handoffs),
    PlanExecute(Planner),
}

impl Strategy {
    /// One after another, each with the prompt and the answer before. The last answer is the team's.
    pub fn sequential() -> Self {
        Self::sequential_with(Gates::new())
    }

    /// The same, which may end early.
    pub fn sequential_with(gates: Gates) -> Self {
        Self(StrategyKind::Sequential(gates))
    }

    /// All at once, each with the prompt. The team's answer joins theirs.
    pub fn parallel() -> Self {
        Self(StrategyKind::Parallel)
    }

    /// The team's model names one member after another, and then writes the answer.
    pub fn handoff() -> Self {
        Self(StrategyKind::Handoff)
    }

    /// As [`handoff`](Self::handoff), but the `router` names them.
    pub fn router(router: Router) -> Self {
        Self(StrategyKind::Router(router))
    }

    /// In the order given, over and over. The team's answer is the transcript.
    pub fn round_robin(turns: Turns) -> Self {
        Self(StrategyKind::RoundRobin(turns))
    }

    /// As [`round_robin`](Self::round_robin), in a random order.
    pub fn random(turns: Turns) -> Self {
        Self(StrategyKind::Random(turns))
    }

    /// As [`round_robin`](Self::round_robin), and a person picks each speaker.
    pub fn manual(turns: Turns) -> Self {
        Self(StrategyKind::Manual(turns))
    }

    /// The team's own agent speaks first, and each speaker may transfer to another with a tool.
    ///
    /// When nobody takes over, the team's model writes the answer.
    pub fn swarm(turns: Turns) -> Self {
        Self::swarm_with(turns, Handoffs::new())
    }

    /// The same, with rules for who takes over otherwise.
    pub fn swarm_with(turns: Turns, handoffs: Handoffs) -> Self {
        Self(StrategyKind::Swarm(turns, handoffs))
    }

    /// One member writes a [`Plan`](super::Plan) of calls to the team's tools, which then runs
    /// without a model. The last result is the team's answer.
    pub fn plan_execute(planner: Planner) -> Self {
        Self(StrategyKind::PlanExecute(planner))
    }
}

/// An agent of the team, and a condition on the latest answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    pub agent: String,
    pub condition: Condition,
}

/// Where a [`Strategy::sequential_with`] may end early.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Gates(pub(crate) Vec<Rule>);

impl Gates {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the pipeline after `member`, if `condition` holds for its answer.
    pub fn stop_after(mut self, member: impl Into<String>, condition: Condition) -> Self {
        self.0.push(Rule { agent: member.into(), condition });
        self
    }
}

/// Who takes over in a [`Strategy::swarm_with`] when a speaker has made no transfer.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Handoffs(pub(crate) Vec<Rule>);

impl Handoffs {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes on to `agent` if `condition` holds, unless an earlier handoff applies.
    pub fn pass_to(mut self, agent: impl Into<String>, condition: Condition) -> Self {
        self.0.push(Rule { agent: agent.into(), condition });
        self
    }
}

/// The roles of the members in a [`Strategy::plan_execute`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Planner {
    pub(crate) member: String,
    pub(crate) fallback: Option<String>,
}

impl Planner {
    /// `member` is given the prompt, the tools and the plan's format, and answers with the plan.
    pub fn new(member: impl Into<String>) -> Self {
        Self { member: member.into(), fallback: None }
    }

    /// If the plan is invalid or a step fails, `member` is told what has happened, and answers.
    pub fn fallback(mut self, member: impl Into<String>) -> Self {
        self.fallback = Some(member.into());
        self
    }
}

/// How long a team's members take turns, and who may follow whom.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Turns {
    pub(crate) limit: u32,
    pub(crate) until: Option<Condition>,
    pub(crate) transitions: BTreeMap<String, BTreeSet<String>>,
}

impl Turns {
    /// At most this many. A swarm that wants more ends without an answer.
    pub fn up_to(limit: u32) -> Self {
        Self { limit, until: None, transitions: BTreeMap::new() }
    }

    /// Ends sooner, after the turn in which `condition` holds.
    pub fn until(mut self, condition: Condition) -> Self {
        self.until = Some(self.until.into_iter().fold(condition, Condition::or));
        self
    }

    /// Lets only these agents follow `from`. Any other agent may be followed by all.
    pub fn allow(mut self, from: impl Into<String>, to: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.transitions.entry(from.into()).or_default().extend(to.into_iter().map(Into::into));
        self
    }
}

/// Who names the next member, for [`Strategy::router`].
#[derive(Clone, Debug, PartialEq)]
pub struct Router(pub(crate) Route);

/// A function that names the next member from the transcript.
pub type RouteFn = Callable<(String, HookContext), Result<Option<String>, ToolError>>;

/// The parts of a [`Router`].
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its constructor")]
pub enum Route {
    Model { model: Model, instructions: String },
    Function(RouteFn),
}

impl Router {
    /// A [`Model`] of its own, or one named `provider/model`, with these instructions.
    pub fn model(model: impl Into<Model>, instructions: impl Into<String>) -> Self {
        Self(Route::Model { model: model.into(), instructions: instructions.into() })
    }

    /// A function of the transcript, asked again after every turn. `None` says that the work is done.
    pub fn from_fn<F, Fut>(route: F) -> Self
    where
        F: Fn(String, HookContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<String>, ToolError>> + Send + 'static,
    {
        Self(Route::Function(Callable::from_async(move |(transcript, ctx)| route(transcript, ctx))))
    }
}

impl StrategyKind {
    pub(crate) fn turns(&self) -> Option<&Turns> {
        match self {
            Self::RoundRobin(turns) | Self::Random(turns) | Self::Manual(turns) | Self::Swarm(turns, _) => {
                Some(turns)
            }
            _ => None,
        }
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        match self {
            Self::Sequential(Gates(rules)) | Self::Swarm(_, Handoffs(rules)) => rules,
            _ => &[],
        }
    }

    /// As the server spells it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Sequential(_) => "sequential",
            Self::Parallel => "parallel",
            Self::Handoff => "handoff",
            Self::Router(_) => "router",
            Self::RoundRobin(_) => "round_robin",
            Self::Random(_) => "random",
            Self::Manual(_) => "manual",
            Self::Swarm(..) => "swarm",
            Self::PlanExecute(_) => "plan_execute",
        }
    }

    pub(crate) fn router_model(&mut self) -> Option<&mut Model> {
        if let Self::Router(Router(Route::Model { model, .. })) = self { Some(model) } else { None }
    }

    pub(crate) fn leave_chance_to_caller(&mut self) {
        if let Self::Random(turns) = self {
            *self = Self::Manual(turns.clone());
        }
    }

    pub(crate) fn is_swarm(&self) -> bool {
        matches!(self, Self::Swarm(..))
    }

    pub(crate) fn uses_model(&self) -> bool {
        matches!(self, Self::Handoff | Self::Router(_) | Self::Swarm(..))
    }
}
