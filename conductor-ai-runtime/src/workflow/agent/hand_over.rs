//! The end of an execution whose loop is an agent's or a plan's.

use conductor_ai::__runtime::{TaskKind, tool_spec};
use serde_json::{Value, json};

use super::conversation::{Reader, steering};
use super::discovery;
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::legs;
use crate::workflow::script::script;
use crate::workflow::task::{Code, Kind, Task};
use crate::workflow::turns::{List, accumulated, accumulated_at};

/// The most that the server gives at once, unless it is set to fewer.
const MESSAGES_PER_PULL: u32 = 100;

/// Adds the step that returns the `Carry`. `last` has ended the last turn, and `plan` is the one that is run.
pub(in crate::workflow) fn add(chain: &mut Chain<'_>, last: &StepRef, plan: Option<&Expr>) {
    let reader = Reader::of(chain.agent);
    let unread = drain(chain, last);
    let config = legs::steps(chain);
    let inputs = json!({
        "next": last.returned("next"),
        "context": last.returned("context"),
        "record": last.returned("record"),
        "unread": unread,
        "found": discovery::offered(chain, "found"),
        "plan": plan,
    });
    // After most ends the log is not read, and may be too large for this step.
    let log = if *last == chain.name(Step::Settle) {
        accumulated_at(chain, &last.returned("kept"), List::Log)
    } else {
        accumulated(chain, List::Log)
    };
    let conversation = match reader {
        Reader::Worker => Value::Null,
        _ => json!({"log": log, "held": last.returned("held").followed()}),
    };
    let task =
        Task::new(chain.name(Step::HandOver), Kind::Script(Code::Own(script!("hand_over", config))), inputs);
    chain.push(task.with(conversation).with(steering(chain)));
}

/// Adds the steps that empty the queue of messages before a leg follows, and gives those, sealed.
fn drain(chain: &mut Chain<'_>, last: &StepRef) -> Option<Expr> {
    chain.agent.tools.iter().find(|tool| tool_spec(tool).is_task(TaskKind::Messages))?;
    let mut case = chain.branch();
    let inputs = json!({"batchSize": MESSAGES_PER_PULL, "blocking": false});
    let pull = Task::new(chain.name(Step::Pull), Kind::PullMessages, inputs);
    let inputs = json!({"count": pull.name.output().field("count")});
    let drained = case.push(Task::new(chain.name(Step::Drain), Kind::WhileAny(vec![pull]), inputs));
    let unread = case.seal(chain.name(Step::Unread), script!("unread"), json!({"passes": drained.output()}));
    chain.when_equal(drained.part(Part::Gate), &last.returned("next"), &"leg", case.tasks);
    Some(unread)
}
