//! What tells a run from all others that have had its id.
//!
//! The server makes an id of an idempotency key, and gives it out again once its run is deleted.

use std::time::{Duration, SystemTime};

use conductor_ai::__runtime::Incarnation;

use crate::random_id;

/// The time in milliseconds, and a random part. That of release 0.1.0 has no time.
pub(crate) fn new() -> String {
    format!("{:x}-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(), random_id())
}

pub(crate) fn read(nonce: &str) -> Incarnation {
    let millis = nonce.split_once('-').and_then(|(millis, _)| u64::from_str_radix(millis, 16).ok());
    let began = millis.and_then(|millis| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis)));
    Incarnation { nonce: nonce.to_owned(), began }
}
