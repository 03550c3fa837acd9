//! What a flow asks of whoever runs it.

use std::time::SystemTime;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::retry::Retries;
use crate::{FlowError, ToolContext, ToolError};

/// Makes one attempt at a step. It may borrow from the flow's function.
pub type StepBody<'a> = Box<dyn FnMut(ToolContext) -> BoxFuture<'a, Result<Value, ToolError>> + Send + 'a>;

/// One step of a flow. Journals hold it in this form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is described at the method of `Flow` that makes it")]
pub enum FlowRequest {
    Agent {
        name: String,
        prompt: String,
    },
    Call {
        name: String,
        arguments: Value,
    },
    Step(String),
    Ask {
        question: String,
        schema: Value,
    },
    Message,
    /// In milliseconds.
    Sleep(u64),
    Random(u64),
    Patch(String),
}

/// The runtime's side of a [`Flow`](crate::Flow).
#[expect(missing_docs, reason = "each is described at the method of `Flow` that calls it")]
pub trait FlowLink: Send + Sync {
    /// Also gives the step's number.
    fn request(
        &self,
        branch: &[usize],
        request: FlowRequest,
    ) -> BoxFuture<'_, Result<(Value, usize), FlowError>>;

    fn step<'a>(
        &'a self,
        branch: &[usize],
        name: &str,
        retries: Retries,
        body: StepBody<'a>,
    ) -> BoxFuture<'a, Result<Value, FlowError>>;

    fn now(&self) -> SystemTime;

    fn random(&self, branch: &[usize]) -> u64;

    fn patched(&self, name: &str) -> bool;
}
