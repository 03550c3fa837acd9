//! Faults in how a program is set up, which its operator can mend and a model cannot.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::error::NotRetried;
use crate::{TerminalError, ToolError};

/// The source of each error that is such a fault, so that it is found however that error is wrapped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{problem}")]
pub struct SetupFault {
    /// With its remedy. It holds no argument and no secret, so it may be logged.
    problem: String,
    /// The name of a declared credential that has not arrived.
    missing: Option<String>,
    #[source]
    marker: NotRetried,
}

impl SetupFault {
    /// From what the operator is told.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), missing: None, marker: NotRetried }
    }

    pub(crate) fn of_missing(self, credential: &str) -> Self {
        Self { missing: Some(credential.to_owned()), ..self }
    }

    /// The one behind `error`, if any.
    pub fn behind(error: &ToolError) -> Option<&Self> {
        error.setup_fault()
    }

    /// All that a model, or an MCP client, is told.
    pub fn for_model(&self) -> String {
        match &self.missing {
            Some(name) => format!("The tool is unavailable: the credential `{name}` is missing."),
            None => "The tool is unavailable.".to_owned(),
        }
    }
}

/// Those that user code has been given in one call.
#[derive(Debug, Default)]
pub struct SetupFaults(Mutex<BTreeSet<SetupFault>>);

impl SetupFaults {
    pub(crate) fn note(&self, fault: SetupFault) -> SetupFault {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(fault.clone());
        fault
    }

    /// Finds the fault again in an error that has only its text, as after `to_string` or `unwrap`.
    pub(crate) fn trace(&self, error: ToolError) -> ToolError {
        let (noted, message) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), error.to_string());
        match noted.iter().find(|fault| message.contains(&fault.problem)) {
            Some(fault) if !error.is_fatal() => TerminalError::of_setup(message, fault.clone()).into(),
            _ => error,
        }
    }
}
