//! What a function returns, as a tool's result.
//!
//! `Result` is itself `Serialize`, so no single trait can take both it and plain values. An
//! inherent method takes every `Result`, under any alias, and a trait method takes the rest. The
//! bounds come afterwards: on the method itself, a missing one would fall through to the trait and
//! turn an `Err` into a success.

use std::convert::Infallible;

use serde::Serialize;

use super::Outcome;
use crate::ToolError;
use crate::tool::encode;

/// A returned value.
#[derive(Debug)]
pub struct Wrap<T>(pub T);

impl<T, E> Wrap<Result<T, E>> {
    /// The result as it is.
    pub fn __into_result(self) -> Result<T, E> {
        self.0
    }
}

/// The fallback for [`Wrap`].
pub trait NotAResult<T> {
    /// The value as a success.
    fn __into_result(self) -> Result<T, Infallible>;
}

impl<T> NotAResult<T> for Wrap<T> {
    fn __into_result(self) -> Result<T, Infallible> {
        Ok(self.0)
    }
}

/// A type that a model can be sent.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's result",
    label = "needs `Serialize`",
    note = "add `#[derive(serde::Serialize)]` to the type, or return a type that has it"
)]
pub trait ToolOutput {
    /// The value as JSON.
    fn into_json(self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> ToolOutput for T {
    fn into_json(self) -> Outcome {
        encode(self)
    }
}

/// A type that a tool can fail with.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's error",
    label = "needs `Error + Send + Sync + 'static`",
    note = "return `ToolError`, `anyhow::Error`, `String` or `Box<dyn Error + Send + Sync>`"
)]
pub trait ToolFailure {
    /// The error as a tool's.
    fn into_tool_error(self) -> ToolError;
}

#[diagnostic::do_not_recommend]
impl<E: Into<ToolError>> ToolFailure for E {
    fn into_tool_error(self) -> ToolError {
        self.into()
    }
}

/// Converts both sides of a result.
pub fn finish<T: ToolOutput, E: ToolFailure>(result: Result<T, E>) -> Outcome {
    result.map_err(E::into_tool_error)?.into_json()
}
