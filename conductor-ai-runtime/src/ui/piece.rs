//! What a browser is told of a run, in neither protocol. It has no state, and no reason that is meant for the operator.

use conductor_ai::ToolResult;
use serde_json::Value;

#[derive(Clone)]
pub(super) enum Piece {
    /// A model is asked.
    Step,
    Text(Words),
    /// What has been told of this reply does not count.
    Discard(String),
    Call(Call),
    Progress {
        call: String,
        text: String,
    },
    Result {
        call: String,
        result: ToolResult,
    },
    /// The browser is to answer these, which ends a response.
    Asks(Vec<Ask>),
    End(Ending),
}

#[derive(Clone)]
pub(super) struct Words {
    pub reply: String,
    pub agent: String,
    pub is_reasoning: bool,
    pub text: String,
}

#[derive(Clone)]
pub(super) struct Call {
    /// No other call of the conversation has it, as a model's own might.
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Clone)]
pub(super) struct Ask {
    /// What its answer is given under.
    pub id: String,
    pub call: Call,
    /// Without one, the call needs approval.
    pub question: Option<String>,
}

#[derive(Clone)]
pub(super) enum Ending {
    Answered,
    Stopped,
    /// With the word for its outcome.
    Unanswered(String),
}

/// What a browser says to an [`Ask`].
pub(super) enum Answer {
    /// With a reason.
    Decision(bool, String),
    Response(Value),
}

impl Words {
    /// The text and the reasoning of a reply are two parts.
    pub fn id(&self) -> String {
        id_of(&self.reply, self.is_reasoning)
    }
}

pub(super) fn id_of(reply: &str, is_reasoning: bool) -> String {
    if is_reasoning { format!("{reply}-reasoning") } else { reply.to_owned() }
}

impl Ending {
    pub fn problem(outcome: &str) -> String {
        format!("The assistant has no answer ({}).", outcome.replace('_', " "))
    }
}
