//! Tools that are loaded on demand. The workflow holds none of them: one worker task stands for them all, and the
//! context names those that a search has found.

use std::collections::BTreeSet;

use conductor_ai::__runtime::{Position, ToolSpec, tool_spec};
use serde::Serialize;
use serde_json::{Value, json};

use super::discovery;
use crate::protocol::FORMAT;
use crate::protocol::on_demand::{SPENT, TOOLS};
use crate::protocol::step::Step;
use crate::workflow::chain::Chain;
use crate::workflow::task::Kind;

/// The `Pool` of `scripts/records.d.ts`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pool<'a> {
    task: String,
    credentials: &'a BTreeSet<String>,
    listed: Vec<&'a str>,
    sequential: Vec<&'a str>,
    is_checked: bool,
    discovered: Option<String>,
}

impl<'a> Pool<'a> {
    pub fn of(chain: &Chain<'a>) -> Option<Self> {
        let agent = chain.agent;
        let tools = || agent.tools.iter().map(tool_spec).filter(|tool| tool.is_pooled());
        let names =
            |test: fn(&ToolSpec) -> bool| tools().filter(|tool| test(tool)).map(|tool| &*tool.name).collect();
        Some(Self {
            task: agent.on_demand_task()?,
            credentials: &agent.credentials,
            listed: names(ToolSpec::needs_workflow),
            sequential: names(|tool| tool.sequential),
            is_checked: agent.hooks.has(Position::AfterTool)
                || tools().any(|tool| !tool.output_guardrails.is_empty()),
            discovered: discovery::offered(chain, "onDemand").map(|sealed| sealed.path().to_owned()),
        })
    }
}

/// The inputs by which each of the server's models gets its `known` tools and the loaded ones, once [`add`] has run.
pub(super) fn offered(turn: &Chain<'_>, known: &[Value]) -> Vec<Value> {
    if turn.agent.on_demand_task().is_none() {
        return known.to_vec();
    }
    let lists = turn.name(Step::Load).output().field(TOOLS);
    (0..known.len()).map(|position| json!(lists.index(position))).collect()
}

/// Adds the step in which our worker lists those, if the agent needs it. A hosted model's task does that itself.
pub(super) fn add(turn: &mut Chain<'_>, known: &[Value]) {
    let Some(task) = turn.agent.on_demand_task() else { return };
    let inputs = json!({
        "models": turn.agent.own_models().map(|model| &model.name).collect::<Vec<_>>(),
        "known": known,
        "discovered": discovery::offered(turn, "onDemand"),
        "spent": turn.spent,
    });
    let step = turn.push(turn.for_worker(turn.name(Step::Load), Kind::Worker { task }, FORMAT).with(inputs));
    turn.spent = Some(step.output().field(SPENT));
}
