//! What a tool, hook or guardrail fails with, and what `build()` refuses with.

use std::any::Any;
use std::error::Error;
use std::fmt;

use crate::setup::{NotRetried, SetupFault};

type BoxError = Box<dyn Error + Send + Sync>;

/// The failure of a tool, hook or guardrail.
///
/// `?` turns any error, [`anyhow::Error`] or string into one that is retried. A [`TerminalError`]
/// anywhere in the chain of sources stops the retries. The model is given the message, unless the cause is
/// a credential or a value that the program lacks: then it is told that the tool is unavailable.
///
/// ```
/// use conductor_ai::{TerminalError, ToolError};
///
/// assert!(!ToolError::from("the line is busy").is_terminal());
/// assert!(ToolError::from(TerminalError::new("no such order")).is_terminal());
/// ```
///
/// That conversion from every error keeps it from being an [`Error`] itself: see
/// [`into_error`](Self::into_error).
#[derive(Debug)]
pub struct ToolError {
    error: BoxError,
    gravity: Gravity,
    fault: Option<Box<SetupFault>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    Passing,
    Terminal,
    Fatal,
}

impl ToolError {
    /// A failure that another attempt would not mend.
    pub fn terminal(message: impl Into<String>) -> Self {
        TerminalError::new(message).into()
    }

    /// A failure that ends the whole run, so that the model cannot answer without the result.
    ///
    /// A retry of the run makes the call again. From a hook or a guardrail it is a terminal error, which ends their agent's run.
    pub fn fatal(message: impl Into<String>) -> Self {
        TerminalError::fatal(message).into()
    }

    /// Whether retries stop here.
    pub fn is_terminal(&self) -> bool {
        self.gravity >= Gravity::Terminal
    }

    /// Whether the run ends here.
    pub fn is_fatal(&self) -> bool {
        self.gravity == Gravity::Fatal
    }

    /// The same failure as a standard error, for `?` in a function that returns `anyhow::Result`.
    pub fn into_error(self) -> impl Error + Send + Sync + 'static {
        Flattened { message: self.to_string(), gravity: self.gravity, fault: self.fault }
    }

    /// The same failure in other words.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Flattened { message, gravity: self.gravity, fault: self.fault.clone() }.into()
    }
}

impl SetupFault {
    /// The one behind `error`, if any.
    pub fn behind(error: &ToolError) -> Option<&Self> {
        error.fault.as_deref()
    }
}

impl<E: Into<BoxError> + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        // Boxing hides what was attached with `.context(..)`.
        let anyhow = (&error as &dyn Any).downcast_ref::<anyhow::Error>();
        let attached = anyhow.and_then(anyhow::Error::downcast_ref::<TerminalError>);
        let (attached, fault) =
            attached.map_or((Gravity::Passing, None), |error| (error.0.gravity, error.0.fault.clone()));
        let error: BoxError = error.into();
        let gravity = chain(&*error).map(Gravity::marked_by).fold(attached, Ord::max);
        let fault =
            fault.or_else(|| chain(&*error).find_map(|cause| cause.downcast_ref().cloned().map(Box::new)));
        Self { error, gravity, fault }
    }
}

impl Gravity {
    fn marked_by(error: &(dyn Error + 'static)) -> Self {
        match error {
            _ if error.is::<EndsRun>() => Self::Fatal,
            _ if error.is::<NotRetried>() || error.is::<SetupFault>() => Self::Terminal,
            _ => Self::Passing,
        }
    }
}

impl From<ToolError> for Box<dyn Error> {
    fn from(error: ToolError) -> Self {
        Box::new(error.into_error())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut message = self.error.to_string();
        for cause in
            chain(&*self.error).skip(1).filter(|cause| Gravity::marked_by(*cause) == Gravity::Passing)
        {
            // Many errors print their source as well as returning it.
            let cause = cause.to_string();
            if !message.ends_with(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        formatter.write_str(&message)
    }
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// An error that stops a tool's retries, also from inside [`anyhow::Error`] or an error of your own.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct TerminalError(Flattened);

impl TerminalError {
    /// An error with this message for the model.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Flattened { message: message.into(), gravity: Gravity::Terminal, fault: None })
    }

    /// One that [ends the run](ToolError::fatal) too.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self(Flattened { message: message.into(), gravity: Gravity::Fatal, fault: None })
    }

    pub(crate) fn of_setup(message: String, fault: SetupFault) -> Self {
        Self(Flattened { message, gravity: Gravity::Terminal, fault: Some(Box::new(fault)) })
    }
}

/// What [`NotRetried`] is to a terminal error, for a fatal one.
#[derive(Debug, thiserror::Error)]
#[error("it ends the run")]
struct EndsRun;

#[derive(Clone, Debug)]
struct Flattened {
    message: String,
    gravity: Gravity,
    fault: Option<Box<SetupFault>>,
}

impl fmt::Display for Flattened {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl Error for Flattened {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match (self.gravity, &self.fault) {
            (Gravity::Passing, _) => None,
            (Gravity::Terminal, None) => Some(&NotRetried),
            (Gravity::Terminal, Some(fault)) => Some(&**fault),
            (Gravity::Fatal, _) => Some(&EndsRun),
        }
    }
}

/// Everything that is wrong with an agent's definition.
#[derive(Clone, thiserror::Error)]
#[error("agent `{agent}` cannot be built:{}", bullets(problems))]
pub struct BuildError {
    pub(crate) agent: String,
    pub(crate) problems: Vec<String>,
}

impl BuildError {
    /// Each problem, with its remedy.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

/// Reads as the message does, since that is what `unwrap` and `main` print.
impl fmt::Debug for BuildError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub(crate) fn bullets(lines: &[String]) -> String {
    lines.iter().flat_map(|line| ["\n- ", line]).collect()
}
