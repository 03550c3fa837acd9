//! A task's name, and what a worker does with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::callback::{Hooks, Position};
use crate::guardrail::GuardrailSpec;
use crate::spec::ComputedInstructions;
use crate::team::{Purpose, RouteFn, Test};
use crate::{Model, ToolDef};

/// A task name, and what serves it.
#[derive(Clone, Debug)]
pub struct Job {
    /// The name of the queue and of the task's definition.
    pub task: String,
    /// The secrets that it must be given.
    pub credentials: BTreeSet<String>,
    /// What is done with it.
    pub duty: Duty,
}

/// What a worker does with a task.
#[derive(Clone, Debug, PartialEq)]
pub enum Duty {
    /// Calls a hosted model, and before that the hooks on its messages.
    #[expect(missing_docs, reason = "the names say it")]
    Model { model: Model, hooks: Hooks, on_demand: Arc<[ToolDef]> },
    /// Runs a tool.
    Tool(ToolDef),
    /// Runs any of the pooled tools, and lists those that are loaded.
    OnDemand(Arc<[ToolDef]>),
    /// Runs the chain of one hook, and around tool calls the guardrails of `tools` and the stop condition too.
    #[expect(missing_docs, reason = "the names say it")]
    Hook { position: Position, hooks: Hooks, tools: Vec<ToolDef>, until: Option<Test> },
    /// Asks a function guardrail of the agent.
    Guardrail(GuardrailSpec),
    /// Runs a flow's function, and its steps.
    Flow,
    /// Makes a run's instructions.
    Instructions(ComputedInstructions),
    /// Applies a team's condition.
    #[expect(missing_docs, reason = "the names say it")]
    Condition { test: Test, purpose: Purpose },
    /// Asks a team's router for one of `members`.
    #[expect(missing_docs, reason = "the names say it")]
    Router { route: RouteFn, members: Vec<String> },
    /// Checks the budgets that a task of an earlier format names.
    Budget,
    /// Ends a video task of an earlier format, which the server would leave open.
    FinishVideo,
    /// Nothing: another process serves it.
    External,
}

impl Job {
    /// A task that another process serves.
    pub fn external(task: String) -> Self {
        Self { task, credentials: BTreeSet::new(), duty: Duty::External }
    }

    /// The task that calls `model`, if that is hosted. It gets no secret but the keys.
    pub(super) fn of_model(task: String, model: &Model) -> Option<Self> {
        let credentials =
            model.chain.iter().filter_map(|model| Some(model.credential()?.to_owned())).collect();
        let duty = Duty::Model { model: model.clone(), hooks: Hooks::default(), on_demand: Arc::default() };
        model.is_hosted().then(|| Self { task, credentials, duty })
    }

    /// Whether one queue would have two implementations.
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        self.task == other.task && self.duty != other.duty && self.is_local() && other.is_local()
    }

    /// Whether it runs any of the user's tools, hooks or checks, as the mere call of a model does not.
    pub fn is_local_work(&self) -> bool {
        match &self.duty {
            Duty::Model { hooks, on_demand, .. } => hooks.has(Position::BeforeModel) || !on_demand.is_empty(),
            Duty::Budget | Duty::FinishVideo => false,
            _ => self.is_local(),
        }
    }

    /// Whether our worker serves it.
    pub fn is_local(&self) -> bool {
        self.duty != Duty::External
    }
}
