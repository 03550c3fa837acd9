//! What a workflow, our workers and handles say to each other.
//!
//! A newer worker or handle must finish the runs of an older workflow, so fields are only ever
//! added, with a default. `workflow/scripts/records.d.ts` has the scripts' side.

pub(crate) mod history;
pub(crate) mod limits;
pub(crate) mod payload;
pub(crate) mod record;
pub(crate) mod sealed;
pub(crate) mod stamp;
pub(crate) mod step;

/// The format of the workflows that we generate. It rises when one needs something that older
/// workers or members lack.
pub(crate) const FORMAT: u32 = 2;

/// A task whose payload has not changed since this format still names it, so that any worker serves it.
pub(crate) const FIRST_FORMAT: u32 = 1;
