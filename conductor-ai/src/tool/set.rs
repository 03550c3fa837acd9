//! The traits behind `#[tools]` and `#[derive(Tool)]`.

use std::sync::Arc;

use crate::{ToolContext, ToolDef};

/// Several tools: an instance of a [`#[tools]`](macro@crate::tools) type, an `Arc` of one, or a list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of tools",
    label = "expected a `#[tools]` instance, an `Arc` of one, or a list of `ToolDef`",
    note = "put `#[tools]` on its impl block, or add a single tool with `.tool(..)`"
)]
pub trait Tools {
    /// The tools, in the order in which they are written.
    fn into_tools(self) -> Vec<ToolDef>;
}

/// What `#[tools]` implements.
pub trait ToolSet: Send + Sync + 'static {
    /// One tool for each marked method, all sharing this instance.
    fn tools(self: Arc<Self>) -> Vec<ToolDef>;
}

#[diagnostic::do_not_recommend]
impl<T: ToolSet> Tools for T {
    fn into_tools(self) -> Vec<ToolDef> {
        Arc::new(self).tools()
    }
}

#[diagnostic::do_not_recommend]
impl<T: ToolSet> Tools for Arc<T> {
    fn into_tools(self) -> Vec<ToolDef> {
        self.tools()
    }
}

impl Tools for Vec<ToolDef> {
    fn into_tools(self) -> Vec<ToolDef> {
        self
    }
}

impl<const N: usize> Tools for [ToolDef; N] {
    fn into_tools(self) -> Vec<ToolDef> {
        self.into()
    }
}

/// The body of a [`#[derive(Tool)]`](macro@crate::Tool) struct, whose fields are the arguments.
#[diagnostic::on_unimplemented(
    message = "the tool `{Self}` has no body",
    label = "needs `impl RunTool`",
    note = "write `impl RunTool for {Self}`, or add `#[tool(external)]` if another process serves it"
)]
pub trait RunTool {
    /// Any `Serialize` value, or a `Result` of one.
    type Output;

    /// Runs one call. Write it as `async fn`.
    fn run(self, ctx: &ToolContext) -> impl Future<Output = Self::Output> + Send;
}
