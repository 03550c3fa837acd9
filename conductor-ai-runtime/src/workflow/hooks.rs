//! Callbacks. A hook's task gets the record and returns it, changed or not.

use conductor_ai::__runtime::{Position, UNTIL, tool_spec};
use serde_json::{Value, json};

use super::chain::Chain;
use super::task::{Kind, Task};
use crate::protocol::payload::output;
use crate::protocol::step::Step;
use crate::protocol::{FIRST_FORMAT, FORMAT};

/// Adds the task at `position`, if the agent has one there.
pub(super) fn add(chain: &mut Chain<'_>, position: Position) {
    add_with(chain, position, Value::Null);
}

/// The same, with further inputs.
pub(super) fn add_with(chain: &mut Chain<'_>, position: Position, more: Value) {
    if chain.agent.has_task_at(position) {
        pass_record(chain, with_checks(chain, position).with(more));
    }
}

/// The task at `position`, which names all else that it is counted on to run.
pub(super) fn with_checks(chain: &Chain<'_>, position: Position) -> Task {
    let guardrails = chain.agent.tools.iter().flat_map(|tool| tool_spec(tool).guardrail_keys(position));
    let until = (position == Position::AfterTool && chain.agent.until.is_some()).then(|| UNTIL.to_owned());
    let guardrails: Vec<_> = guardrails.chain(until).collect();
    task(chain, position).with(json!({"guardrails": guardrails, "catalog": chain.catalog}))
}

pub(super) fn add_instructions(run: &mut Chain<'_>) {
    if run.agent.computed_instructions.is_some() {
        let kind = Kind::Worker { task: run.agent.instructions_task() };
        pass_record(run, run.for_worker(run.name(Step::Instructions), kind, FIRST_FORMAT));
    }
}

pub(super) fn task(chain: &Chain<'_>, position: Position) -> Task {
    let kind = Kind::Worker { task: chain.agent.hook_task(position) };
    // An older worker would show a fork's kept calls to its hooks again.
    let format = if chain.is_fork { FORMAT } else { FIRST_FORMAT };
    let task = chain.for_worker(chain.name(Step::Hook(position)), kind, format);
    task.with(json!({"hooks": chain.agent.hooks.count(position)}))
}

fn pass_record(chain: &mut Chain<'_>, task: Task) {
    let task = task.with(json!({"record": chain.record}));
    chain.record = chain.push(task).output().field(output::RECORD);
}
