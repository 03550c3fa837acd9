//! How a run ends without an answer.

use serde::{Deserialize, Serialize};

use crate::versioned::versioned;

/// How a run ended without an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// A model call, hook or guardrail failed for good, or a tool fatally. For the first, see [`model_error`](crate::Error::model_error).
    Failed,
    /// A person rejected a tool call.
    Rejected,
    /// A guardrail refused something, and no retry or replacement mended it.
    #[non_exhaustive]
    Refused {
        /// The guardrail's name.
        guardrail: String,
    },
    /// The model's answers did not fit the agent's answer type.
    #[non_exhaustive]
    InvalidAnswer {
        /// The last of them.
        text: String,
    },
    /// The turn limit came first.
    TurnLimit,
    /// The provider ended the reply early: at the token limit, at the end of the context window, by
    /// its content filter or with a refusal. The reason says which.
    CutOff,
    /// It was asked to stop, and did at the end of a turn.
    Stopped,
    /// It was cancelled.
    Cancelled,
    /// Its own timeout passed, or the deadline of a wait.
    TimedOut,
    /// It, or one of its members, has used its [`Budget`](conductor_ai::Budget) up. The reason has the figures.
    #[non_exhaustive]
    OverBudget {
        /// Which of the limits that is.
        limit: BudgetLimit,
    },
}

/// An [`Outcome`] without its details, by which runs can be [listed](crate::RunQuery::outcome).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is described there")]
pub enum OutcomeKind {
    Failed,
    Rejected,
    Refused,
    InvalidAnswer,
    TurnLimit,
    CutOff,
    Stopped,
    Cancelled,
    TimedOut,
    OverBudget,
}

impl Outcome {
    /// Which it is.
    pub fn kind(&self) -> OutcomeKind {
        match self {
            Self::Failed => OutcomeKind::Failed,
            Self::Rejected => OutcomeKind::Rejected,
            Self::Refused { .. } => OutcomeKind::Refused,
            Self::InvalidAnswer { .. } => OutcomeKind::InvalidAnswer,
            Self::TurnLimit => OutcomeKind::TurnLimit,
            Self::CutOff => OutcomeKind::CutOff,
            Self::Stopped => OutcomeKind::Stopped,
            Self::Cancelled => OutcomeKind::Cancelled,
            Self::TimedOut => OutcomeKind::TimedOut,
            Self::OverBudget { .. } => OutcomeKind::OverBudget,
        }
    }
}

impl From<Outcome> for OutcomeKind {
    fn from(outcome: Outcome) -> Self {
        outcome.kind()
    }
}

/// One of the limits of a [`Budget`](conductor_ai::Budget).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BudgetLimit {
    /// Input and output together.
    Tokens,
    /// The number of calls.
    ToolCalls,
    /// At the budget's prices.
    Cost,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome", tag = "kind", rename_all = "snake_case")]
enum Form {
    Failed,
    Rejected,
    Refused { guardrail: String },
    InvalidAnswer { text: String },
    TurnLimit,
    CutOff,
    Stopped,
    Cancelled,
    TimedOut,
    OverBudget { limit: BudgetLimit },
}

versioned!(Outcome, "Form");
