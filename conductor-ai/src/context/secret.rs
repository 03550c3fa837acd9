//! Credentials in memory.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};

use crate::error::NotRetried;

/// The value of a credential. `Debug` hides it, it cannot be serialized, and it is wiped on drop.
#[derive(Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// Wraps a value, such as for calling a tool's function from a test.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into().into())
    }

    /// The value itself. Keep it out of results, errors and logs.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

/// A credential that the context does not hold. It stops a tool's retries.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the credential `{name}` {problem}")]
pub struct CredentialError {
    name: String,
    problem: String,
    #[source]
    marker: NotRetried,
}

impl CredentialError {
    pub(crate) fn undeclared(name: &str) -> Self {
        let problem = "is not declared; add it to the `credentials` of the tool or its agent".to_owned();
        Self { name: name.to_owned(), problem, marker: NotRetried }
    }

    pub(crate) fn missing(name: &str) -> Self {
        let problem = format!(
            "is missing; add it to the server's secrets, such as by `CONDUCTOR_SECRET_{name}`. If it is there, the task's \
             definition did not name it when the run began: deploy the agent, and start again once each node has had a minute"
        );
        Self { name: name.to_owned(), problem, marker: NotRetried }
    }

    /// The credential's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}
