//! A team's router that is a function.

use conductor_ai::__runtime::RouteFn;
use conductor_ai::{HookContext, ToolError};

use super::Harness;
use super::harness::blame;

/// Gives one of the `members`, or none if the work is done.
pub(crate) async fn ask_router(
    harness: &Harness,
    route: &RouteFn,
    members: &[String],
    transcript: String,
    ctx: HookContext,
) -> Result<Option<String>, ToolError> {
    let named = harness.run(route.call((transcript, ctx))).await;
    match named.map_err(|error| blame("the router", &error))? {
        // The team would take it to mean that the work is done.
        Some(name) if !members.contains(&name) => Err(ToolError::terminal(format!(
            "the router named `{name}`; the members are {}",
            members.join(", ")
        ))),
        name => Ok(name),
    }
}
