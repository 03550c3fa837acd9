//! The options of `#[tool]`, for tools made at run time.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::decode::deserialize;
use crate::schema::{Input, Origin};
use crate::spec::ToolSpec;
use crate::work::Callable;
use crate::{Guardrail, HookContext, RetryPolicy, ToolDef, ToolError};

impl ToolDef {
    /// Renames it.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        self.edit(|spec| spec.name = name.into())
    }

    /// Replaces its description.
    pub fn with_description(self, description: impl Into<String>) -> Self {
        self.edit(|spec| spec.description = description.into())
    }

    /// Takes its parameters from the fields of `Args`.
    pub fn with_arguments<Args: JsonSchema>(self) -> Self {
        self.edit(|spec| spec.input = Arc::new(Input::of::<Args>()))
    }

    /// Takes its parameters from a JSON Schema, which is checked when the agent is built.
    pub fn with_input_schema(self, schema: Value) -> Self {
        self.edit(|spec| spec.input = Arc::new(Input::new(schema, Origin::HandWritten)))
    }

    /// Adds the names of the secrets that it needs. If one is missing, it does not run.
    pub fn with_credentials(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.edit(|spec| spec.credentials.extend(names.into_iter().map(Into::into)))
    }

    /// Makes a run wait for a person's approval before each turn that calls it.
    pub fn with_approval_required(self) -> Self {
        self.edit(|spec| spec.approval_required = true)
    }

    /// The same, for only those calls of which `rule` says so. That is local work.
    ///
    /// It gets the arguments as the tool will, after hooks and guardrails. If it fails, so does the run.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Refund {
    ///     cents: u64,
    /// }
    ///
    /// let refund = conductor_ai::ToolDef::external("refund", "Refund an order.")
    ///     .with_arguments::<Refund>()
    ///     .with_approval_when(async |refund: Refund, _ctx| Ok(refund.cents > 10_000));
    /// ```
    pub fn with_approval_when<Args, F, Fut>(self, rule: F) -> Self
    where
        Args: DeserializeOwned,
        F: Fn(Args, HookContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<bool, ToolError>> + Send + 'static,
    {
        let rule = Callable::from_async(move |(arguments, ctx): (Value, HookContext)| {
            let answer = deserialize(&arguments, None).map(|arguments| rule(arguments, ctx));
            async move { answer?.await }
        });
        self.edit(|spec| spec.approval_when = Some(rule))
    }

    /// Runs a turn's calls to this and to all other such tools one at a time, in the model's order.
    ///
    /// Each sees the state as the ones before it have left it.
    pub fn with_sequential(self) -> Self {
        self.edit(|spec| spec.sequential = true)
    }

    /// Makes each agent that has it [stateful](crate::AgentBuilder::stateful), so that one process makes all of a run's calls.
    pub fn with_stateful(self) -> Self {
        self.edit(|spec| spec.stateful = true)
    }

    /// Ends an attempt that takes longer, which then counts as a failure that is retried.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.edit(|spec| spec.timeout = Some(timeout))
    }

    /// How many more attempts follow a failed first one. The default is 2.
    pub fn with_retry_count(self, count: u32) -> Self {
        self.edit(|spec| spec.retries.count = Some(count))
    }

    /// The wait before the first retry, in whole seconds. The default is 2 s.
    pub fn with_retry_delay(self, delay: Duration) -> Self {
        self.edit(|spec| spec.retries.delay = Some(delay))
    }

    /// How the wait grows from one retry to the next.
    pub fn with_retry_policy(self, policy: RetryPolicy) -> Self {
        self.edit(|spec| spec.retries.policy = Some(policy))
    }

    /// Adds a check on its arguments, which stops only the call that fails it.
    pub fn with_input_guardrail(self, guardrail: Guardrail) -> Self {
        self.edit(|spec| spec.input_guardrails.push(guardrail.0))
    }

    /// Adds a check on its result or error, before the model sees it.
    pub fn with_output_guardrail(self, guardrail: Guardrail) -> Self {
        self.edit(|spec| spec.output_guardrails.push(guardrail.0))
    }

    pub(crate) fn edit(mut self, change: impl FnOnce(&mut ToolSpec)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}
