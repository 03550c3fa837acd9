//! Who is told what of a failure.

use conductor_ai::__runtime::{Duty, Retries, SetupFault, ToolKind, tool_spec};
use conductor_ai::ToolError;

use super::{FAILED_ATTEMPTS, Output, Visit, entry};
use crate::mask::Mask;
use crate::protocol::limits::MAX_ERROR_CHARS;
use crate::protocol::step::is_call;
use crate::worker::Report;

/// What a model is told of an `error` in `place`. A fault of the setup goes to the log instead.
pub(crate) fn for_model(error: &ToolError, place: &str, mask: &Mask) -> String {
    let Some(fault) = SetupFault::behind(error) else { return in_full(error, mask) };
    tracing::error!(place, problem = mask.text(&fault.to_string()), "the setup is at fault");
    fault.for_model()
}

pub(super) fn in_full(error: &ToolError, mask: &Mask) -> String {
    mask.text(&error.to_string()).chars().take(MAX_ERROR_CHARS).collect()
}

impl Visit<'_> {
    pub(super) fn report(&self, result: Result<Output, ToolError>, retries: Retries) -> Report {
        let error = match result {
            Ok(output) => return Report::Done(output),
            Err(error) => error,
        };
        let (mask, failed) = (self.harness.mask(), self.failed_attempts.saturating_add(1));
        let whole = in_full(&error, &mask);
        if let Some(delay) = retries.delay_after(failed).filter(|_| !error.is_terminal()) {
            return Report::Retry { output: entry(FAILED_ATTEMPTS, failed), reason: whole, delay };
        }
        let told = for_model(&error, &self.task.reference_task_name, &mask);
        // A model is given the output of a call that has failed. Any other task fails its run: the caller is given the
        // output, and the model of an agent that has this one as a tool is given the reason.
        let (given, reason) = if self.is_call() { (told, whole) } else { (whole, told) };
        Report::Failed { output: entry("error", given), reason }
    }

    /// In the server's own workflow a call may have any reference. An MCP server's task also lists its tools.
    fn is_call(&self) -> bool {
        is_call(&self.task.reference_task_name)
            || matches!(&self.host.duty, Duty::Tool(tool) if !matches!(tool_spec(tool).kind, ToolKind::Mcp(_)))
    }
}
