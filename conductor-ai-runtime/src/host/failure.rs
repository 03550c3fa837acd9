//! Who is told what of a failure.

use conductor_ai::__runtime::SetupFault;
use conductor_ai::ToolError;

use crate::mask::Mask;
use crate::protocol::limits::MAX_ERROR_CHARS;

/// What a model is told of an `error` in `place`. A fault of the setup goes to the log instead.
pub(crate) fn for_model(error: &ToolError, place: &str, mask: &Mask) -> String {
    let Some(fault) = SetupFault::behind(error) else { return in_full(error, mask) };
    tracing::error!(place, problem = mask.text(&fault.to_string()), "the setup is at fault");
    fault.for_model()
}

pub(crate) fn in_full(error: &ToolError, mask: &Mask) -> String {
    mask.text(&error.to_string()).chars().take(MAX_ERROR_CHARS).collect()
}
