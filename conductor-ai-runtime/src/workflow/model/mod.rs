//! The one place where a model call is made: an agent's, a router's, a judge's or a team's.

mod hosted;
mod server;

use conductor_ai::__runtime::{AgentSpec, Tuning, model_chain, model_task};
use conductor_ai::Model;
use serde_json::Value;

use super::chain::Chain;
use super::expr::{Expr, StepRef};
use super::task::Task;
use crate::protocol::model_call::Shortcuts;

pub(super) struct ModelCall<'a> {
    pub model: &'a Model,
    /// The queue of our worker's task, if the model is hosted.
    pub task: String,
    pub max_tokens: u32,
    pub tuning: Tuning,
    pub conversation: Conversation,
    /// The run's context, if the model speaks for the agent and so may be heard live.
    pub context: Option<Expr>,
}

pub(super) enum Conversation {
    /// A turn of the server's model. The first three are the fields of a `Request` in `scripts/lib/pin.js`.
    Rendered {
        messages: Expr,
        variables: Expr,
        padding: Expr,
        /// For each model of the chain, ready to be an input. Empty if there are no tools.
        tools: Vec<Value>,
    },
    /// A turn of a hosted model, whose worker keeps what came before.
    Sealed {
        /// The step that has ended the turn before, or else the opening one.
        latest: StepRef,
        shortcuts: Shortcuts,
    },
    /// Instructions, and one guarded text.
    Question { instructions: String, text: Expr },
}

/// The steps of one call.
pub(super) struct Steps {
    /// What must come before the first. A hosted model's task checks the budget itself.
    pub budget: Option<Task>,
    pub first: Task,
    /// What must follow unless the first step has a reply. A hosted model recovers within its task.
    pub recovery: Option<Task>,
    /// The `ModelSaid` of `scripts/records.d.ts`.
    pub said: Value,
}

impl<'a> ModelCall<'a> {
    /// With the agent's own settings.
    pub fn of(agent: &AgentSpec, model: &'a Model, conversation: Conversation, context: &Expr) -> Self {
        Self {
            model,
            task: model_task(&agent.name),
            max_tokens: agent.max_tokens(),
            tuning: agent.tuning.clone(),
            conversation,
            context: Some(context.clone()),
        }
    }

    /// The steps that make it at the end of `chain`. The first is called `name`.
    pub fn steps(self, chain: &Chain<'_>, name: StepRef) -> Steps {
        let is_metered = chain.agent.metering.model_calls;
        if model_chain(self.model)[0].is_hosted {
            let metered = (is_metered && self.context.is_none()).then_some(&chain.context);
            hosted::steps(chain.agent, name, self, metered)
        } else {
            Steps {
                budget: is_metered.then(|| chain.check_budget(&name)),
                ..server::steps(chain.agent, &name, &self)
            }
        }
    }
}

impl Steps {
    /// Adds them all to `tasks`, and gives what the model has said.
    pub fn add_to(self, tasks: &mut Vec<Task>) -> Value {
        tasks.extend(self.budget);
        tasks.push(self.first);
        tasks.extend(self.recovery);
        self.said
    }
}
