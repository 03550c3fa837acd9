//! What tells a run from all others that have had its id.
//!
//! The server makes an id of an idempotency key, and gives it out again once its run is deleted.

use crate::random_id;

pub(crate) fn new() -> String {
    random_id()
}
