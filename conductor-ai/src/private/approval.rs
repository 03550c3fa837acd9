//! What the function of `approval_when` returns.

use std::future::ready;

use serde_json::Value;

use crate::work::{BoxFuture, Callable, Work};
use crate::{HookContext, ToolDef, ToolError};

/// Whether a call needs approval. `Kind` only keeps the impls apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say whether a call needs approval",
    label = "this function must return `bool` or `Result<bool, _>`",
    note = "it may be `async`"
)]
pub trait ApprovalAnswer<Kind> {
    /// The answer, once it is there.
    fn settle(self) -> impl Future<Output = Result<bool, ToolError>> + Send;
}

#[diagnostic::do_not_recommend]
impl ApprovalAnswer<bool> for bool {
    fn settle(self) -> impl Future<Output = Result<bool, ToolError>> + Send {
        ready(Ok(self))
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<ToolError>> ApprovalAnswer<ToolError> for Result<bool, E> {
    fn settle(self) -> impl Future<Output = Result<bool, ToolError>> + Send {
        ready(self.map_err(Into::into))
    }
}

#[diagnostic::do_not_recommend]
impl<Kind, F: Future<Output: ApprovalAnswer<Kind>> + Send> ApprovalAnswer<(Kind,)> for F {
    async fn settle(self) -> Result<bool, ToolError> {
        let answer = self.await.settle();
        answer.await
    }
}

/// Has the bound, so that a wrong type is reported once.
pub fn settle<'a, Kind: 'a>(answer: impl ApprovalAnswer<Kind> + 'a) -> Answer<'a> {
    Box::pin(answer.settle())
}

type Answer<'a> = std::pin::Pin<Box<dyn Future<Output = Result<bool, ToolError>> + Send + 'a>>;

/// The tool with this rule, on the instance at `address`.
pub fn approval_when(
    tool: ToolDef,
    address: usize,
    rule: impl Fn(Value, HookContext) -> BoxFuture<Result<bool, ToolError>> + Send + Sync + 'static,
) -> ToolDef {
    let rule = Callable::new(address, move |(arguments, ctx)| Work::Async(rule(arguments, ctx)));
    tool.edit(|spec| spec.approval_when = Some(rule))
}
