//! What a flow, or one of its steps, fails with.

use std::fmt;

use crate::ToolError;

/// Why a step of a [`Flow`](crate::Flow) has no result. `?` also turns any error, [`anyhow::Error`] or string into one.
///
/// If the function returns the error of a step, the run ends as that step has. If that has failed, `retry` takes it again.
#[derive(Clone, Debug)]
pub struct FlowError {
    mishap: Mishap,
    message: String,
    /// The number of the step whose error it is.
    origin: Option<usize>,
}

/// The kinds that a flow can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Mishap {
    Rejected,
    TimedOut,
    Other,
}

impl FlowError {
    pub(crate) fn of(mishap: Mishap, message: String, origin: Option<usize>) -> Self {
        Self { mishap, message, origin }
    }

    pub(super) fn of_step(self, step: usize) -> Self {
        Self { origin: Some(step), ..self }
    }

    pub(crate) fn origin(&self) -> Option<usize> {
        self.origin
    }

    /// Whether a person has said no: to a call, or to a question that is not for a `bool`.
    pub fn is_rejected(&self) -> bool {
        self.mishap == Mishap::Rejected
    }

    /// Whether the time was up: that of [`Flow::timeout`](crate::Flow::timeout), of an agent, or of a wait.
    pub fn is_timeout(&self) -> bool {
        self.mishap == Mishap::TimedOut
    }
}

impl<E: Into<ToolError>> From<E> for FlowError {
    fn from(error: E) -> Self {
        Self::of(Mishap::Other, error.into().to_string(), None)
    }
}

impl fmt::Display for FlowError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
