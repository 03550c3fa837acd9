//! What a workflow, our workers and handles say to each other.
//!
//! A newer worker or handle must finish the runs of an older workflow, so fields are only ever
//! added, with a default. `workflow/scripts/records.d.ts` has the scripts' side.

#[cfg(feature = "models")]
pub(crate) mod asked;
pub(crate) mod budget;
#[cfg(test)]
pub(crate) mod cases;
pub(crate) mod compacting;
pub(crate) mod compaction;
pub(crate) mod held;
pub(crate) mod history;
pub(crate) mod images;
pub(crate) mod leg;
pub(crate) mod limits;
pub(crate) mod live;
pub(crate) mod meter;
pub(crate) mod model_call;
pub(crate) mod nonce;
pub(crate) mod note;
pub(crate) mod on_demand;
pub(crate) mod outputs;
pub(crate) mod payload;
pub(crate) mod prompts;
pub(crate) mod record;
pub(crate) mod sealed;
pub(crate) mod stamp;
pub(crate) mod step;
pub(crate) mod waits;

/// The format of the workflows that we generate. It rises when one needs something that older
/// workers or members lack.
pub(crate) const FORMAT: u32 = 2;

/// A task whose payload has not changed since this format still names it, so that any worker serves it.
pub(crate) const FIRST_FORMAT: u32 = 1;

/// The secret in which a local server has the URL of its scripted model.
#[cfg(feature = "models")]
pub(crate) const SCRIPTED_MODEL: &str = "CONDUCTOR_AI_SCRIPTED_MODEL";

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::{FINISH_VIDEO, IMAGE_KEY, MAX_ARGUMENT_DEPTH, MAX_PLAN_STEPS, SEARCH_TOOL};
    use serde_json::json;

    use super::*;

    #[test]
    fn we_state_names_and_limits_as_the_scripts_do() {
        let constants = json!({
            "FORMAT": FORMAT,
            "FIRST_FORMAT": FIRST_FORMAT,
            "NUMBER_TAG": sealed::NUMBER_TAG,
            "EXTRAS": payload::EXTRAS,
            "ATTACHMENTS": payload::ATTACHMENTS,
            "IMAGE_KEY": IMAGE_KEY,
            "PACKED": payload::PACKED,
            "FORKED_CALL": payload::FORKED_CALL,
            "CALL_STEP": step::CALL_STEP,
            "FINISH_VIDEO": FINISH_VIDEO,
            "SEARCH_TOOL": SEARCH_TOOL,
            "OUT_OF_TOKENS": limits::OUT_OF_TOKENS,
            "DONE": payload::DONE,
            "REDELIVERIES": limits::REDELIVERIES,
            "NO_LEASE": limits::no_lease(),
            "MAX_RESULT_BYTES": limits::MAX_RESULT_BYTES,
            "MAX_RESULT_DEPTH": limits::MAX_RESULT_DEPTH,
            "MAX_ARGUMENT_DEPTH": MAX_ARGUMENT_DEPTH,
            "MAX_PLAN_STEPS": MAX_PLAN_STEPS,
            "MAX_PAYLOAD_BYTES": limits::MAX_PAYLOAD_BYTES,
            "MAX_INLINE_BYTES": limits::MAX_INLINE_BYTES,
            "MAX_SHORTCUT_BYTES": limits::MAX_SHORTCUT_BYTES,
            "AGAIN": model_call::AGAIN,
            "TOO_LONG": model_call::TOO_LONG,
            "HELD": payload::output::HELD,
            "NO_ROOM": limits::NO_ROOM,
            "NOT_RUN": limits::NOT_RUN,
            "DECISIONS": waits::DECISIONS,
            "IS_EDITED": waits::IS_EDITED,
            "CLEARED": compaction::CLEARED,
            "SUMMARY_HEADING": compaction::SUMMARY_HEADING,
        });
        assert_eq!(constants, cases::section("constants"));
    }
}
