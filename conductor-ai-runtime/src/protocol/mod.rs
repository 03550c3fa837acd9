//! The records, limits and forms of text that several layers share. A stored one only ever gains fields, with a default.

pub(crate) mod asked;
pub(crate) mod budget;
#[cfg(test)]
pub(crate) mod cases;
pub(crate) mod codec;
pub(crate) mod compacting;
pub(crate) mod compaction;
pub(crate) mod images;
pub(crate) mod limits;
pub(crate) mod model_call;
pub(crate) mod nonce;
pub(crate) mod payload;
pub(crate) mod prompts;
pub(crate) mod record;
pub(crate) mod reference;
pub(crate) mod sealed;
pub(crate) mod shedding;
pub(crate) mod stamp;
pub(crate) mod usage;
pub(crate) mod waits;

/// The format of the workflows that we deploy. From this one on, a run has a journal.
pub(crate) const FORMAT: u32 = 3;

/// The last in which the server's scripts ran the loop, and the highest that the payload of a task names.
pub(crate) const SCRIPTED_FORMAT: u32 = 2;

/// A task whose payload has not changed since this format still names it, so that any worker serves it.
pub(crate) const FIRST_FORMAT: u32 = 1;

/// The secret in which a local server has the URL of its scripted model.
#[cfg(feature = "models")]
pub(crate) const SCRIPTED_MODEL: &str = "CONDUCTOR_AI_SCRIPTED_MODEL";
