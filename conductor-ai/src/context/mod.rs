//! What user code can know of the run that it is part of.

mod cancel;
mod credential;
mod faults;
mod hook;
mod incarnation;
mod link;
mod state;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

pub use self::cancel::Cancellation;
pub use self::credential::CredentialError;
pub use self::faults::SetupFaults;
pub use self::hook::HookContext;
pub use self::incarnation::Incarnation;
pub use self::link::{Link, RunUsage};
pub use self::state::{Changes, State, StateError, StateView, state_of};
pub(crate) use self::values::ValueType;
pub use self::values::Values;
use crate::{Secret, TerminalError, ToolError};

/// What a context holds.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "each is described at its getter")]
pub struct ContextParts {
    pub execution_id: String,
    /// The run above it that a caller has started, if a worker has made the context.
    pub topmost_run: Option<String>,
    /// That run's, if others may have had its id.
    pub incarnation: Option<Incarnation>,
    pub session_id: Option<String>,
    pub task_id: String,
    pub idempotency_key: String,
    pub failed_attempts: u32,
    pub credentials: BTreeMap<String, Secret>,
    pub state: State,
    pub values: Values,
    pub cancellation: Cancellation,
    pub link: Option<Arc<dyn Link>>,
    pub faults: SetupFaults,
}

/// One call's view of its run: ids, credentials, shared state and the host's values.
///
/// A tool gets it by naming a parameter of this type, which the model is not shown. Clones share
/// everything, so a test can keep one and inspect the state afterwards:
///
/// ```
/// use conductor_ai::{ToolContext, ToolError, tool};
/// use serde_json::json;
///
/// /// Count a visit.
/// #[tool]
/// fn visit(ctx: &ToolContext) -> Result<(), ToolError> {
///     let visits: u32 = ctx.state().get("visits")?.unwrap_or(0);
///     Ok(ctx.state().set("visits", visits + 1)?)
/// }
///
/// let ctx = ToolContext::builder().state("visits", 2).build()?;
/// pollster::block_on(visit::tool().call(json!({}), ctx.clone()))?;
/// assert_eq!(ctx.state().get("visits")?, Some(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ToolContext(Arc<ContextParts>);

/// An empty context, for a test.
impl Default for ToolContext {
    fn default() -> Self {
        Self(Arc::new(ToolContextBuilder::default().parts))
    }
}

impl ToolContext {
    /// Starts a context for a test.
    pub fn builder() -> ToolContextBuilder {
        ToolContextBuilder::default()
    }

    /// The id of the run. A team's members and the agents that are tools are part of it, and see the same id.
    pub fn execution_id(&self) -> &str {
        &self.0.execution_id
    }

    /// The session id that the run was started with.
    pub fn session_id(&self) -> Option<&str> {
        self.0.session_id.as_deref()
    }

    /// The id of the call's task on Conductor, which can change when the call is made again. Where there is no such
    /// task, as on the embedded engine, it is the [`idempotency_key`](Self::idempotency_key).
    pub fn task_id(&self) -> &str {
        &self.0.task_id
    }

    /// A key that is the same for every attempt and delivery of this call, and for no other.
    ///
    /// A call runs at least once. Pass the key to whatever must not happen twice.
    pub fn idempotency_key(&self) -> &str {
        &self.0.idempotency_key
    }

    /// The number of this attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.failed_attempts.saturating_add(1)
    }

    /// A credential that the tool or its agent declares.
    pub fn credential(&self, name: &str) -> Result<Secret, CredentialError> {
        self.optional_credential(name).ok_or_else(|| CredentialError::undeclared(name, &self.0.faults))
    }

    /// A credential that only some of the agents with this tool declare.
    pub fn optional_credential(&self, name: &str) -> Option<Secret> {
        self.0.credentials.get(name).cloned()
    }

    /// The state that the tools of this run share.
    pub fn state(&self) -> &State {
        &self.0.state
    }

    /// The value of this type that the host provides, such as a database pool.
    pub fn value<T: 'static>(&self) -> Result<&T, TerminalError> {
        self.0
            .values
            .get()
            .map_err(|fault| TerminalError::of_setup(fault.to_string(), self.0.faults.note(fault)))
    }

    /// What the whole run has used so far, with the teams and agents above and below this one.
    ///
    /// It counts the steps that are stored, and is ready at once. In a plain `fn`, wait for it with tokio's `Handle::block_on`.
    pub async fn usage(&self) -> Result<RunUsage, ToolError> {
        match &self.0.link {
            Some(link) => link.usage().await,
            None => Ok(RunUsage::default()),
        }
    }

    /// Tells those who follow the run's events how far the call has come. It does not wait.
    ///
    /// The text is not stored, and neither the model nor a guardrail sees it. Only its first 2,000 characters are sent.
    pub fn progress(&self, text: impl Into<String>) {
        if let Some(link) = &self.0.link {
            link.progress(text.into());
        }
    }

    /// Whether the call has timed out, its run was cancelled or the worker is out of time.
    ///
    /// An async body is dropped soon after. A blocking one cannot be, and should check this.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancellation.is_cancelled()
    }

    /// Waits until [`is_cancelled`](Self::is_cancelled) is true.
    pub async fn cancelled(&self) {
        self.0.cancellation.cancelled().await;
    }

    #[cfg(feature = "files")]
    pub(crate) fn credentials(&self) -> &BTreeMap<String, Secret> {
        &self.0.credentials
    }

    pub(crate) fn values(&self) -> &Values {
        &self.0.values
    }

    pub(crate) fn faults(&self) -> &SetupFaults {
        &self.0.faults
    }

    pub(crate) fn topmost_run(&self) -> &str {
        self.0.topmost_run.as_ref().unwrap_or(&self.0.execution_id)
    }

    pub(crate) fn incarnation(&self) -> Option<&Incarnation> {
        self.0.incarnation.as_ref()
    }

    pub(crate) fn require<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), CredentialError> {
        let is_given =
            |name: &String| self.0.credentials.get(name).is_some_and(|secret| !secret.expose().is_empty());
        names
            .into_iter()
            .find(|name| !is_given(name))
            .map_or(Ok(()), |name| Err(CredentialError::missing(name)))
    }
}

impl ContextParts {
    /// The context that user code gets.
    pub fn into_context(self) -> ToolContext {
        ToolContext(Arc::new(self))
    }
}

/// Fills a [`ToolContext`] for a test.
#[derive(Debug)]
#[must_use]
pub struct ToolContextBuilder {
    parts: ContextParts,
    problem: Option<StateError>,
}

impl Default for ToolContextBuilder {
    fn default() -> Self {
        // With one key for all, two calls in a test would look like one that is repeated.
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let idempotency_key =
            format!("test:{}:{}", std::process::id(), CALLS.fetch_add(1, Ordering::Relaxed));
        Self { parts: ContextParts { idempotency_key, ..ContextParts::default() }, problem: None }
    }
}

impl ToolContextBuilder {
    /// Sets [`ToolContext::execution_id`].
    pub fn execution_id(mut self, id: impl Into<String>) -> Self {
        self.parts.execution_id = id.into();
        self
    }

    /// Sets [`ToolContext::session_id`].
    pub fn session_id(mut self, id: impl Into<String>) -> Self {
        self.parts.session_id = Some(id.into());
        self
    }

    /// Sets [`ToolContext::task_id`].
    pub fn task_id(mut self, id: impl Into<String>) -> Self {
        self.parts.task_id = id.into();
        self
    }

    /// Sets [`ToolContext::idempotency_key`]. Otherwise each context has a key of its own.
    ///
    /// ```
    /// # use conductor_ai::ToolContext;
    /// assert_eq!(ToolContext::builder().idempotency_key("a").build()?.idempotency_key(), "a");
    /// assert_ne!(ToolContext::default().idempotency_key(), ToolContext::default().idempotency_key());
    /// # Ok::<(), conductor_ai::StateError>(())
    /// ```
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.parts.idempotency_key = key.into();
        self
    }

    /// Sets [`ToolContext::attempt`].
    pub fn attempt(mut self, attempt: u32) -> Self {
        self.parts.failed_attempts = attempt.saturating_sub(1);
        self
    }

    /// Adds a credential.
    pub fn credential(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.parts.credentials.insert(name.into(), Secret::new(value));
        self
    }

    /// Adds an entry to the state.
    pub fn state(mut self, key: &str, value: impl Serialize) -> Self {
        self.problem = self.problem.or(self.parts.state.set(key, value).err());
        self
    }

    /// Adds a value for `#[provided]` parameters and [`ToolContext::value`].
    pub fn provide<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.parts.values.insert(value);
        self
    }

    /// Sets [`ToolContext::usage`].
    pub fn usage(mut self, usage: RunUsage) -> Self {
        self.parts.link = Some(Arc::new(usage));
        self
    }

    /// Makes [`ToolContext::is_cancelled`] true.
    pub fn cancelled(self) -> Self {
        self.parts.cancellation.cancel();
        self
    }

    /// The context, unless its state is over the limits.
    pub fn build(self) -> Result<ToolContext, StateError> {
        self.problem.map_or(Ok(self.parts.into_context()), Err)
    }
}
