//! Who is told what of a failure.

use conductor_ai::__runtime::SetupFault;
use conductor_ai::ToolError;

use crate::mask::Mask;
use crate::protocol::limits::MAX_ERROR_CHARS;

const CUT: &str = " [The rest is left out.]";

/// What a model is told of an `error` in `place`. A fault of the setup goes to the log instead.
pub(crate) fn for_model(error: &ToolError, place: &str, mask: &Mask) -> String {
    let Some(fault) = SetupFault::behind(error) else { return in_full(error, mask) };
    tracing::error!(place, problem = mask.text(&fault.to_string()), "the setup is at fault");
    fault.for_model()
}

pub(crate) fn in_full(error: &ToolError, mask: &Mask) -> String {
    let mut text = mask.text(&error.to_string());
    if text.chars().count() > MAX_ERROR_CHARS {
        text = text.chars().take(MAX_ERROR_CHARS - CUT.len()).chain(CUT.chars()).collect();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_is_cut_says_so() {
        let told = |length| in_full(&"é".repeat(length).into(), &Mask::new([].into_iter()));
        assert_eq!(told(MAX_ERROR_CHARS), "é".repeat(MAX_ERROR_CHARS));
        let cut = told(MAX_ERROR_CHARS + 1);
        assert_eq!((cut.chars().count(), cut.ends_with(CUT)), (MAX_ERROR_CHARS, true));
    }
}
