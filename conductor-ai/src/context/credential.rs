//! Why a context has no credential of some name.

use super::SetupFaults;
use crate::setup::SetupFault;

/// A credential that the context does not hold. It stops a tool's retries.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{fault}")]
pub struct CredentialError {
    name: String,
    #[source]
    fault: SetupFault,
}

impl CredentialError {
    pub(super) fn undeclared(name: &str, noted: &SetupFaults) -> Self {
        let problem = format!(
            "the credential `{name}` is not declared; add it to the `credentials` of the tool or its agent"
        );
        Self { name: name.to_owned(), fault: noted.note(SetupFault::new(problem)) }
    }

    pub(crate) fn missing(name: &str) -> Self {
        let problem = format!(
            "the credential `{name}` is missing; add it to the server's secrets, such as by `CONDUCTOR_SECRET_{name}`. If it is \
             there, the task's definition did not name it when the run began: deploy the agent, and start again once each node \
             has had a minute"
        );
        Self { name: name.to_owned(), fault: SetupFault::new(problem).of_missing(name) }
    }

    /// The same where there is no server.
    pub(crate) fn unset(name: &str) -> Self {
        let problem = format!(
            "the credential `{name}` is missing; give it to `Config::secret`, or set `CONDUCTOR_SECRET_{name}`"
        );
        Self { name: name.to_owned(), fault: SetupFault::new(problem).of_missing(name) }
    }

    /// The credential's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}
