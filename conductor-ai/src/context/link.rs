//! What a context can ask of the worker that made it.

use std::fmt::Debug;

use crate::work::BoxFuture;
use crate::{TokenUsage, ToolError};

/// What a run and all below it have used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RunUsage {
    /// Those of the model calls that have ended.
    pub tokens: TokenUsage,
    /// Those that have been set running.
    pub tool_calls: u64,
    /// At the prices of its [`Budget`](crate::Budget), if that has one for each model.
    pub cost: Option<f64>,
}

/// The worker's side of a context.
pub trait Link: Debug + Send + Sync {
    /// See [`ToolContext::usage`](crate::ToolContext::usage).
    fn usage(&self) -> BoxFuture<Result<RunUsage, ToolError>>;

    /// See [`ToolContext::progress`](crate::ToolContext::progress).
    fn progress(&self, text: String);
}

/// In a test, the usage is fixed and nobody follows the progress.
impl Link for RunUsage {
    fn usage(&self) -> BoxFuture<Result<RunUsage, ToolError>> {
        Box::pin(std::future::ready(Ok(*self)))
    }

    fn progress(&self, _: String) {}
}
