//! The options of `#[tool]`, for tools made at run time.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde_json::Value;

use super::{RetryPolicy, ToolDef, ToolSpec};
use crate::Guardrail;
use crate::schema::{Input, Origin};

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

    /// Adds the names of secrets on the server that it needs. If one is missing, it does not run.
    pub fn with_credentials(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.edit(|spec| spec.credentials.extend(names.into_iter().map(Into::into)))
    }

    /// Makes a run wait for a person's approval before each turn that calls it.
    pub fn with_approval_required(self) -> Self {
        self.edit(|spec| spec.approval_required = true)
    }

    /// Sends all its calls in a run to the process that started that run.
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
