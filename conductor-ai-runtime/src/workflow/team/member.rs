//! Running one member, and hearing its answer.

use conductor_ai::__runtime::{Question, Team, agent_spec};
use conductor_ai::Agent;
use serde::Serialize;
use serde_json::json;

use crate::protocol::payload::PACKED;
use crate::protocol::step::Part;
use crate::protocol::{FIRST_FORMAT, FORMAT};
use crate::workflow::chain::Chain;
use crate::workflow::compile;
use crate::workflow::ending::exit_if_ended;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::script::script;
use crate::workflow::task::{Child, Kind, Task};

/// How a member is spoken to.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Dialect {
    /// Plain text, and the team's context packed.
    Current,
    /// Inert text, and the team's context packed.
    #[serde(rename = "format_1")]
    Format1,
    /// Inert text alone, for a workflow that we did not generate.
    Foreign,
}

/// The `Member` of `scripts/records.d.ts`.
#[derive(Serialize)]
pub(super) struct Member<'a> {
    #[serde(skip)]
    agent: &'a Agent,
    pub name: &'a str,
    dialect: Dialect,
    pub step: StepRef,
}

impl<'a> Member<'a> {
    pub fn new(chain: &Chain<'_>, agent: &'a Agent, step: StepRef) -> Self {
        let dialect = match chain.resolved.find(agent).format {
            _ if !agent_spec(agent).external => Dialect::Current,
            None => Dialect::Foreign,
            Some(FIRST_FORMAT) => Dialect::Format1,
            Some(_) => Dialect::Current,
        };
        Self { agent, name: agent.name(), dialect, step }
    }

    /// Its step. `brief` has returned a `Brief` for it, and `context` is a sealed `TeamContext`.
    pub fn task(&self, chain: &Chain<'_>, brief: &StepRef, context: &Expr) -> Task {
        let spec = agent_spec(self.agent);
        let child = if spec.external {
            Child::Deployed { name: spec.name.clone(), version: chain.resolved.find(self.agent).version }
        } else {
            Child::Inline(Box::new(compile(spec, chain.resolved)))
        };
        let inputs = match self.dialect {
            Dialect::Foreign => {
                json!({"session_id": brief.returned("session"), "media": brief.returned("media")})
            }
            Dialect::Current | Dialect::Format1 => json!({"context": {PACKED: context}}),
        };
        Task::new(self.step.clone(), Kind::Sub(child), inputs)
            .with(json!({"prompt": brief.returned("prompt")}))
    }

    /// The context that it gives back. A foreign member has none.
    pub fn packed(&self) -> Option<Expr> {
        (!self.is_foreign()).then(|| packed_of(&self.step))
    }

    pub fn is_foreign(&self) -> bool {
        self.dialect == Dialect::Foreign
    }
}

pub(super) fn packed_of(step: &StepRef) -> Expr {
    step.output().field("context").entry(PACKED)
}

/// Makes the answer of the member that `brief` was for the record.
///
/// One of ours that has no answer fails, and the team with it. A foreign one completes all the
/// same, so where the member `may_be_foreign` the run can end here. In a loop, `copies` is
/// how often that holds the transcript in each turn.
pub(super) fn hear(
    chain: &mut Chain<'_>,
    name: &StepRef,
    brief: &StepRef,
    may_be_foreign: bool,
    copies: Option<usize>,
) {
    let inputs = json!({
        "speaker": brief.returned("speaker"),
        "dialect": brief.returned("dialect"),
        "output": StepRef::named_by(&brief.returned("step")).output(),
        "context": copies.map(|_| &chain.context),
    });
    chain.admit(name.part(Part::Hear), script!("hear", copies), inputs);
    if may_be_foreign {
        exit_if_ended(chain, name.part(Part::Exit));
    }
}

/// The step at which the team asks our worker `question` of the turn in the record, if it asks that.
pub(super) fn condition(chain: &Chain<'_>, team: &Team, question: &Question, name: StepRef) -> Option<Task> {
    let task = team.tasks(&chain.agent.name).into_iter().find(|task| task.question == *question)?;
    Some(asking(chain, name, task.name))
}

/// A step at which the worker's `task` judges the turn in the record.
pub(super) fn asking(chain: &Chain<'_>, name: StepRef, task: String) -> Task {
    chain.for_worker(name, Kind::Worker { task }, FORMAT).with(json!({"record": chain.record}))
}
