//! The context of a hook or a guardrail.

use std::fmt::Display;

use super::{CredentialError, RunUsage, StateView, ToolContext};
use crate::{Secret, TerminalError, ToolError};

/// What a hook or guardrail can know of its run: a [`ToolContext`] whose state is read-only.
///
/// For a test, convert one with `From`.
#[derive(Clone, Debug, Default)]
pub struct HookContext {
    run: ToolContext,
    /// One task may ask several hooks about several calls, and each has a key of its own.
    key: Option<String>,
}

impl HookContext {
    /// See [`ToolContext::execution_id`].
    pub fn execution_id(&self) -> &str {
        self.run.execution_id()
    }

    /// See [`ToolContext::session_id`].
    pub fn session_id(&self) -> Option<&str> {
        self.run.session_id()
    }

    /// A key that is the same each time that this hook is asked about this value, and at no other time.
    pub fn idempotency_key(&self) -> &str {
        self.key.as_deref().unwrap_or(self.run.idempotency_key())
    }

    /// A credential that the agent declares.
    pub fn credential(&self, name: &str) -> Result<Secret, CredentialError> {
        self.run.credential(name)
    }

    /// The tools' state, as it was when the turn began.
    pub fn state(&self) -> StateView<'_> {
        self.run.state().into()
    }

    /// See [`ToolContext::value`].
    pub fn value<T: 'static>(&self) -> Result<&T, TerminalError> {
        self.run.value()
    }

    /// See [`ToolContext::usage`].
    pub async fn usage(&self) -> Result<RunUsage, ToolError> {
        self.run.usage().await
    }

    pub(crate) fn narrowed(&self, part: &dyn Display) -> Self {
        Self { run: self.run.clone(), key: Some(format!("{}:{part}", self.idempotency_key())) }
    }

    /// See [`ToolContext::is_cancelled`].
    pub fn is_cancelled(&self) -> bool {
        self.run.is_cancelled()
    }
}

impl From<ToolContext> for HookContext {
    fn from(context: ToolContext) -> Self {
        Self { run: context, key: None }
    }
}
