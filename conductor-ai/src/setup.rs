//! Faults in how a program is set up, which its operator can mend and a model cannot.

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

    /// All that a model, or an MCP client, is told.
    pub fn for_model(&self) -> String {
        match &self.missing {
            Some(name) => format!("The tool is unavailable: the credential `{name}` is missing."),
            None => "The tool is unavailable.".to_owned(),
        }
    }
}

/// The source of every terminal error. A transparent wrapper hides the error's own type, but
/// passes its source on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("not retried")]
pub(crate) struct NotRetried;
