//! The names of a workflow's steps that are read. A step's reference is the agent's name and then the step's.

use conductor_ai::__runtime::Position;

/// The type of the task in which the server calls a model.
pub(crate) const MODEL_TASK: &str = "LLM_CHAT_COMPLETE";

/// How the reference of a call's task in a fork begins. The turn and the call's index follow.
pub(crate) const CALL_STEP: &str = "call_";
/// The same for a call that has taken the shortcut. The tool's index follows.
const LONE_CALL_STEP: &str = "lone_call_";

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Hook(Position),
    Drain,
    HandOver,
    Relay,
    SummaryModel,
    Model,
    Reply,
    Settle,
    RouterModel,
    FinalModel,
    Planner,
    NextSteps,
}

impl Step {
    pub fn reference(self, agent: &str) -> String {
        format!("{}_{}", agent.replace('-', "_"), self.name())
    }

    /// Whether a task with this reference is that step, of whichever agent and turn.
    pub fn is(self, reference: &str) -> bool {
        without_turn(reference).ends_with(&self.reference(""))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Hook(position) => position.name(),
            Self::Drain => "drain",
            Self::HandOver => "hand_over",
            Self::Relay => "relay",
            Self::SummaryModel => "summarise",
            Self::Model => "llm",
            Self::Reply => "reply",
            Self::Settle => "settle",
            Self::RouterModel => "router_llm",
            Self::FinalModel => "final",
            Self::Planner => "planner",
            Self::NextSteps => "next_steps",
        }
    }
}

/// In a loop, the server adds the turn's number to each reference.
pub(crate) fn without_turn(reference: &str) -> &str {
    reference.split_once("__").map_or(reference, |(step, _)| step)
}

/// The step whose call this one makes again, with the same model or the next, or else this one.
pub(crate) fn first_attempt(reference: &str) -> &str {
    without_turn(reference).trim_end_matches("_retry").trim_end_matches("_next")
}

pub(crate) fn lone_call(tool_index: usize) -> String {
    format!("{LONE_CALL_STEP}{tool_index}")
}

pub(crate) fn is_lone_call(reference: &str) -> bool {
    is_numbered(reference, LONE_CALL_STEP)
}

pub(crate) fn is_forked_call(reference: &str) -> bool {
    is_numbered(reference, CALL_STEP)
}

pub(crate) fn is_call(reference: &str) -> bool {
    is_forked_call(reference) || is_lone_call(reference)
}

/// The reference of the call at `index` in the same fork as the one with this `reference`.
pub(crate) fn sibling_call(reference: &str, index: usize) -> String {
    let step = without_turn(reference);
    format!("{}{index}{}", step.trim_end_matches(|c: char| c.is_ascii_digit()), &reference[step.len()..])
}

fn is_numbered(reference: &str, prefix: &str) -> bool {
    reference.strip_prefix(prefix).is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '_'))
}
