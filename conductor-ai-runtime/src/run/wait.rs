//! What a run waits for, and answering it.

use std::fmt;
use std::sync::Arc;

use conductor_ai::ToolCall;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decision::{Ballot, Decision, PendingCall};
use super::refusals::check_mail;
use crate::journal::Answer;
use crate::protocol::waits::CallDecision;
use crate::versioned::versioned;
use crate::{Error, ErrorKind, Result};

/// One thing that a run, or one of its sub-agents, waits for.
///
/// An answer goes to this very wait. If it is over, the answer is an error and goes nowhere. One that was
/// deserialised only describes; [`RunHandle::wait`](crate::RunHandle::wait) gives one that can be answered.
///
/// ```no_run
/// # use conductor_ai_runtime::{Result, RunHandle, WaitKind};
/// # async fn example(handle: RunHandle) -> Result<()> {
/// while let Some(wait) = handle.next_wait().await? {
///     match wait.kind() {
///         WaitKind::Approval { calls, .. } if calls.iter().all(|call| call.name == "refund") => wait.approve("").await?,
///         _ => wait.reject("Nobody is here to decide.").await?,
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Wait {
    /// One that was deserialised has none.
    pub(super) recipient: Option<Arc<dyn Recipient>>,
    pub(super) run: String,
    pub(super) id: String,
    pub(super) agent: String,
    pub(super) kind: WaitKind,
    pub(super) ballot: Ballot,
}

/// Where the answer to a wait goes.
pub(super) trait Recipient: Send + Sync {
    /// Says whether the `wait` was still open.
    fn take<'a>(&'a self, wait: &'a Wait, answer: Answer) -> BoxFuture<'a, Result<bool>>;
}

/// What a [`Wait`] is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitKind {
    /// Tool calls need approval. None of the turn's calls runs until the wait is answered.
    #[non_exhaustive]
    Approval {
        /// The calls, with the arguments that they will run with.
        calls: Vec<ToolCall>,
        /// What guardrails have against them.
        concerns: Vec<String>,
        /// Those of the calls that need a decision, and why.
        pending: Vec<PendingCall>,
    },
    /// A guardrail wants a person to pass, replace or refuse a prompt or an answer.
    #[non_exhaustive]
    Review {
        /// The guardrail's name.
        guardrail: String,
        /// What it has against the content.
        reason: String,
        /// The prompt or answer.
        content: String,
    },
    /// The model, or a flow, has put a question to a person.
    #[non_exhaustive]
    Question {
        /// What it asks.
        question: String,
        /// The call of the human tool, with any further arguments. For a flow it is named `ask`, and has the answer's `schema`.
        call: ToolCall,
    },
    /// The model, or a flow, waits for a message.
    #[non_exhaustive]
    Message {
        /// The name of the tool that it called, or `message` for a flow.
        tool: String,
    },
    /// A person is to pick a team's next speaker.
    #[non_exhaustive]
    Selection {
        /// The names to pick from.
        agents: Vec<String>,
        /// What has been said so far.
        transcript: String,
    },
    /// A step of a workflow that this SDK did not deploy.
    #[non_exhaustive]
    Other {
        /// The step's input.
        input: Value,
    },
}

impl Wait {
    /// Tells it from the run's other waits, past and future, in any process.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the agent that waits, which may be a member or a tool of the run's.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// What it is for.
    pub fn kind(&self) -> &WaitKind {
        &self.kind
    }

    /// Says yes. After an approval or a question the model is given the comment; after a review it
    /// stays in the run's record.
    pub async fn approve(&self, comment: &str) -> Result<()> {
        self.say(Answer::Approved(comment.to_owned())).await
    }

    /// Says no. After an approval or a review the run ends; after a question the model is told.
    pub async fn reject(&self, reason: &str) -> Result<()> {
        self.say(Answer::Rejected(reason.to_owned())).await
    }

    /// Answers an approval call by call, by their ids, and the run goes on.
    ///
    /// Each of its `pending` calls needs a decision. Its other calls may have one, and run if they have none.
    /// A call that is left out or unknown is an error, after which the wait is still open.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::Decision;
    /// use serde_json::json;
    ///
    /// # async fn example(wait: conductor_ai_runtime::Wait) -> conductor_ai_runtime::Result<()> {
    /// wait.decide([
    ///     ("call_1", Decision::approve()),
    ///     ("call_2", Decision::deny("Not that file.")),
    ///     ("call_3", Decision::approve_with(json!({"cents": 500}))),
    /// ])
    /// .await
    /// # }
    /// ```
    pub fn decide<Id: AsRef<str>>(
        &self,
        decisions: impl IntoIterator<Item = (Id, Decision)>,
    ) -> impl Future<Output = Result<()>> + Send {
        let given = decisions.into_iter().map(|(id, decision)| (id.as_ref().to_owned(), decision)).collect();
        async move {
            let refused = |problem| Error::invalid(problem).of_run(&self.run);
            self.recipient()?;
            let WaitKind::Approval { calls, .. } = &self.kind else {
                return Err(refused(format!("{self} is no approval, so it has no calls to `decide`")));
            };
            let decisions = self
                .ballot
                .fill(calls, given)
                .map_err(|problem| refused(format!("{self} is still open: {problem}")))?;
            self.answer(decided(&decisions)).await
        }
    }

    /// Gives the answer to a question, a message, a speaker's name, or the text that replaces the content of a review.
    pub async fn respond(&self, response: impl Into<Value>) -> Result<()> {
        let response = match (&self.kind, response.into()) {
            (WaitKind::Approval { .. }, _) => {
                Err("an approval takes `approve`, `reject` or `decide`".to_owned())
            }
            (WaitKind::Review { .. }, text) if !text.is_string() => {
                Err("a review takes the text that replaces its content".to_owned())
            }
            (WaitKind::Selection { agents, .. }, name) => {
                let found = agents.iter().find(|agent| name.as_str().map(str::trim) == Some(agent));
                found
                    .map(|agent| agent.clone().into())
                    .ok_or(format!("the next speaker must be one of {}", agents.join(", ")))
            }
            (_, response) => Ok(response),
        };
        self.answer(Answer::Responded(response.map_err(Error::invalid)?)).await
    }

    async fn say(&self, answer: Answer) -> Result<()> {
        if matches!(self.kind, WaitKind::Message { .. } | WaitKind::Selection { .. }) {
            return Err(Error::invalid(format!("{self} takes `respond`")));
        }
        self.answer(answer).await
    }

    pub(crate) async fn answer(&self, answer: Answer) -> Result<()> {
        check_mail(&serde_json::json!(answer), "an answer").map_err(|error| error.of_run(&self.run))?;
        if self.recipient()?.take(self, answer).await? {
            return Ok(());
        }
        let message = format!("{self} is over: it has been answered, or the run has ended");
        Err(Error::new(ErrorKind::NothingWaiting, message).of_run(&self.run))
    }

    fn recipient(&self) -> Result<&dyn Recipient> {
        let problem =
            "a wait that was deserialised cannot be answered; get it from its run's handle, with `wait(id)`";
        self.recipient.as_deref().ok_or_else(|| Error::invalid(problem).of_run(&self.run))
    }
}

pub(crate) fn decided(decisions: &[CallDecision]) -> Answer {
    Answer::Decided {
        denials: decisions
            .iter()
            .filter_map(|decision| Some((decision.index, decision.denial.clone()?)))
            .collect(),
        arguments: decisions
            .iter()
            .filter_map(|decision| Some((decision.index, decision.arguments.clone()?)))
            .collect(),
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            WaitKind::Approval { calls, .. } => {
                let names: Vec<&str> = calls.iter().map(|call| call.name.as_str()).collect();
                write!(formatter, "the wait for approval of `{}`", names.join("`, `"))
            }
            WaitKind::Review { guardrail, .. } => write!(formatter, "the wait for a review by `{guardrail}`"),
            WaitKind::Question { call, .. } => write!(formatter, "the wait for an answer to `{}`", call.name),
            WaitKind::Message { tool } => write!(formatter, "the wait for a message to `{tool}`"),
            WaitKind::Selection { .. } => formatter.write_str("the wait for the next speaker"),
            WaitKind::Other { .. } => formatter.write_str("the wait for a person"),
        }
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Wait")
            .field("execution_id", &self.run)
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Wait")]
pub(super) struct WaitForm {
    #[serde(skip)]
    recipient: Option<Arc<dyn Recipient>>,
    #[serde(rename = "execution_id")]
    run: String,
    id: String,
    agent: String,
    #[serde(flatten)]
    kind: WaitKind,
    #[serde(skip)]
    ballot: Ballot,
}

versioned!(Wait, "WaitForm");
