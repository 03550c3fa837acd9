//! The macros of `conductor-ai`. Use them through that crate, where they have examples.
//!
//! Each one parses its input into a model, checks the model and emits code. A mistake never stops
//! the checks, and the user's item is emitted whatever they find.

mod borrow;
mod callbacks;
mod definition;
mod derive;
mod free_fn;
mod function;
mod impl_block;
mod injected;
mod options;
mod param;
mod report;
mod tokens;
mod tool_fn;

use proc_macro::TokenStream;

/// Makes a tool of a function, which `name::tool()` then returns. The function stays as it is.
///
/// The doc comment, up to its first heading, is the description. The parameters are the schema,
/// except for a `ToolContext` and those with one of these attributes. A plain `fn` runs on the
/// blocking pool. On an impl block it means `#[tools]`.
///
/// | Parameter | Gets |
/// |---|---|
/// | `#[credential("NAME")] key: Secret` | That credential |
/// | `#[provided] db: &Pool` | The value of that type from `Config::provide`. Without `&`, a clone |
/// | `#[state("user")] user: User` | That entry of the run's state. As an `Option`, it may be absent |
///
/// | Option | Default |
/// |---|---|
/// | `name = ".."` | The function's, in snake case |
/// | `description = ".."` | The doc comment |
/// | `credentials = ["NAME"]` | None |
/// | `approval_required` | Off |
/// | `approval_when = path::to_fn`, which takes the model's arguments and then a `&HookContext` | None |
/// | `sequential` | Off |
/// | `timeout_seconds = 60` | None |
/// | `retry_count = 2` | 2 |
/// | `retry_delay_seconds = 2` | 2 |
/// | `retry_policy = "fixed"`, `"linear_backoff"` or `"exponential_backoff"` | `"linear_backoff"` |
/// | `external`, on a signature without a body | Off |
/// | `stateful` | Off |
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse(item.clone()) {
        Ok(block) => impl_block::expand(&options.into(), block),
        Err(_) => free_fn::expand(options.into(), &item.into()),
    }
    .into()
}

/// Makes a set of tools of an impl block, from each method that is marked `#[tool]`.
///
/// The methods take `&self`, `self: Arc<Self>` or no receiver, and share one instance.
#[proc_macro_attribute]
pub fn tools(options: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse(item.clone()) {
        Ok(block) => impl_block::expand(&options.into(), block),
        Err(_) => report::misplaced(
            &item.into(),
            "`#[tools]` goes on an impl block; for a function, write `#[tool]`",
        ),
    }
    .into()
}

/// Makes a tool of a struct, which `Type::tool()` then returns.
///
/// The fields are the arguments, so it also derives `Deserialize` and `JsonSchema`. Its body is
/// its `RunTool` impl. Options go in `#[tool(..)]`, as for a function.
#[proc_macro_derive(Tool, attributes(tool, credential, provided, state))]
pub fn derive_tool(item: TokenStream) -> TokenStream {
    derive::expand(&syn::parse_macro_input!(item)).into()
}

/// Records which hooks an `impl CallbackHandler` has, so that only those become steps of a run.
#[proc_macro_attribute]
pub fn callbacks(options: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse(item.clone()) {
        Ok(block) => callbacks::expand(&options.into(), block),
        Err(_) => report::misplaced(&item.into(), callbacks::MISPLACED),
    }
    .into()
}
