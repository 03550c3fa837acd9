//! The conversation, which each turn appends to, and the state, which travels beside it unseen.

use conductor_ai::__runtime::{AgentSpec, Position};
use serde_json::{Value, json};

use super::calls;
use super::discovery::portable_tools;
use crate::protocol::model_call::FULL_TURN;
use crate::protocol::payload::{fork, output, variable};
use crate::protocol::step::Step;
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::model::Conversation;
use crate::workflow::script::script;
use crate::workflow::task::{Code, Kind, Task};
use crate::workflow::turns::{self, List, accumulated};
use crate::workflow::{copies, hooks};

/// Who reads a conversation, which decides how the steps keep it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    /// As the lists of [`List::Messages`] and [`List::Log`].
    ServersModel,
    /// As the latter alone.
    Plan,
    /// It keeps what came before the latest turn itself.
    Worker,
}

impl Reader {
    pub fn of(agent: &AgentSpec) -> Self {
        match agent.team {
            Some(_) => Self::Plan,
            None if agent.has_hosted_model() => Self::Worker,
            None => Self::ServersModel,
        }
    }
}

/// Whether the step that has an agent's answer also writes the run's output, which spares a script.
pub(super) fn gives_output(agent: &AgentSpec) -> bool {
    agent.team.is_none() && !agent.has_task_at(Position::AfterAgent)
}

/// The step that stands for `settle` once the run has gone on in legs.
pub(super) fn after_legs(chain: &Chain<'_>) -> StepRef {
    chain.name(if gives_output(chain.agent) { Step::Output } else { Step::Relay })
}

/// Adds the step that writes the first messages, and gives the chain for a turn.
pub(in crate::workflow) fn open<'a>(run: &mut Chain<'a>) -> Chain<'a> {
    let agent = run.agent;
    let script = match Reader::of(agent) {
        Reader::ServersModel => {
            script!("open", json!({"compactAbove": agent.compacts_above(), "afterLegs": after_legs(run)}))
        }
        reader => {
            let is_offering = reader == Reader::Worker && run.catalog.is_none();
            script!(
                "open_sealed",
                json!({"known": if is_offering { portable_tools(agent) } else { Vec::new() }})
            )
        }
    };
    let inputs = json!({"record": run.record, "forked": run.is_fork.then(|| Expr::of_run("input").field(fork::MOMENT))});
    turns::open(run, script, inputs)
}

/// The same for a leg, whose conversation so far is `log`.
pub(in crate::workflow) fn resume<'a>(leg: &mut Chain<'a>, log: &Expr) -> Chain<'a> {
    let is_rendered = Reader::of(leg.agent) == Reader::ServersModel;
    let script = if is_rendered { script!("resume") } else { script!("resume_sealed") };
    let inputs = json!({"context": leg.context, "result": turns::holding(&json!({"news": log}))});
    turns::open(leg, script, inputs)
}

/// What the server's model is sent in a turn.
pub(super) fn rendered(turn: &mut Chain<'_>, tools: Vec<Value>) -> Conversation {
    let (open, log) = (turn.name(Step::Open), accumulated(turn, List::Log));
    let own = [accumulated(turn, List::Messages), open.returned("variables"), open.returned("padding")];
    let steps = [Step::Hook(Position::BeforeModel), Step::Request];
    let [messages, variables, padding] = hooked(turn, steps, &log, own);
    Conversation::Rendered { messages, variables, padding, tools }
}

/// Adds `on_model_start` as these `steps`, if the agent has it. Gives the messages, variables and padding that
/// it puts in place of `log`, or else their `own`.
pub(super) fn hooked(chain: &mut Chain<'_>, steps: [Step<'_>; 2], log: &Expr, own: [Expr; 3]) -> [Expr; 3] {
    if !chain.agent.has_task_at(Position::BeforeModel) {
        return own;
    }
    let [hook, request] = steps.map(|step| chain.name(step));
    let hook = Task { name: hook, ..hooks::task(chain, Position::BeforeModel) }
        .with(json!({"log": log, "takesAddition": true}));
    let [messages, variables, padding] = own;
    let returned = chain.push(hook).output();
    let inputs = json!({
        "replacement": returned.field(output::MESSAGES),
        "isAddition": returned.field(output::IS_ADDITION),
        "result": {"messages": messages, "variables": variables, "padding": padding},
    });
    let request = chain.script(request, script!("request"), inputs);
    chain.spent = Some(request.returned("spent"));
    let on = |side| request.at(&request.returned(side).to_string()).field("result");
    [on("sides").field("messages[*]"), on("side").field("variables"), on("side").field("padding")]
}

/// What a handle has asked of this execution, and of the one before.
pub(super) fn steering(chain: &Chain<'_>) -> Value {
    json!({
        "stop": Expr::of_run("variables").field(variable::STOP),
        "signals": Expr::of_run("variables").field(variable::SIGNALS),
        "earlierStop": chain.carried("stop"),
        "earlierSignals": chain.carried("signals"),
        "execution": Expr::of_run("workflowId"),
    })
}

/// Adds the step that ends a turn, and the loop around them all. `with_results` is the record after the tool
/// steps, and `told` has those inputs of `scripts/lib/settle.js` that tell of the model and the shortcuts.
pub(in crate::workflow) fn repeat<'a>(
    run: &mut Chain<'a>,
    mut turn: Chain<'a>,
    with_results: Option<&Expr>,
    told: Value,
) {
    let (agent, name) = (turn.agent, turn.name(Step::Settle));
    let config = json!({
        "name": agent.name,
        "maxTurns": agent.max_turns(),
        "maxPasses": if turn.is_fork { 1 } else { turn.resolved.turns_per_execution },
        "full": FULL_TURN,
        "copies": copies::of_answer(agent),
        "requestCopies": if agent.has_task_at(Position::BeforeModel) { 3 } else { 1 },
        "givesOutput": gives_output(agent) && !turn.is_leg,
        "own": name,
        "afterLegs": after_legs(&turn),
    });
    let reader = Reader::of(agent);
    let script = match reader {
        Reader::ServersModel => script!("settle", config),
        Reader::Plan => script!("settle_plan", config),
        Reader::Worker => script!("settle_sealed", config),
    };
    let inputs = json!({
        "record": turn.record,
        "context": turn.context,
        "withResults": with_results,
        "heldByFork": with_results.filter(|_| reader != Reader::Worker).map(|_| calls::held(&turn)),
        "spent": turn.spent,
        "status": name.at("status"),
    });
    let settle = Task::new(name, Kind::Script(Code::Own(script)), inputs).with(told).with(steering(&turn));
    let settle = turn.push(settle);
    turn.record = settle.returned("record");
    turn.context = settle.returned("context");
    turns::repeat(run, turn, json!({"again": settle.returned("again")}));
}
