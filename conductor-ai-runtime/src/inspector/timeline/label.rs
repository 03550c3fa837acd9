//! What each task is called.

use std::time::Duration;

use conductor_ai::__runtime::{FlowRequest, Position};
use serde::Serialize;

use crate::journal::{Awaited, ModelUse, Opening, Order, Question, Task};
use crate::machine::{AgentRun, Phase, Program};

/// The page has a colour for each.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::inspector) enum Kind {
    Agent,
    Model,
    Tool,
    /// A flow's step.
    Closure,
    /// Or other code of the user's that steers the run.
    Hook,
    Guardrail,
    Wait,
}

pub(super) struct Label {
    pub kind: Kind,
    pub name: String,
    pub detail: String,
    /// The index of the call that it answers.
    pub call: Option<usize>,
}

/// `None` for one that is not worth a step. The `agent` is as it was before the `task`, and the `program` is its own.
pub(super) fn label_of(task: &Task, agent: &AgentRun, program: Option<&Program>) -> Option<Label> {
    let names = |calls: &mut dyn Iterator<Item = usize>| {
        calls.filter_map(|index| Some(&*agent.call(index)?.call.name)).collect::<Vec<_>>().join(", ")
    };
    Some(match task {
        Task::Model(ModelUse::Reply) => Label::new(Kind::Model, "model"),
        Task::Model(ModelUse::Summary { .. }) => Label::new(Kind::Model, "summary"),
        Task::Model(ModelUse::Route) => Label::new(Kind::Model, "router"),
        Task::Model(ModelUse::SumUp) => Label::new(Kind::Model, "team's answer"),
        Task::Call(call) => Label::of_call(Some(agent), *call),
        Task::Discover => Label::new(Kind::Tool, "list MCP tools"),
        Task::Delegate => Label::new(Kind::Agent, "external agent"),
        Task::Hook => Label::new(Kind::Hook, hook_in(&agent.phase)),
        Task::Instruct => Label::new(Kind::Hook, "instructions"),
        Task::Route => Label::new(Kind::Hook, "router"),
        Task::Test(Question::Until) => Label::new(Kind::Hook, "stop condition"),
        Task::Test(Question::Gate(member)) => Label::new(Kind::Hook, "gate").about(member),
        Task::Test(Question::Handoff(_)) => Label::new(Kind::Hook, "handoff rule"),
        Task::Judge(guardrail) => Label::new(Kind::Guardrail, guardrail),
        Task::CheckCalls(calls) => {
            of_checks(agent, program?, calls, Position::BeforeTool).about(&names(&mut calls.iter().copied()))
        }
        Task::CheckResults(calls) => {
            of_checks(agent, program?, calls, Position::AfterTool).about(&names(&mut calls.iter().copied()))
        }
        // Between any two of its steps, a flow's function runs for a moment.
        Task::Flow => return None,
        Task::Step(order) => {
            Label::new(Kind::Closure, agent.step_name(*order)?).about(&item_of(agent, *order))
        }
        Task::Wait(Awaited::Input(order)) => {
            Label::new(Kind::Wait, "question").about(agent.question(*order)?.0)
        }
        Task::Wait(Awaited::Mail(_)) => Label::new(Kind::Wait, "message"),
        Task::Queue => Label::new(Kind::Wait, "queue"),
        Task::Wait(Awaited::Approval(calls)) => {
            Label::new(Kind::Wait, "approval").about(&names(&mut calls.iter().map(|shown| shown.call)))
        }
        Task::Wait(Awaited::Review { guardrail, .. }) => Label::new(Kind::Wait, "review").about(guardrail),
        Task::Wait(Awaited::Question(call) | Awaited::Message(call)) => {
            Label { kind: Kind::Wait, ..Label::of_call(Some(agent), *call) }
        }
        Task::Wait(Awaited::Selection(_)) => Label::new(Kind::Wait, "next speaker"),
    })
}

/// Which item of a `map` that `order` of the `flow` is for. Empty if it is within none.
fn item_of(flow: &AgentRun, order: usize) -> String {
    let branch = flow.flow.orders.get(order).map(|order| &order.branch[..]).unwrap_or_default();
    let items: Vec<String> = branch.iter().map(usize::to_string).collect();
    if items.is_empty() { String::new() } else { format!("item {}", items.join(".")) }
}

fn hook_in(phase: &Phase) -> &'static str {
    match phase {
        Phase::Prompt(_) => "on_agent_start",
        Phase::Turn(_) => "on_model_end",
        _ => "on_agent_end",
    }
}

/// One task runs the hook at this `position`, and the guardrails of all these `calls`.
fn of_checks(agent: &AgentRun, program: &Program, calls: &[usize], position: Position) -> Label {
    let is_before = position == Position::BeforeTool;
    let (hook, otherwise) =
        if is_before { ("on_tool_start", "check calls") } else { ("on_tool_end", "check results") };
    let hook = program.has_hook(position).then_some(hook);
    let mut names = Vec::from_iter(hook);
    for tool in calls.iter().filter_map(|index| program.tool(&agent.call(*index)?.call.name)) {
        for guardrail in if is_before { &tool.input_guardrails } else { &tool.output_guardrails } {
            if !names.contains(&&*guardrail.name) {
                names.push(&guardrail.name);
            }
        }
    }
    match (hook, &names[..]) {
        (_, []) => Label::new(Kind::Hook, otherwise),
        (Some(_), _) => Label::new(Kind::Hook, &names.join(", ")),
        (None, _) => Label::new(Kind::Guardrail, &names.join(", ")),
    }
}

impl Label {
    fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), detail: String::new(), call: None }
    }

    /// `None` if it only stands for a call of the flow `above` it.
    pub fn of_agent(opening: &Opening, above: Option<&AgentRun>) -> Option<Self> {
        let label = Self { call: opening.call, ..Self::new(Kind::Agent, &opening.name) };
        let Some((flow, order)) = above.zip(opening.order) else { return Some(label) };
        let is_call = matches!(flow.flow.request(order), Some(FlowRequest::Call { .. }));
        (!is_call).then(|| label.about(&item_of(flow, order)))
    }

    pub fn of_sleep(order: &Order) -> Option<Self> {
        let FlowRequest::Sleep(millis) = order.request else { return None };
        let length = humantime::format_duration(Duration::from_millis(millis));
        Some(Self::new(Kind::Wait, "sleep").about(&length.to_string()))
    }

    pub fn of_call(agent: Option<&AgentRun>, index: usize) -> Self {
        let label = match agent.and_then(|agent| agent.call(index)) {
            Some(made) => Self::new(Kind::Tool, &made.call.name).about(&made.call.arguments.to_string()),
            None => Self::new(Kind::Tool, "call"),
        };
        Self { call: Some(index), ..label }
    }

    fn about(self, detail: &str) -> Self {
        Self { detail: detail.to_owned(), ..self }
    }
}
