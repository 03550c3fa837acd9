//! A tool: what the model is offered, and what runs when it is called.

mod check;
mod options;
mod parts;
mod set;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::set::{RunTool, ToolSet, Tools};
use crate::decode::{Form, deserialize};
use crate::schema::Input;
use crate::spec::{ToolKind, ToolSpec};
use crate::work::Callable;
use crate::{ToolContext, ToolDef, ToolError};

impl ToolDef {
    /// A tool from an async closure.
    ///
    /// `Args` is a struct whose fields are the parameters, or `()` for none. For a schema that is
    /// known only at run time, take a [`Value`] and add [`with_input_schema`](Self::with_input_schema).
    pub fn from_fn<Args, Output, F, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: F,
    ) -> Self
    where
        Args: DeserializeOwned + JsonSchema,
        Output: Serialize,
        F: Fn(Args, ToolContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let handler = Callable::from_async(move |(arguments, ctx): (Value, ToolContext)| {
            let call = deserialize(&arguments, None).map(|arguments| function(arguments, ctx));
            async move { encode(call?.await?) }
        });
        Self::new(name, description, Input::of::<Args>(), ToolKind::Local(handler))
    }

    /// A tool from a plain closure, which runs on the blocking pool.
    pub fn from_blocking_fn<Args, Output, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: F,
    ) -> Self
    where
        Args: DeserializeOwned + JsonSchema,
        Output: Serialize,
        F: Fn(Args, ToolContext) -> Result<Output, ToolError> + Send + Sync + 'static,
    {
        let handler = Callable::from_blocking(move |(arguments, ctx): (Value, ToolContext)| {
            encode(function(deserialize(&arguments, None)?, ctx)?)
        });
        Self::new(name, description, Input::of::<Args>(), ToolKind::Local(handler))
    }

    /// A tool that another process serves, in any language, as the Conductor task `name`.
    ///
    /// It has no parameters until [`with_arguments`](Self::with_arguments) or
    /// [`with_input_schema`](Self::with_input_schema) gives it some.
    pub fn external(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self::new(name, description, Input::none(), ToolKind::External)
    }

    pub(crate) fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input: Input,
        kind: ToolKind,
    ) -> Self {
        Self(Arc::new(ToolSpec::new(name.into(), description.into(), input, kind)))
    }

    /// The name that the model calls it by.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What the model is told that it does.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// Its parameters, in the portable form of JSON Schema that every provider accepts.
    pub fn input_schema(&self) -> &Value {
        self.0.input.portable()
    }

    /// Runs one attempt on the caller's thread, such as in a unit test.
    ///
    /// Credentials are checked and arguments are decoded as a worker would. Timeouts, retries,
    /// approvals and guardrails belong to a run, and do not apply.
    pub async fn call(&self, arguments: Value, ctx: ToolContext) -> Result<Value, ToolError> {
        let ToolKind::Local(handler) = &self.0.kind else {
            return Err(ToolError::terminal(format!(
                "`{}` has no Rust body; run it in an agent",
                self.name()
            )));
        };
        ctx.require(&self.0.credentials)?;
        let arguments = self.0.decode(arguments, Form::Offered)?;
        handler.call((arguments, ctx)).finish().await
    }
}

pub(crate) fn encode(output: impl Serialize) -> Result<Value, ToolError> {
    serde_json::to_value(output)
        .map_err(|error| ToolError::terminal(format!("The result cannot be JSON: {error}")))
}
