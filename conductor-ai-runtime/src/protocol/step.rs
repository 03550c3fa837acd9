//! The names of a workflow's steps.
//!
//! A step's reference is the agent's name and then the step's. The server's UI finds a team's
//! members by `_step_N_`, `_parallel_N_`, `_handoff_N_` and `_agent_N_`, and also reads `_router_`
//! and `_handoff_check`, so those must stay.

use std::fmt;

use conductor_ai::__runtime::Position;

/// The type of the task in which the server calls a model.
pub(crate) const MODEL_TASK: &str = "LLM_CHAT_COMPLETE";

/// How the reference of a call's task in a fork begins. The turn and the call's index follow.
pub(crate) const CALL_STEP: &str = "call_";
/// The same for a call that has taken the shortcut. The tool's index follows.
const LONE_CALL_STEP: &str = "lone_call_";

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    // Before and after the turns.
    Start,
    Hook(Position),
    InputGuardrail(usize),
    InputExit,
    Instructions,
    CheckSecrets,
    ListMcp(usize),
    McpPage(usize),
    Catalog,
    Offer,
    Open,
    Loop,
    Exit,
    Output,

    // Between one execution and the next.
    /// Takes the messages that are left in the queue.
    Drain,
    Pull,
    Unread,
    HandOver,
    Relay,
    /// In a relay.
    Leg(usize),
    Weigh,
    SummaryHook,
    SummaryRequest,
    SummaryModel,
    Summary,
    Compact,

    // In a turn.
    Request,
    /// Lists the tools that a search has found.
    Load,
    Model,
    Shortcut,
    Reply,
    OutputGuardrail(usize),
    ToolRouter,
    CheckApproval,
    Approval,
    /// Checks the calls whose arguments an approver has changed.
    Recheck,
    Dispatch,
    Fork,
    Join,
    Rejoin,
    Results,
    Settle,

    // In a team.
    Member(Seat, usize, &'a str),
    /// The steps around a member of a sequential or parallel team are parts of this.
    Stage(usize),
    /// Those around the member whose turn it is are parts of this.
    Turn,
    ShowTranscript,
    RouterModel,
    RouterFunction,
    Pick,
    Speakers,
    Rules,
    Rule(usize),
    HandoffCheck,
    Termination,
    SumUp,
    FinalModel,
    Close,

    // In a team that runs plans.
    Planner,
    Plan,
    NextSteps,
    Fallback,
}

/// How a member comes to speak.
#[derive(Clone, Copy)]
pub(crate) enum Seat {
    Sequential,
    Parallel,
    Routed,
    InTurn,
}

/// A step that serves another, and is named after it.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    /// Decides whether the steps after it run.
    Gate,
    Budget,
    Fork,
    /// Writes what a judge or a person is shown.
    Content,
    Judge,
    Human,
    Review,
    Brief,
    Hear,
    Settle,
    Exit,
    Explain,
    Terminate,
    /// The steps that follow a failed call of the server's.
    Recover,
    Failure,
    GiveUp,
    Again,
    Retry,
    /// The same call, to the next model.
    Next,
}

impl Step<'_> {
    pub fn reference(self, agent: &str) -> String {
        format!("{}_{self}", agent.replace('-', "_"))
    }

    /// Whether a task with this reference is that step, of whichever agent and turn.
    pub fn is(self, reference: &str) -> bool {
        without_turn(reference).ends_with(&self.reference(""))
    }
}

/// In a loop, the server adds the turn's number to each reference.
pub(crate) fn without_turn(reference: &str) -> &str {
    reference.split_once("__").map_or(reference, |(step, _)| step)
}

/// The step whose call this one makes again, or else this one.
pub(crate) fn first_attempt(reference: &str) -> &str {
    let [retry, next] = [Part::Retry, Part::Next].map(|part| format!("_{}", part.name()));
    without_turn(reference).trim_end_matches(&retry).trim_end_matches(&next)
}

/// Which model of its chain the server calls at this step, from 0.
#[cfg(feature = "replay")]
pub(crate) fn fallback_of(reference: &str) -> usize {
    without_turn(reference)[first_attempt(reference).len()..].matches(Part::Next.name()).count()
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

impl fmt::Display for Step<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::InputGuardrail(index) => return write!(formatter, "input_guardrail_{index}"),
            Self::OutputGuardrail(index) => return write!(formatter, "output_guardrail_{index}"),
            Self::ListMcp(index) => return write!(formatter, "list_mcp_{index}"),
            Self::McpPage(index) => return write!(formatter, "mcp_page_{index}"),
            Self::Member(seat, index, name) => {
                // The server would take what follows `__` for the turn.
                return write!(formatter, "{}_{index}_{}", seat.name(), name.trim_start_matches('_'));
            }
            Self::Stage(index) => return write!(formatter, "stage_{index}"),
            Self::Rule(index) => return write!(formatter, "rule_{index}"),
            Self::Leg(index) => return write!(formatter, "leg_{index}"),
            Self::Hook(position) => position.name(),
            Self::Start => "start",
            Self::InputExit => "input_exit",
            Self::Instructions => "instructions",
            Self::CheckSecrets => "check_secrets",
            Self::Catalog => "catalog",
            Self::Offer => "offer",
            Self::Open => "open",
            Self::Loop => "loop",
            Self::Exit => "exit",
            Self::Output => "output",
            Self::Drain => "drain",
            Self::Pull => "pull",
            Self::Unread => "unread",
            Self::HandOver => "hand_over",
            Self::Relay => "relay",
            Self::Weigh => "weigh",
            Self::SummaryHook => "before_summary",
            Self::SummaryRequest => "summary_request",
            Self::SummaryModel => "summarise",
            Self::Summary => "summary",
            Self::Compact => "compact",
            Self::Request => "request",
            Self::Load => "load_tools",
            Self::Model => "llm",
            Self::Shortcut => "shortcut",
            Self::Reply => "reply",
            Self::ToolRouter => "tool_router",
            Self::CheckApproval => "check_approval",
            Self::Approval => "approval",
            Self::Recheck => "recheck",
            Self::Dispatch => "dispatch",
            Self::Fork => "fork",
            Self::Join => "fork_join",
            Self::Rejoin => "rejoin",
            Self::Results => "results",
            Self::Settle => "settle",
            Self::Turn => "turn",
            Self::ShowTranscript => "show_transcript",
            Self::RouterModel => "router_llm",
            Self::RouterFunction => "router_fn",
            Self::Pick => "pick",
            Self::Speakers => "speakers",
            Self::Rules => "rules",
            Self::HandoffCheck => "handoff_check",
            Self::Termination => "termination",
            Self::SumUp => "sum_up",
            Self::FinalModel => "final",
            Self::Close => "close",
            Self::Planner => "planner",
            Self::Plan => "plan",
            Self::NextSteps => "next_steps",
            Self::Fallback => "fallback",
        })
    }
}

impl Seat {
    fn name(self) -> &'static str {
        match self {
            Self::Sequential => "step",
            Self::Parallel => "parallel",
            Self::Routed => "handoff",
            Self::InTurn => "agent",
        }
    }
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gate => "gate",
            Self::Budget => "budget",
            Self::Fork => "fork",
            Self::Content => "content",
            Self::Judge => "judge",
            Self::Human => "human",
            Self::Review => "review",
            Self::Brief => "brief",
            Self::Hear => "hear",
            Self::Settle => "settle",
            Self::Exit => "exit",
            Self::Explain => "explain",
            Self::Terminate => "terminate",
            Self::Recover => "recover",
            Self::Failure => "failure",
            Self::GiveUp => "give_up",
            Self::Again => "again",
            Self::Retry => "retry",
            Self::Next => "next",
        }
    }
}
