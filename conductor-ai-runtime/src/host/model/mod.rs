//! Calls a model. Each call is one attempt, so a pause between two holds no slot.

pub(crate) mod asking;
#[cfg_attr(not(feature = "models"), expect(dead_code, reason = "only a hosted model needs it"))]
pub(crate) mod broadcast;
pub(crate) mod call;
mod images;
mod pairing;
pub(crate) mod reply;
#[cfg(feature = "replay")]
pub(super) mod stand_in;
pub(super) mod step;
pub(crate) mod trail;
