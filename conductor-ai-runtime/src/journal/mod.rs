//! What is stored of a run: a list of facts, to which entries are only ever added.
//!
//! A fact says what has happened or has been decided, and never why. So a later release may decide otherwise, and
//! still read every journal. A field may be added with a default; any other change needs a new [`FORMAT`].

mod flow;
mod live;
mod step;

use std::collections::BTreeMap;
use std::time::SystemTime;

use conductor_ai::{Message, ModelError, ModelReply, Plan, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::flow::{Order, Stride};
pub(crate) use self::live::{Bulletin, Writing};
pub(crate) use self::step::{
    Answer, Awaited, CallCheck, Changes, Delegated, Discovered, Failure, Left, ModelUse, Objection, Output,
    Question, Reply, ResultCheck, Retry, ShownCall, Task, Verdict,
};
use crate::Outcome;

pub(crate) const FORMAT: u32 = 1;

/// An agent's part in a run, or a step, by the index of the entry that began it.
pub(crate) type Id = usize;
/// The agent that the caller has started.
pub(crate) const ROOT: Id = 0;

/// Milliseconds since the epoch, or a span of them.
pub(crate) type Millis = u64;

pub(crate) fn now() -> Millis {
    crate::client::milliseconds(SystemTime::now())
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub time: Millis,
    /// Whom it is about. For an opening, that is the agent above.
    pub agent: Id,
    pub fact: Fact,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    /// An agent has been given a prompt: by the caller, by its team, or as a tool.
    Opened(Box<Opening>),
    /// The prompt has passed its hooks and guardrails.
    Admitted,
    /// In place of that: the agent goes on from a turn of another run.
    Forked(Box<Fork>),
    /// In place of all else: the run only holds what a branch of a conversation begins with. These are the messages so
    /// far, unless they are its history.
    Branched(Option<Vec<Message>>),
    Instructed(String),
    Began(Task),
    AttemptFailed {
        step: Id,
        failure: Box<Failure>,
    },
    Finished {
        step: Id,
        output: Output,
    },
    Compacted(Compaction),
    /// A guardrail wants another answer.
    AnswerRefused(Refusal),
    /// A call has this result without running.
    CallSettled {
        call: usize,
        result: ToolResult,
    },
    /// The same for a call that takes so many of the run's messages.
    MessagesTaken {
        call: usize,
        count: usize,
    },
    /// An approver has given a call other arguments.
    CallChanged {
        call: usize,
        arguments: Value,
    },
    /// The model is to be told this after the turn's results.
    Noted(String),
    /// The turn joins the conversation, followed by so many of the signals.
    TurnEnded {
        signals: usize,
    },
    /// A team's next speaker, or none if the work is done.
    Picked {
        speaker: Option<String>,
        note: Option<String>,
    },
    /// A team has taken in what these members have left: their answers, their state, and lines for its transcript.
    Heard {
        members: Vec<Id>,
        lines: Vec<String>,
    },
    /// The calls of each turn of a plan.
    Planned(Vec<Vec<ToolCall>>),
    /// The plan's next calls, with the results that they refer to.
    Proposed(Vec<ToolCall>),
    PlanFailed(String),
    /// A flow's order has this result. An agent that was at work on it stays as it is, for a retry.
    Settled {
        order: usize,
        result: Result<Value, End>,
    },
    /// A test has put the clock of the run's flows forward by so much.
    Skipped(Millis),
    /// It has an answer, which hooks and a team's guardrails have yet to see.
    Answered(String),
    Transferred(Transfer),
    /// It is done, with its answer or without one.
    Ended(Option<End>),
    /// The whole run has been cut short, and stays as it is for a retry.
    Halted(End),
    /// After that: the text and the reasoning that readers had been shown of an open reply.
    Shown {
        step: Id,
        written: [String; 2],
    },
    Retried,
    Signalled(String),
    MessageSent(Value),
    StopAsked,
    Paused,
    Resumed,
    /// From the record of a workflow that has kept no journal. It is never stored.
    #[serde(skip)]
    Imported(Box<Imported>),
}

/// Such a record has what its scripts have made of the run, where a journal has what led to that.
#[derive(Clone)]
pub(crate) enum Imported {
    /// What had been said before the first turn.
    Opening(Vec<Said>),
    /// The open turn has this reply, and by their index these calls have their final results.
    Turn { reply: ModelReply, results: BTreeMap<usize, ToolResult> },
    /// That turn has ended, and has added this to the conversation.
    News(Vec<Said>),
    /// With the number of turns that have ended.
    Place { session: Option<String>, state: Map<String, Value>, turns: u32 },
}

impl Fact {
    pub fn ends_turn(&self) -> bool {
        match self {
            Self::Imported(imported) => matches!(**imported, Imported::News(_)),
            _ => matches!(self, Self::TurnEnded { .. }),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Opening {
    pub name: String,
    /// The call of the agent above that it answers, if it is a tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// The order of the flow above that it carries out, with that flow's state. For a call, it is that flow once more,
    /// with one turn of one call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<usize>,
    pub prompt: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub state: Map<String, Value>,
    /// Whether what it changes of that counts as changed by its `call`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shares_state: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Millis>,
    /// The `traceparent` of the run's span.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
    /// That of the files of the runs that it goes on from. Otherwise it has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The run that it is queued behind, until it has got its history from that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<String>,
    /// The first of the runs of its conversation that no longer count, since it takes their place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
}

/// What a front end calls a prompt, and the request that it came with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Label {
    pub message: String,
    pub request: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fork {
    /// As the model had it, without the instructions.
    pub conversation: Vec<Said>,
    pub turns: u32,
    pub reply: ModelReply,
    /// By their index, the calls that are not made again.
    pub kept: BTreeMap<usize, Kept>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub result: ToolResult,
    pub changes: Changes,
    /// Whether hooks and guardrails have seen the result.
    pub is_checked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Said {
    pub message: Message,
    pub is_private: bool,
    pub is_history: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Compaction {
    /// The messages from this one on are whole.
    pub from: usize,
    /// What stands for the others. Without it, their results are cleared.
    pub summary: Option<String>,
    pub tokens_before: u64,
    pub tokens_after: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub guardrail: String,
    pub reason: String,
    /// What the model is told.
    pub feedback: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub to: String,
    pub message: String,
}

/// How an agent or a run ends without an answer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct End {
    pub outcome: Outcome,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_error: Option<ModelError>,
}

impl End {
    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into(), model_error: None }
    }
}
