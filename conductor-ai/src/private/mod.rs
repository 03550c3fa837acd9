//! What the macros' output calls. It changes with them, so nothing else may use it.

mod approval;
mod injected;
mod output;
mod params;

pub use schemars;
pub use serde;
use serde_json::Value;

pub use self::approval::{ApprovalAnswer, approval_when, settle};
pub use self::injected::{ClonedParam, Injected, ProvidedParam, StateParam};
pub use self::output::{NotAResult, ToolFailure, ToolOutput, Wrap, finish};
pub use self::params::{Param, Params, ToolParam};
pub use crate::callback::Position;
use crate::schema::Input;
use crate::spec::{Handler, ToolKind};
pub use crate::tool::ToolSet;
use crate::work::Callable;
pub use crate::work::{Work, address};
use crate::{RunTool, Secret, ToolContext, ToolDef, ToolError};

/// The result of a tool's body.
pub type Outcome = Result<Value, ToolError>;

/// A tool's body, on the instance at `address`.
pub fn handler(
    address: usize,
    body: impl Fn(Value, ToolContext) -> Work<Outcome> + Send + Sync + 'static,
) -> Handler {
    Callable::new(address, move |(arguments, ctx)| body(arguments, ctx))
}

/// A tool from its parts. Without a handler it is external.
pub fn define(name: &str, docs: &[&str], mut params: Params, handler: Option<Handler>) -> ToolDef {
    let (needs, kind) =
        (std::mem::take(&mut params.needs), handler.map_or(ToolKind::External, ToolKind::Local));
    ToolDef::new(name, summary(docs), params.into_input(), kind).edit(|spec| spec.needs = needs)
}

/// Stands in for a tool whose attribute has an error, so that its users compile.
pub fn invalid() -> ToolDef {
    ToolDef::new("", "", Input::none(), ToolKind::External)
}

/// The type of a `#[credential]` parameter.
#[diagnostic::on_unimplemented(
    message = "a credential cannot be passed as `{Self}`",
    label = "write `Secret`",
    note = "`Secret` keeps the value out of logs, and `.expose()` gives it as `&str`"
)]
pub trait CredentialParam: From<Secret> {}

#[diagnostic::do_not_recommend]
impl CredentialParam for Secret {}

/// The value of a `#[credential]` parameter.
pub fn credential<T: CredentialParam>(ctx: &ToolContext, name: &str) -> Result<T, ToolError> {
    Ok(ctx.credential(name)?.into())
}

/// Names `RunTool::run`, so that a missing impl is reported once.
pub fn run<T: RunTool>(tool: T, ctx: &ToolContext) -> impl Future<Output = T::Output> + Send {
    tool.run(ctx)
}

/// The text of doc comments, up to the first heading: what follows is for readers of the code.
fn summary(docs: &[&str]) -> String {
    let lines: Vec<&str> = docs.iter().flat_map(|doc| doc.split('\n')).map(str::trim_end).collect();
    let is_starred = |line: &&str| line.is_empty() || line.trim_start().starts_with('*');
    let starred = docs.len() == 1 && lines.len() > 1 && lines[1..].iter().all(is_starred);
    let lines = lines
        .iter()
        .map(|line| if starred { line.trim_start().strip_prefix('*').unwrap_or(line) } else { line });
    let lines: Vec<&str> =
        lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).skip_while(|line| line.is_empty()).collect();
    let mut in_code = false;
    let is_heading = |line: &&str| {
        in_code ^= line.starts_with("```");
        !in_code && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
    };
    let end = lines.iter().skip(1).position(is_heading).map_or(lines.len(), |index| index + 1);
    lines[..end].join("\n").trim().to_owned()
}
