//! How often a loop's output holds a reply that takes no shortcut. That sets how large one may be.

use conductor_ai::__runtime::{AgentSpec, Check, GuardrailSpec, Position, Scope, ToolSpec, tool_spec};
use conductor_ai::OnFail;

use crate::protocol::limits::REPLY_ROOM;
use crate::protocol::model_call::ReplyLimits;

/// The server stores what a script of a SWITCH returns twice in its output.
const SEALING: usize = 2;

pub(super) fn limits(agent: &AgentSpec) -> ReplyLimits {
    ReplyLimits { answer: REPLY_ROOM / of_answer(agent), calls: REPLY_ROOM / of_calls(agent) }
}

/// The most bytes of a record in which an approver has changed arguments. The answer and their check hold those too.
pub(super) fn limit_if_edited(agent: &AgentSpec) -> usize {
    REPLY_ROOM / (of_calls(agent) + 2)
}

pub(super) fn of_answer(agent: &AgentSpec) -> usize {
    let shown = |guardrail: &GuardrailSpec| match guardrail.otherwise(Scope::AgentOutput) {
        // The text and the wait, beside what a judge is shown.
        OnFail::AskHuman => 3,
        _ => usize::from(!matches!(guardrail.check, Check::Pattern { .. })),
    };
    // The last is the run's output.
    of_any(agent) + agent.output_guardrails.iter().map(shown).sum::<usize>() + 1
}

pub(super) fn of_calls(agent: &AgentSpec) -> usize {
    let asks = agent.tools.iter().map(tool_spec).any(ToolSpec::may_need_approval);
    let steps = [
        (agent.has_task_at(Position::BeforeTool), 1),
        // The calls and the wait, and then the answer.
        (asks, 2 + SEALING),
        // The tasks and the plan of `dispatch`.
        (true, 2),
        // For the hook, `results` passes the arguments on.
        (agent.has_task_at(Position::AfterTool), SEALING + 1),
    ];
    of_any(agent)
        + steps.into_iter().filter_map(|(has_step, copies)| has_step.then_some(copies)).sum::<usize>()
}

/// The model's step and the turn's news have one each.
fn of_any(agent: &AgentSpec) -> usize {
    let reviews = |guardrail: &&GuardrailSpec| guardrail.otherwise(Scope::AgentOutput) == OnFail::AskHuman;
    let guardrails = &agent.output_guardrails;
    let switches =
        usize::from(!agent.has_hosted_model()) + guardrails.len() + guardrails.iter().filter(reviews).count();
    2 + SEALING * switches + usize::from(agent.has_task_at(Position::AfterModel))
}
