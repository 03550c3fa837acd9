//! Why the runtime could not do something, or why a run has no answer.

use std::fmt;
use std::panic::AssertUnwindSafe;

use conductor_ai::ModelError;
use serde::{Deserialize, Serialize};

use crate::versioned::versioned;
use crate::{Outcome, RunResult};

/// The result of anything that the runtime does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the runtime. Match on its [`kind`](Self::kind), or on a run's [`outcome`](Self::outcome).
///
/// ```
/// use conductor_ai_runtime::{Error, ErrorKind, Outcome};
///
/// fn apology(error: &Error) -> &'static str {
///     match (error.kind(), error.outcome()) {
///         (_, Some(Outcome::Rejected | Outcome::Refused { .. })) => "We cannot do that.",
///         (ErrorKind::Waiting, _) => "A colleague will look at it.",
///         _ if error.is_retryable() => "Please try again.",
///         _ => "Something went wrong.",
///     }
/// }
/// ```
pub struct Error(Box<Details>);

/// Its serde form is that of an [`Error`].
#[derive(Serialize, Deserialize)]
struct Details {
    #[serde(with = "KindForm")]
    kind: ErrorKind,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    execution_id: Option<String>,
    #[serde(flatten)]
    ending: Option<Ending>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model_error: Option<ModelError>,
    /// It is only ever read, so a panic cannot leave it half changed.
    #[serde(skip)]
    source: Option<AssertUnwindSafe<BoxError>>,
    /// Whether it speaks only of a prompt and its files, so that whoever has sent those may read it.
    #[serde(skip)]
    is_about_input: bool,
}

#[derive(Serialize, Deserialize)]
struct Ending {
    outcome: Outcome,
    reason: String,
    progress: RunResult,
}

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or an argument is invalid.
    Invalid,
    /// The server could not be reached, or did not answer in time. Or the embedded engine's disk is full, or its file locked.
    Unreachable,
    /// The server refused the credentials.
    Unauthorized,
    /// The engine has no such agent or run.
    NotFound,
    /// The server refused a request, or answered something unexpected.
    Server,
    /// The agent cannot be deployed to this server, or with these settings.
    Deploy,
    /// The agent has a task that nothing would serve, or that two implementations would.
    NotServed,
    /// The run ended without an answer: see [`Error::outcome`].
    Run,
    /// The run waits for a person or a message. It goes on once its handle gives the answer.
    Waiting,
    /// There is no such wait to answer, or no longer.
    NothingWaiting,
    /// The run has ended or is paused, so it cannot be steered that way.
    NotRunning,
    /// The caller's time is up. The run goes on.
    Timeout,
    /// The answer is not JSON of the type that was asked for.
    Decode,
    /// The local server or the scripted model could not be started, or a replay has differed from its recording.
    Dev,
    /// The run has not ended, so it cannot be retried or deleted.
    StillRunning,
    /// Another run of the conversation has not ended, so nothing was started. [`Error::execution_id`] names it.
    ConversationBusy,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            status: None,
            execution_id: None,
            ending: None,
            model_error: None,
            source: None,
            is_about_input: false,
        }))
    }

    pub(crate) fn about_input(mut self) -> Self {
        self.0.is_about_input = self.0.kind == ErrorKind::Invalid;
        self
    }

    #[cfg(feature = "ui")]
    pub(crate) fn is_about_input(&self) -> bool {
        self.0.is_about_input
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn ended(outcome: Outcome, reason: String, progress: RunResult) -> Self {
        let how = match &outcome {
            Outcome::Failed => "failed".to_owned(),
            Outcome::Rejected => "was rejected".to_owned(),
            Outcome::Refused { guardrail } => format!("was ended by the guardrail `{guardrail}`"),
            Outcome::InvalidAnswer { .. } => "gave no answer of the right type".to_owned(),
            Outcome::TurnLimit => "reached its turn limit".to_owned(),
            Outcome::CutOff => "had its reply cut off".to_owned(),
            Outcome::Stopped => "was stopped".to_owned(),
            Outcome::Cancelled => "was cancelled".to_owned(),
            Outcome::TimedOut => "timed out".to_owned(),
            Outcome::OverBudget { .. } => "went over its budget".to_owned(),
        };
        let id = progress.execution_id().to_owned();
        let separator = if reason.is_empty() { "" } else { ": " };
        let mut error = Self::new(ErrorKind::Run, format!("run {id} {how}{separator}{reason}")).of_run(&id);
        error.0.source = (!reason.is_empty()).then(|| AssertUnwindSafe(reason.as_str().into()));
        error.0.ending = Some(Ending { outcome, reason, progress });
        error
    }

    pub(crate) fn of_model(error: ModelError, progress: RunResult) -> Self {
        let mut ended = Self::ended(Outcome::Failed, error.to_string(), progress);
        ended.0.model_error = Some(error);
        ended
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(AssertUnwindSafe(source.into()));
        self
    }

    pub(crate) fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    pub(crate) fn of_run(mut self, execution_id: &str) -> Self {
        self.0.execution_id = Some(execution_id.to_owned());
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The server's HTTP status, if it gave one.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        match self.0.kind {
            ErrorKind::Unreachable | ErrorKind::ConversationBusy => true,
            ErrorKind::Invalid => false,
            _ => matches!(self.0.status, Some(408 | 429 | 500 | 502..=599)),
        }
    }

    /// The run that it is about.
    pub fn execution_id(&self) -> Option<&str> {
        self.0.execution_id.as_deref()
    }

    /// How the run ended, for [`ErrorKind::Run`].
    pub fn outcome(&self) -> Option<&Outcome> {
        self.0.ending.as_ref().map(|ending| &ending.outcome)
    }

    /// The reason that the person, guardrail or server gave for that.
    pub fn reason(&self) -> Option<&str> {
        self.0.ending.as_ref().map(|ending| ending.reason.as_str())
    }

    /// The provider's status and the kind of failure, if a model call has ended the run.
    pub fn model_error(&self) -> Option<&ModelError> {
        self.0.model_error.as_ref()
    }

    /// What the run had done by then. Its text is empty.
    pub fn progress(&self) -> Option<&RunResult> {
        self.0.ending.as_ref().map(|ending| &ending.progress)
    }
}

pub(crate) fn still_running(id: &str, verb: &str) -> Error {
    Error::new(
        ErrorKind::StillRunning,
        format!("run {id} has not ended, so it cannot be {verb}; wait for it, or `cancel` it"),
    )
    .of_run(id)
}

pub(crate) fn not_last(verb: &str) -> Error {
    Error::invalid(format!(
        "its conversation has gone on, and only the last run of one can be {verb}; `AgentClient::conversation` gives that"
    ))
}

/// With `None` for what the server does not have.
pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

/// Reads as the message does, since that is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.0.kind)
    }
}

/// The source is the provider's [`ModelError`], the reason why a run has ended, or the error of HTTP or JSON.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0.model_error {
            Some(error) => Some(error),
            None => Some(&*self.0.source.as_ref()?.0),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Error")]
struct ErrorForm(Box<Details>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ErrorKind", rename_all = "snake_case")]
enum KindForm {
    Invalid,
    Unreachable,
    Unauthorized,
    NotFound,
    Server,
    Deploy,
    NotServed,
    Run,
    Waiting,
    NothingWaiting,
    NotRunning,
    StillRunning,
    ConversationBusy,
    Timeout,
    Decode,
    Dev,
}

versioned!(Error, "ErrorForm");
